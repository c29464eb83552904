// The list of cards. New ones go last, and decided ones stay while removing them could move
// another card under the pointer.
/** @import {Hold, Tasks} from "./types.js" */
import { announce, showCount } from "./alerts.js";
import { get } from "./api.js";
import { Card } from "./card.js";
import { mayBeClicked, layoutChanged } from "./click_guard.js";
import { byId } from "./dom.js";
import { titleOf } from "./format.js";
import { HelpCard } from "./help_card.js";
import { on } from "./live.js";

/** Long enough to read an outcome. */
const LINGER_MS = 4000;

const list = byId("cards");
/** By hold id, or by a task's name and the time of its call. @type {Map<string, Card | HelpCard>} */
const cards = new Map();
/** The hold that a link named stays until it is cleared. */
let linked = "";
const received = { holds: false, tasks: false };

function summarise() {
  const waiting = [...cards.values()].filter((card) => !card.ended).length;
  const title = waiting ? `${waiting} waiting for you` : "Nothing is waiting";
  if (received.holds && byId("queue-title").textContent !== title) byId("queue-title").textContent = title;
  byId("clear").hidden = waiting === cards.size;
  byId("queue-empty").hidden = cards.size > 0;
  showCount(waiting);
}

/** @param {string} key @param {Card | HelpCard} card */
function add(key, card) {
  cards.set(key, card);
  list.append(card.element);
}

/** @param {Hold[]} holds */
function showHolds(holds) {
  for (const hold of holds) {
    const card = cards.get(hold.id);
    if (card instanceof Card) {
      card.update(hold);
      continue;
    }
    add(hold.id, new Card(hold, summarise));
    if (received.holds) announce(titleOf(hold), `${hold.host} · task ${hold.task}`, { hold: hold.id });
  }
  const pending = new Set(holds.map((hold) => hold.id));
  for (const [id, card] of cards) {
    if (card instanceof Card && !card.ended && !pending.has(id)) card.follow();
  }
  received.holds = true;
  summarise();
}

/** @param {Tasks} now */
function showHelpCards({ tasks }) {
  const calling = tasks.filter((task) => task.state === "needs_human");
  const calls = new Map(calling.map((task) => [`${task.id} ${task.changed_at}`, task]));
  for (const [key, task] of calls) {
    if (cards.has(key)) continue;
    add(key, new HelpCard(task));
    if (received.tasks) announce(`Task ${task.id} needs a person`, task.reason ?? "", { task: task.id });
  }
  for (const [key, card] of cards) {
    if (card instanceof HelpCard && !calls.has(key)) card.end(tasks.find((task) => key.startsWith(`${task.id} `)));
  }
  received.tasks = true;
  summarise();
}

/** @param {(card: Card | HelpCard, key: string) => boolean} leaves */
function remove(leaves) {
  for (const [key, card] of cards) {
    if (!card.ended || !leaves(card, key)) continue;
    // The focus must not move to the next card, where a repeated key would decide it unread.
    if (card.element.contains(document.activeElement)) byId("queue-title").focus({ preventScroll: true });
    card.element.remove();
    cards.delete(key);
    layoutChanged();
  }
  summarise();
}

export const clearDecided = () => remove(() => true);

function removeSettled() {
  if (mayBeClicked(list) || document.querySelector("dialog")) return;
  const read = Date.now() - LINGER_MS;
  remove((card, key) => card.settledAt < read && key !== linked && !card.element.matches(":focus-visible"));
}

/** @param {HTMLElement} card */
function select(card) {
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
  layoutChanged();
}

/** @param {1 | -1} step */
export function selectNext(step) {
  const all = [...cards.values()].map((card) => card.element);
  const at = all.findIndex((card) => card.contains(document.activeElement));
  const next = at < 0 ? all.find((card) => !card.matches(".ended")) : all[at + step];
  if (next) select(next);
}

/** @param {URLSearchParams} params */
export async function enterQueue(params) {
  const id = (linked = params.get("hold") ?? "");
  if (!id) return;
  const hold = await get(`holds/${encodeURIComponent(id)}`);
  // The queue comes first, so that this card takes its own place in it.
  if (!received.holds) await new Promise((resolve) => on("holds", resolve));
  const card = cards.get(hold.id) ?? new Card(hold, summarise);
  if (!cards.has(hold.id)) add(hold.id, card);
  summarise();
  select(card.element);
}

on("holds", showHolds);
on("tasks", showHelpCards);
byId("clear").addEventListener("click", clearDecided);
setInterval(removeSettled, 500);
