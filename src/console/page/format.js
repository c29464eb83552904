// States, times and amounts as a person reads them.
/** @import {Hold} from "./types.js" */
import { el } from "./dom.js";

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Hold} hold */
export const titleOf = (hold) => hold.summary ?? `${hold.method} ${hold.url}`;

/** Whether it is held only because no rule names it. @param {Hold} hold */
export const isQuestion = (hold) => Boolean(hold.proposal && !hold.rule);

/** @param {string} time */
export function elapsed(time) {
  const seconds = Math.max(0, Math.floor((Date.now() - Date.parse(time)) / 1000));
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes < 60) return `${minutes} min`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}

/** @param {string} time @param {string} classes @param {string} text */
function timeElement(time, classes, text) {
  return Object.assign(el("time", classes, text), { dateTime: time, title: new Date(time).toLocaleString() });
}

/** The time since then, which `tick` keeps current. @param {string} time */
export const since = (time) => timeElement(time, "since", elapsed(time));

export function tick() {
  for (const time of document.querySelectorAll("time.since")) {
    const text = elapsed(/** @type {HTMLTimeElement} */ (time).dateTime);
    if (time.textContent !== text) time.textContent = text;
  }
}

/** The time of day, with the date unless it is today's. @param {string} time */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  const day = today ? "" : `${date.toLocaleDateString([], { month: "short", day: "numeric" })} `;
  return timeElement(time, "clock", day + date.toLocaleTimeString([], { hourCycle: "h23" }));
}

/** @type {Record<string, string>} */
const TONES = {
  write: "info",
  irreversible: "warn",
  block: "bad",
  pending: "warn",
  paused: "warn",
  needs_human: "warn",
  approved: "good",
  active: "good",
  blocked: "bad",
  denied: "bad",
  cancelled: "bad",
};

/** The colour of a tier, a decision or a task's state. @param {string} word */
export const toneOf = (word) => TONES[word] ?? "";

/** The outcome of a hold that is no longer pending.
 * @param {Hold} hold @returns {[tone: string, headline: string, detail: string]} */
export function outcomeOf(hold) {
  const by = hold.decided_by ? ` by ${hold.decided_by}` : "";
  const unsent = `Nothing was sent.${hold.reason ? ` Reason: ${hold.reason}` : ""}`;
  switch (hold.state) {
    case "approved":
    case "sending":
      return ["info", `Approved${by}`, "The site has not answered yet."];
    case "sent": {
      const answer = hold.status ? `The site answered ${hold.status}.` : "";
      if (hold.failure) return ["bad", `Approved${by} and sent, but it failed`, answer];
      return [(hold.status ?? 0) >= 400 ? "warn" : "good", `Approved${by} and sent`, answer];
    }
    case "failed":
      return ["warn", `Approved${by}, but sending failed`, unsent];
    case "unknown":
      return ["warn", `Approved${by}; outcome unknown`, "It left and no answer came. Check the site."];
    case "denied":
      return ["", `${isQuestion(hold) ? "Refused" : "Skipped"}${by}`, unsent];
    case "cancelled":
      return ["", `Task cancelled${by}`, unsent];
    case "aborted":
      return ["warn", "Its time ran out", unsent];
    default:
      return ["warn", "Interrupted", unsent];
  }
}
