// Signing in, by a link or by the form.
import { Refused, requestAs, savedToken, saveToken } from "./api.js";
import { byId, fill } from "./dom.js";

/** Takes a link's token out of the address, and so out of the tab's history. */
export function takeLinkToken() {
  const params = new URLSearchParams(location.hash.slice(1));
  const token = params.get("token");
  params.delete("token");
  if (token !== null) history.replaceState(null, "", params.size ? `#${params}` : location.pathname);
  return token;
}

/** Keeps the token only if the gate accepts it.
 * @param {string} token @returns {Promise<string | null>} The approver's name. */
export async function tryToken(token) {
  try {
    if (!/^[!-~]+$/.test(token)) throw new Refused(401, "");
    const { name } = await (await requestAs(token, "me")).json();
    saveToken(token);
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
  for (const token of [takeLinkToken(), savedToken()]) {
    const name = token && (await tryToken(token));
    if (name) return name;
  }
  const form = /** @type {HTMLFormElement} */ (byId("sign-in"));
  form.hidden = false;
  form.token.focus();
  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      // The whole signing-in link may be pasted.
      const name = await tryToken(form.token.value.trim().replace(/^.*#token=/, ""));
      if (!name) return;
      form.reset();
      form.hidden = true;
      resolve(name);
    });
  });
}
