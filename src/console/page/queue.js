// The queue, laid out like a mail client: a list, and the one card that the address names. That
// card stays until the person leaves it, whatever happens to it or to the others.
/** @import {Item} from "./waiting.js" */
/** @import {View} from "./view.js" */
import { get } from "./api.js";
import { holdCard, holdSummary } from "./card.js";
import { toast } from "./dialog.js";
import { button, el, keyed, link, set } from "./dom.js";
import { maskAll } from "./fields.js";
import { callCard, callSummary } from "./help_card.js";
import { on } from "./live.js";
import { address, go, heading, render, Resource, viewName } from "./view.js";
import { addressOf, hasLoaded, items, keyOf, remember, waits } from "./waiting.js";

const MOST_DECIDED = 30;
/** As in queue.css. A narrower screen shows either the list or the card. */
const SIDE_BY_SIDE = matchMedia("(width >= 900px)");

/** A hold that a link names may have ended long ago. */
const linked = new Resource(async (/** @type {string} */ id) => remember(await get(`holds/${encodeURIComponent(id)}`)));
/** The card that was opened while it waited. Its row keeps its place until the person leaves it. */
let pinned = "";
/** Whether the open card is yet to get the focus, which keys need before they act on it. */
let selecting = false;

const openKey = () => address().get("hold") ?? address().get("call") ?? "";
const waiting = () => [...items.values()].filter(waits);
const listed = () => [...items.values()].filter((item) => waits(item) || keyOf(item) === pinned);
const decided = () => [...items.values()].filter((item) => !waits(item) && keyOf(item) !== pinned).reverse();

export const waitingCount = () => waiting().length;

/** Fills an empty pane, without selecting the card. It never replaces a card. */
function showFirst() {
  const [first, second] = waiting();
  const wouldHideList = !SIDE_BY_SIDE.matches && (second || address().has("view"));
  if (viewName() !== "queue" || openKey() || !first || wouldHideList) return;
  history.replaceState(null, "", link(addressOf(first)).hash);
  render();
}

/** @param {1 | -1} step @returns {Item | undefined} */
function neighbour(step) {
  const rows = listed();
  const at = rows.findIndex((item) => keyOf(item) === openKey());
  if (at < 0) return waiting()[0];
  return rows[at + step] ?? (waits(rows[at]) ? undefined : waiting()[0]);
}

/** The first press selects a card that appeared by itself. @param {1 | -1} step */
export function selectNext(step) {
  const open = items.get(openKey());
  const next = open && waits(open) && !document.activeElement?.closest(".card") ? open : neighbour(step);
  if (next) go(addressOf(next), { replace: Boolean(open) });
  else toast(waitingCount() ? `This is the ${step > 0 ? "last" : "first"} card.` : "Nothing is waiting.");
}

/** @param {number} keep */
function forgetDecided(keep) {
  for (const key of decided().slice(keep).map(keyOf)) if (key !== openKey()) items.delete(key);
  render();
}

export function clearDecided() {
  forgetDecided(0);
  toast(items.has(openKey()) ? "Decided cards are cleared. The open card stays." : "Decided cards are cleared.");
}

/** @param {Item} item */
function row(item) {
  const { tone, title, detail, when } = "hold" in item ? holdSummary(item) : callSummary(item);
  const anchor = link(addressOf(item), el("span", `dot ${tone}`), el("b", "", title), when, el("span", "quiet", detail));
  anchor.ariaCurrent = keyOf(item) === openKey() ? "true" : null;
  anchor.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    // Unlike following the link, this also selects the card that is open already.
    event.preventDefault();
    go(addressOf(item));
  };
  return keyed(keyOf(item), el("li", "", anchor));
}

function list() {
  const count = waitingCount();
  const title = count ? `${count} waiting for you` : "Nothing is waiting";
  const done = decided();
  return el(
    "div",
    "list",
    set(heading(hasLoaded() ? title : "Queue"), { ariaLive: "polite" }),
    el("ul", "waits", ...listed().map(row)),
    done.length > 0 && el("div", "heading decided", el("h2", "", "Decided"), button("plain", "Clear", clearDecided)),
    el("ul", "done", ...done.map(row)),
  );
}

/** @param {Item} item */
function card(item) {
  const next = neighbour(1);
  const onward = next && button("next", `Next · ${waitingCount()} waiting`, () => go(addressOf(next)));
  return keyed(keyOf(item), "hold" in item ? holdCard(item, onward) : callCard(item, onward));
}

/** @param {import("./dom.js").Child[]} content */
const emptyPane = (...content) => el("div", "empty", set(el("img", ""), { src: "/assets/icon.svg", alt: "" }), ...content);

function pane() {
  const item = items.get(openKey());
  if (item) return [card(item)];
  if (!hasLoaded()) return [el("p", "loading", "Loading…")];
  if (address().has("hold")) return linked.show(() => []);
  if (address().has("call")) return [emptyPane(el("p", "", "This call for help has ended."))];
  if (waitingCount()) return [emptyPane(el("p", "", "Choose a card from the list."))];
  const about = el("p", "", "A request that cannot be taken back stops here until you decide.");
  return [emptyPane(about, link({ view: "traffic" }, "See what has passed"))];
}

/** It waits for the queue, so that a pending hold takes its own place there. */
function loadLinked() {
  const id = address().get("hold");
  if (id && hasLoaded() && !items.has(id)) linked.load(id);
}

/** @type {View} */
export const view = {
  open() {
    maskAll();
    if (pinned !== openKey()) pinned = "";
    selecting = Boolean(openKey());
    loadLinked();
    showFirst();
  },
  draw() {
    const back = set(link({ view: "queue" }, "‹ Back to the list"), { className: "back" });
    return [list(), el("div", openKey() ? "pane open" : "pane", back, ...pane())];
  },
  drawn() {
    const open = items.get(openKey());
    if (open && waits(open)) pinned = openKey();
    if (!open || !selecting) return;
    selecting = false;
    document.querySelector(".list [aria-current]")?.scrollIntoView({ block: "nearest" });
    /** @type {HTMLElement} */ (document.querySelector(".card .what")).focus({ preventScroll: true });
  },
};

function changed() {
  forgetDecided(MOST_DECIDED);
  loadLinked();
  showFirst();
}

on("holds", changed);
on("tasks", changed);
