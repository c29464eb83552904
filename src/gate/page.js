// Short polls, since a long one would use up one of the browser's six connections to the site.
const POLL_MS = 400;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const back = /** @type {HTMLElement} */ (document.querySelector("#back"));
const { ticket } = main.dataset;

/**
 * @param {string} selector
 * @param {string} text
 */
function show(selector, text) {
  const element = document.querySelector(selector);
  if (element && element.textContent !== text) element.textContent = text;
}

/**
 * @param { { title: string, detail: string } } news
 * @param {boolean} canBeDecided
 */
function tell({ title, detail }, canBeDecided) {
  document.querySelector("#next")?.toggleAttribute("hidden", !canBeDecided);
  show("title", `${title} · writegate`);
  show("h1", title);
  show("#detail", detail);
}

/** @returns {Promise<boolean>} whether to ask again */
async function poll() {
  // A new URL each time gets past a service worker's cache.
  const response = await fetch(`${ticket}?${Date.now()}`, { cache: "no-store" });
  /** @type { { title: string, detail: string, url?: string } } */
  const news = await response.json();
  const isOver = Boolean(news.url) || response.status === 410;
  tell(news, !isOver);
  if (!isOver) return true;
  main.classList.remove("waiting");
  show("[role=status]", "");
  if (news.url) location.replace(news.url);
  return false;
}

/** @returns {boolean} */
function unreachable() {
  const detail =
    "If it has stopped, this request can no longer be approved. " +
    "This page cannot tell whether it was sent in the last moment, so do not send it again.";
  tell({ title: "The gate cannot be reached", detail }, false);
  return true;
}

back.onclick = (event) => {
  if (history.length < 2) return;
  event.preventDefault();
  history.back();
};

try {
  // Reload, Back and Forward then ask the gate for the outcome, and do not repeat the request.
  if (ticket) history.replaceState(null, "", ticket);
} catch {
  // A sandboxed frame may not change its address.
}

while (main.classList.contains("waiting") && (await poll().catch(unreachable))) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
