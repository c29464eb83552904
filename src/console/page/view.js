// What every view is made of: its address, the data that it loads, and a drawing of both.
/** @import {Child} from "./dom.js" */
import { button, el, set } from "./dom.js";

/**
 * @typedef {object} View
 * @property {(params: URLSearchParams) => Child[]} draw Builds the whole view from its state, and changes nothing.
 * @property {(params: URLSearchParams) => void} [open] Starts its loading, whenever the address changes.
 * @property {() => void} [drawn] Runs once the page shows a drawing, as to move the focus.
 */

const REFRESH_MS = 500;

let drawPage = () => {};
let scheduled = false;

/** @param {() => void} draw */
export function drawWith(draw) {
  drawPage = draw;
}

/** Call after changing any state that is shown. Calls that come together draw once. */
export function render() {
  if (scheduled) return;
  scheduled = true;
  queueMicrotask(() => {
    scheduled = false;
    drawPage();
  });
}

/** The address is a query after `#`, such as `#view=traffic&host=example.com`. */
export const address = () => new URLSearchParams(location.hash.slice(1));

/** The name of the view that the address names. */
export function viewName() {
  const params = address();
  return params.get("view") ?? (params.has("task") ? "timeline" : "queue");
}

/** Empty values are left out. With `replace`, Back skips the address that is left, as suits a filter being typed.
 * @param {Record<string, string>} params */
export function go(params, { replace = false } = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  history[replace ? "replaceState" : "pushState"](null, "", `#${query}`);
  dispatchEvent(new Event("hashchange"));
}

/** A view's title, and its controls. @param {Child} title @param {Child[]} controls */
export const heading = (title, ...controls) => el("div", "heading", set(el("h1", "", title), { tabIndex: -1 }), ...controls);

/**
 * Data from the API, which is loading, has loaded or has failed. A late answer never replaces a newer one.
 * @template T
 * @template [Q=void]
 */
export class Resource {
  /** @type {T | undefined} */
  value;
  /** @type {Error | undefined} */
  error;
  #fetch;
  #query = /** @type {Q} */ (undefined);
  #latest = 0;
  #refreshing = false;
  #stale = false;

  /** @param {(query: Q) => Promise<T>} fetch */
  constructor(fetch) {
    this.#fetch = fetch;
  }

  /** Forgets what was loaded, and loads for this query. @param {Q} query */
  load(query) {
    this.#query = query;
    this.value = undefined;
    this.error = undefined;
    render();
    return this.reload();
  }

  /** Loads the same query again. What was loaded is shown meanwhile. */
  async reload() {
    const mine = ++this.#latest;
    try {
      const value = await this.#fetch(this.#query);
      if (mine !== this.#latest) return;
      this.value = value;
      this.error = undefined;
    } catch (error) {
      if (mine === this.#latest) this.error = /** @type {Error} */ (error);
    }
    render();
  }

  /** `reload` for live events: one at a time, at most twice a second, and once more after the last call. */
  async refresh() {
    this.#stale = true;
    if (this.#refreshing) return;
    this.#refreshing = true;
    while (this.#stale) {
      this.#stale = false;
      await this.reload();
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    }
    this.#refreshing = false;
  }

  /** The failure with a way to retry, if the last load failed, and then whatever has loaded.
   * @param {(value: T) => Child[]} draw @returns {Child[]} */
  show(draw) {
    const { value, error } = this;
    if (!error) return value === undefined ? [el("p", "loading", "Loading…")] : draw(value);
    const what = value === undefined ? "This could not be loaded." : "This may be out of date.";
    const text = el("p", "", el("b", "", what), ` ${error.message}`);
    const failure = set(el("div", "failure", text, button("", "Try again", () => this.reload())), { role: "alert" });
    return value === undefined ? [failure] : [failure, ...draw(value)];
  }
}
