// Signing in, by a link or by the form.
import { Refused, requestAs, savedToken, saveToken } from "./api.js";
import { toast } from "./dialog.js";
import { byId, fill } from "./dom.js";
import { address } from "./view.js";

/** Where a signed-out person was going. The signing-in link leads there, even in another tab. */
const WANTED = "writegate.wanted";

export const WRONG_LINK = "That link's token is not accepted. You are still signed in.";

/** Takes a link's token out of the address, and so out of the tab's history. */
export function takeLinkToken() {
  const params = address();
  const token = params.get("token");
  if (token === null) return null;
  params.delete("token");
  const place = String(params) || localStorage.getItem(WANTED);
  history.replaceState(null, "", place ? `#${place}` : location.pathname);
  return token;
}

/** Keeps the token only if the gate accepts it.
 * @param {string} token @returns {Promise<string | null>} The approver's name. */
export async function tryToken(token) {
  const isNew = token !== savedToken();
  try {
    if (!/^[!-~]+$/.test(token)) throw new Refused(401, "");
    const { name } = await (await requestAs(token, "me")).json();
    // Saving it again could undo a sign-out in another tab.
    if (isNew) saveToken(token);
    localStorage.removeItem(WANTED);
    return name;
  } catch (error) {
    const refused = error instanceof Refused && error.status === 401;
    const why = "That token is not accepted. It may be mistyped, revoked, or from another state folder.";
    fill(byId("sign-in-error"), refused ? why : /** @type {Error} */ (error).message);
    return null;
  }
}

/** @returns {Promise<string>} The approver's name. */
export async function signIn() {
  const linked = takeLinkToken();
  for (const token of [linked, savedToken()]) {
    const name = token && (await tryToken(token));
    if (name && linked !== null && token !== linked) toast(WRONG_LINK);
    if (name) return name;
  }
  if (location.hash) localStorage.setItem(WANTED, location.hash.slice(1));
  const form = /** @type {HTMLFormElement} */ (byId("sign-in").firstElementChild);
  byId("sign-in").hidden = false;
  form.token.focus();
  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      // The whole signing-in link may be pasted.
      const name = await tryToken(form.token.value.trim().replace(/^.*#token=/, ""));
      if (!name) return;
      form.reset();
      byId("sign-in").hidden = true;
      resolve(name);
    });
  });
}
