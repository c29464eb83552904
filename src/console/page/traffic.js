// The ledger, live and searched. The list is not refreshed while the person is working in it.
/** @import {Entry} from "./types.js" */
import { get } from "./api.js";
import { byId, fill } from "./dom.js";
import { entryRow, latest } from "./entry.js";
import { on, throttled } from "./live.js";

const PAGE = 200;
const FILTERS = ["task", "host", "tier", "decision"];

const form = /** @type {HTMLFormElement} */ (byId("search"));
const list = byId("entries");
/** @type {Record<string, string>} */
let filter = {};
/** @type {Entry[]} */
let entries = [];
let stale = false;

/** @param {Entry[]} kept Newer entries, which the loaded page follows. */
async function load(kept) {
  const asked = filter;
  const last = kept.at(-1);
  const page = await get("entries", { ...asked, limit: String(PAGE), ...(last && { before: String(last.id) }) });
  if (asked !== filter) return;
  entries = [...kept, ...page.entries];
  fill(list, ...latest(entries).map(entryRow));
  byId("older").hidden = page.entries.length < PAGE;
}

function loadNewest() {
  stale = false;
  byId("newer").hidden = true;
  return load([]);
}

const refresh = throttled(async () => {
  if (!stale || byId("traffic").hidden) return;
  const inUse = list.matches(":hover, :has(:focus-visible)") || entries.length > PAGE || document.querySelector("dialog");
  if (inUse) byId("newer").hidden = false;
  else await loadNewest();
});

/** @param {string} name */
const input = (name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));

/** @param {(name: string) => string | null} valueOf @returns {Record<string, string>} */
const filterFrom = (valueOf) =>
  Object.fromEntries(FILTERS.map((name) => [name, valueOf(name)?.trim()]).filter(([, value]) => value));

/** @param {URLSearchParams} params */
export function enterTraffic(params) {
  filter = filterFrom((name) => params.get(name));
  for (const name of FILTERS) input(name).value = filter[name] ?? "";
  return loadNewest();
}

/** The search lives in the address, so that it can be kept and shared. @param {Event} event */
function search(event) {
  event.preventDefault();
  filter = filterFrom((name) => input(name).value);
  history.replaceState(null, "", `#${new URLSearchParams({ view: "traffic", ...filter })}`);
  return loadNewest();
}

function changed() {
  stale = true;
  return refresh();
}

form.addEventListener("submit", search);
form.addEventListener("change", search);
list.addEventListener("pointerleave", refresh);
byId("newer").addEventListener("click", loadNewest);
byId("older").addEventListener("click", () => load(entries));
on("entries", changed);
on("connected", (connected) => connected && changed());
