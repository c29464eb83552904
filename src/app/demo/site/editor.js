// @ts-check
const form = /** @type {HTMLFormElement} */ (document.querySelector("#editor"));
const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
const notice = /** @type {HTMLElement} */ (document.querySelector("#notice"));

/** @param {string} action @returns {HTMLButtonElement} */
const button = (action) => /** @type {HTMLButtonElement} */ (form.querySelector(`[data-action=${action}]`));

/** @param {"waiting" | "done" | "refused"} state @param {string} text */
function say(state, text) {
  notice.dataset.state = state;
  notice.textContent = text;
}

/** @param {Response} response @returns {Promise<string>} */
async function reason(response) {
  if (!response.headers.get("content-type")?.includes("problem+json")) return response.text();
  const { title, detail } = await response.json();
  return [title, detail].filter(Boolean).join(": ");
}

/**
 * Posts to one of the article's actions, and shows why if it fails.
 * @param {string} action @param {string[]} fields @param {HTMLButtonElement} pressed
 * @returns {Promise<Response | undefined>}
 */
async function post(action, fields, pressed) {
  const values = new FormData(form);
  const body = new URLSearchParams(fields.map((name) => [name, String(values.get(name))]));
  pressed.disabled = true;
  try {
    const response = await fetch(new URL(action, form.action), { method: "POST", body });
    if (response.ok) return response;
    say("refused", `Not done (${response.status}). ${await reason(response)}`);
  } catch {
    say("refused", "No answer came. Is the demo still running?");
  } finally {
    pressed.disabled = false;
  }
}

async function refreshReceived() {
  const html = await (await fetch(location.href)).text();
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("#received");
  if (fresh) document.querySelector("#received")?.replaceWith(fresh);
}

button("save-draft").onclick = async () => {
  say("waiting", "Saving…");
  const response = await post("draft", ["title", "body"], button("save-draft"));
  if (!response) return;
  say("done", `Draft saved as revision ${(await response.json()).revision}.`);
  await refreshReceived();
};

button("delete").onclick = async () => {
  say("waiting", "Waiting for an answer. If the gate holds this delete, decide it in the console.");
  if (await post("delete", ["title"], button("delete"))) location.assign("/admin/articles");
};

button("publish").onclick = () => dialog.showModal();
button("cancel").onclick = () => dialog.close();

// Enter in the title would otherwise publish without the question.
form.onsubmit = (event) => {
  if (dialog.open) return dialog.close();
  event.preventDefault();
  button("save-draft").click();
};
