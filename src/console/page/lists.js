// Long lists, and lists that change without an event.
/** @import {Child} from "./dom.js" */
import { button, rows } from "./dom.js";
import { render, viewName } from "./view.js";

export const PAGE = 200;
const REST_FACTOR = 5;

/** How many rows each list shows, if a person has asked for more. @type {Map<string, number>} */
const lengths = new Map();

/** Each row's place since the view was opened. @type {Map<string, number>} */
const places = new Map();

export function forgetLists() {
  lengths.clear();
  places.clear();
}

/** Keeps rows in the order in which they were first shown, so that no button moves from under the pointer.
 * @template {{id: string}} T @param {T[]} items */
export function steady(items) {
  for (const { id } of items) places.set(id, places.get(id) ?? places.size);
  return [...items].sort((a, b) => Number(places.get(a.id)) - Number(places.get(b.id)));
}

/** The first rows, and a button for the rest.
 * @template T @param {string} name @param {string} ifEmpty @param {T[]} items @param {(item: T) => Child} draw */
export function paged(name, ifEmpty, items, draw) {
  const length = lengths.get(name) ?? PAGE;
  const rest = items.length - length;
  const showMore = () => {
    lengths.set(name, length + PAGE);
    render();
  };
  const label = `${rest.toLocaleString("en")} more: show ${rest > PAGE ? `the next ${PAGE}` : "the rest"}`;
  return [rows(ifEmpty, items.slice(0, length).map(draw)), rest > 0 && button("more", label, showMore)];
}

/** Rules change in files and in other consoles, and no event says so. A slow answer is asked for less often.
 * @param {string} view @param {{reload: () => Promise<unknown>}} resource @param {number} milliseconds */
export function pollWhileShown(view, resource, milliseconds) {
  async function poll() {
    const start = performance.now();
    if (viewName() === view && !document.hidden) await resource.reload();
    setTimeout(poll, milliseconds + REST_FACTOR * (performance.now() - start));
  }
  setTimeout(poll, milliseconds);
}
