// Calls to the API. The token goes in a header and never in a cookie, so no other site can use it.

const TOKEN = "writegate.token";

export const savedToken = () => localStorage.getItem(TOKEN);

/** @param {string} token */
export const saveToken = (token) => localStorage.setItem(TOKEN, token);

/** Reloads, so that nothing that was shown stays in the page. */
export function signOut() {
  localStorage.removeItem(TOKEN);
  history.replaceState(null, "", location.pathname);
  location.reload();
}

addEventListener("storage", (event) => event.key === TOKEN && location.reload());

export class Refused extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {string} token @param {string} path @param {RequestInit} [init] */
export async function requestAs(token, path, init = {}) {
  const headers = new Headers(init.headers);
  headers.set("authorization", `Bearer ${token}`);
  const response = await fetch(`/api/${path}`, { ...init, headers }).catch(() => {
    throw new Error("The gate did not answer.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Refused(response.status, problem.detail ?? `The gate answered ${response.status}.`);
}

/** @param {string} path @param {RequestInit} [init] */
export async function request(path, init) {
  try {
    return await requestAs(savedToken() ?? "", path, init);
  } catch (error) {
    // After the reload, the sign-in form says that the token is no longer accepted.
    if (error instanceof Refused && error.status === 401) location.reload();
    throw error;
  }
}

/** @param {string} path @param {Record<string, string>} [query] */
export const get = async (path, query) =>
  (await request(query ? `${path}?${new URLSearchParams(query)}` : path)).json();

/** @param {string} path @param {object} body */
export async function post(path, body) {
  const headers = { "content-type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}
