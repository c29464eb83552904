// What waits for a person, holds and calls for help alike, and how each of them ended.
/** @import {Hold, Task, Tasks} from "./types.js" */
import { announce } from "./alerts.js";
import { get } from "./api.js";
import { withFailure } from "./failures.js";
import { titleOf } from "./format.js";
import { on } from "./live.js";
import { render } from "./view.js";

const FOLLOW_MS = 500;

/**
 * @typedef {object} Held
 * @property {Hold} hold
 * @property {boolean} [followed] Its outcome is being polled for.
 * @property {{always?: string}} [approving] This tab's approval, while it is in flight.
 * @property {{certain: boolean, cause: string}} [failure] Why that failed, and whether it certainly had no effect.
 * @property {string} [savedAs] The tier of the rule that this tab saved.
 */
/** @typedef {{task: Task, answer?: Task}} Call The task when it called, and once it had stopped calling. */
/** @typedef {Held | Call} Item */

/** In the order of arrival, by `keyOf`. @type {Map<string, Item>} */
export const items = new Map();

const received = { holds: false, tasks: false };
export const hasLoaded = () => received.holds && received.tasks;

/** A task that calls again gets a new card. @param {Item} item @returns {Record<string, string>} */
export const addressOf = (item) => ("hold" in item ? { hold: item.hold.id } : { call: `${item.task.id}@${item.task.changed_at}` });

/** @param {Item} item */
export const keyOf = (item) => Object.values(addressOf(item))[0];

/** @param {Item} item */
export const waits = (item) => ("hold" in item ? item.hold.state === "pending" : !item.answer);

/** @param {Hold} hold */
const isOnItsWay = (hold) => ["approved", "sending"].includes(hold.state);

/** Adds a hold, or updates it. @param {Hold} hold */
export function remember(hold) {
  const item = /** @type {Held} */ (items.get(hold.id) ?? { hold });
  // Events and answers can overtake each other.
  const isOlder = hold.state === "pending" || (isOnItsWay(hold) && !isOnItsWay(item.hold));
  if (!(item.hold.decided_by && isOlder)) item.hold = withFailure(hold);
  items.set(hold.id, item);
  if (isOnItsWay(item.hold)) follow(item);
  render();
  return item;
}

/** Events carry only pending holds, so one that has left them is polled until it has an outcome. @param {Held} item */
async function follow(item) {
  if (item.followed) return;
  item.followed = true;
  for (;;) {
    // The status line reports a gate that is out of reach.
    const hold = await get(`holds/${item.hold.id}`).catch(() => null);
    if (!items.has(item.hold.id)) break;
    if (hold) remember(hold);
    if (hold && !isOnItsWay(hold)) break;
    await new Promise((resolve) => setTimeout(resolve, FOLLOW_MS));
  }
  item.followed = false;
}

/** @param {Hold[]} holds */
function updateHolds(holds) {
  for (const hold of holds) {
    if (received.holds && !items.has(hold.id)) announce(titleOf(hold), `${hold.host} · task ${hold.task}`, { hold: hold.id });
    remember(hold);
  }
  const pending = new Set(holds.map((hold) => hold.id));
  for (const [key, item] of items) {
    if ("hold" in item && waits(item) && !pending.has(key)) follow(item);
  }
  received.holds = true;
}

/** @param {Tasks} now */
function updateCalls({ tasks }) {
  const calls = new Map(tasks.filter((task) => task.state === "needs_human").map((task) => [keyOf({ task }), { task }]));
  for (const [key, call] of calls) {
    if (items.has(key)) continue;
    items.set(key, call);
    if (received.tasks) announce(`Task ${call.task.id} needs a person`, call.task.reason ?? "", addressOf(call));
  }
  for (const [key, item] of items) {
    if ("task" in item && !calls.has(key)) item.answer ??= tasks.find((task) => task.id === item.task.id) ?? item.task;
  }
  received.tasks = true;
}

on("holds", updateHolds);
on("tasks", updateCalls);
on("failures", () => {
  for (const item of items.values()) if ("hold" in item) item.hold = withFailure(item.hold);
});
// After a challenge to sign in, a hold that has ended is sent again.
on("entries", (entries) => {
  for (const entry of entries) {
    const item = items.get(entry.hold ?? "");
    if (item && "hold" in item && entry.request > item.hold.request) follow(item);
  }
});
