// The ledger, one row for each request, live and searched. The address holds the filters and the page.
/** @import {Entry, EntryPage} from "./types.js" */
/** @import {View} from "./view.js" */
import { get } from "./api.js";
import { button, el, link, rows, set } from "./dom.js";
import { entryRow, keyOf, lastTries } from "./entry.js";
import { clock, counted } from "./format.js";
import { live, on } from "./live.js";
import { filtersIn, searchForm } from "./search_form.js";
import { Resource, address, heading, viewName } from "./view.js";

const PAGE = 100;
/** If more requests than this arrive unseen, the page is loaded afresh. */
const MOST_ARRIVED = 500;
/** The latest positions are read again, in case a failure was recorded while no tab read the events. */
const READ_AGAIN = 50;

/** @typedef {Record<string, string>} Query */
/** `arrived` waits until the person is not using the list, and is incomplete if `missedSome`.
 * @typedef {EntryPage & {arrived: Entry[], missedSome: boolean}} Listing */

/** @type {Resource<Listing, Query>} */
const listing = new Resource(advance);
/** The last listing that was drawn. @type {Listing | undefined} */
let drawn;
let wantsArrived = false;

/** @param {Query} query @param {number} limit @returns {Promise<EntryPage>} */
const search = (query, limit) => get("entries", { ...query, latest: "true", limit: String(limit) });

/** A scan that ran out of time leaves the page short. @param {Listing} shown */
const isShort = (shown) => shown.next !== null && shown.entries.length < PAGE;

function isInUse() {
  const inUse = scrollY > 0 || document.querySelector(".entry:hover, .entry:focus, dialog");
  return Boolean(inUse) && !wantsArrived;
}

/** Makes one request: for the page, for its rest, or for what has changed since.
 * @param {Query} query @returns {Promise<Listing>} */
async function advance(query) {
  const shown = listing.value;
  const afresh = async () => ({ ...(await search(query, PAGE)), arrived: [], missedSome: false });
  if (!shown || (shown.missedSome && !isInUse())) return afresh();
  if (isShort(shown)) {
    const older = await search({ ...query, before: String(shown.next) }, PAGE - shown.entries.length);
    return { ...shown, ...older, settled: shown.settled, entries: [...shown.entries, ...older.entries] };
  }
  const newer = await search({ ...query, before: "", after: String(shown.settled - READ_AGAIN) }, MOST_ARRIVED);
  const updated = withNewer(shown, newer);
  if (query.before) return { ...updated, arrived: [], missedSome: false };
  if (isInUse()) return updated;
  return updated.missedSome ? afresh() : withArrivedShown(updated);
}

/** A row that is shown changes where it stands. @param {Listing} shown @param {EntryPage} newer @returns {Listing} */
function withNewer(shown, newer) {
  const unplaced = new Map([...shown.arrived, ...lastTries(newer.entries)].map((entry) => [keyOf(entry), entry]));
  const entries = shown.entries.map((entry) => unplaced.get(keyOf(entry)) ?? entry);
  for (const entry of entries) unplaced.delete(keyOf(entry));
  const missedSome = shown.missedSome || newer.next !== null || unplaced.size > MOST_ARRIVED;
  return { ...shown, entries, settled: newer.settled, arrived: [...unplaced.values()].slice(0, MOST_ARRIVED), missedSome };
}

/** @param {Listing} shown @returns {Listing} */
function withArrivedShown(shown) {
  const entries = [...shown.arrived, ...shown.entries].sort((a, b) => b.id - a.id);
  return { ...shown, arrived: [], entries: entries.slice(0, PAGE), next: entries.length > PAGE ? entries[PAGE - 1].id : shown.next };
}

function refresh() {
  if (viewName() === "traffic" && listing.value && !isShort(listing.value)) listing.refresh();
}

/** After each answer, asks for the rest of a short page, or for what has happened meanwhile. */
function goOn() {
  if (drawn === listing.value) return;
  drawn = listing.value;
  if (drawn && isShort(drawn)) listing.reload();
  else if (drawn && drawn.settled < (live.settled ?? 0)) refresh();
}

function goToTop() {
  scrollTo(0, 0);
  /** @type {HTMLElement | null} */ (document.querySelector(".view-traffic h1"))?.focus();
}

async function showArrived() {
  wantsArrived = true;
  await listing.reload();
  wantsArrived = false;
  goToTop();
}

/** @param {Listing} shown */
function arrivedButton({ arrived, missedSome }) {
  if (arrived.length === 0 && !missedSome) return false;
  return button("solid", missedSome ? "Show new requests" : `Show ${counted(arrived.length, "new request")}`, showArrived);
}

/** @param {Listing} shown @param {Query} filters */
function results(shown, filters) {
  // A hold that is decided no longer matches, so no search brings its change.
  const stillMatches = (/** @type {Entry} */ entry) =>
    filters.decision !== "pending" || !live.holds || live.holds.some((hold) => hold.id === entry.hold);
  const isPaged = address().has("before");
  const pageLink = (/** @type {string} */ label, /** @type {Query} */ page) =>
    set(link({ view: "traffic", ...filters, ...page }, label), { onclick: goToTop });
  const progress = isShort(shown) && shown.searched_to && el("span", "", "Searched back to ", clock(shown.searched_to), !listing.error && "…");
  const ifEmpty = Object.keys(filters).length > 0 || isPaged ? "No request matches." : "No request has come through yet.";
  return [
    el("div", "arrived", arrivedButton(shown)),
    rows(shown.next === null ? ifEmpty : "Nothing so far.", lastTries(shown.entries).filter(stillMatches).map(entryRow)),
    el(
      "div",
      "paging",
      el("span", "newest", isPaged && pageLink("Newest requests", {})),
      set(el("p", "quiet", shown.next === null ? "Searched to the start of the ledger." : progress), { role: "status" }),
      el("span", "older", shown.next !== null && !isShort(shown) && pageLink("Older requests", { before: String(shown.next) })),
    ),
  ];
}

/** @type {View} */
export const view = {
  open: (params) => listing.load({ ...filtersIn(params), before: params.get("before") ?? "" }),
  draw(params) {
    const filters = filtersIn(params);
    return [heading("Traffic"), searchForm(filters), ...listing.show((shown) => results(shown, filters))];
  },
  drawn: goOn,
};

on("settled", refresh);
on("connected", (connected) => connected && refresh());
