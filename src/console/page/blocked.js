// Requests that no rule names, and the rules taught for them.
/** @import {Blocked, Lesson, Taught} from "./types.js" */
import { get, post, request } from "./api.js";
import { confirmed } from "./confirm.js";
import { toast } from "./dialog.js";
import { action, el, keyed, link, pill, set } from "./dom.js";
import { counted, since, toneOf } from "./format.js";
import { paged, pollWhileShown } from "./lists.js";
import { ruleText } from "./proposal.js";
import { heading, Resource } from "./view.js";

/** The tiers that can be taught here, mildest first. */
const TIERS = { read: "Read", write: "Write", irreversible: "Irreversible" };
const ALL_TIERS = ["read", "support", "write", "drop", "irreversible", "block"];
const POLL_MS = 2000;

/** Every row since the view was opened. New ones go last, so that no button moves under the pointer.
 * @type {Map<string, Blocked>} */
const seen = new Map();

/** @param {Lesson} lesson @returns {Lesson} */
const lessonOf = ({ host, method, path, operation, query, fields }) => ({ host, method, path, operation, query, fields });

/** @param {Lesson} lesson */
const keyOf = (lesson) => JSON.stringify(lessonOf(lesson));

const data = new Resource(async () => {
  /** @type {[Blocked[], Taught[]]} */
  const [blocked, taught] = await Promise.all([get("blocked", { by_action: "true" }), get("taught")]);
  for (const row of blocked) seen.set(keyOf(row), row);
  const lessons = new Map(taught.filter((rule) => rule.is_lesson).map((rule) => [keyOf(rule), rule]));
  return { blocked: new Set(blocked.map(keyOf)), taught, lessons };
});
pollWhileShown("blocked", data, POLL_MS);

/** @param {[string, unknown]} condition */
function conditionText([key, test]) {
  if (typeof test === "string" || Array.isArray(test)) return `${key}=${[test].flat().join("|")}`;
  return JSON.stringify(test) === '{"present":true}' ? key : `${key} ${JSON.stringify(test)}`;
}

/** @param {Lesson} lesson */
export function nameOf({ host, method, path, operation, query = {}, fields = {} }) {
  const inQuery = Object.entries(query).map(conditionText).join("&");
  const inBody = Object.entries(fields).map(conditionText).join(", ");
  const target = el("b", "", path, inQuery && `?${inQuery}`);
  return el("code", "", el("b", "", method), ` ${host}`, target, operation && ` ${operation}`, inBody && ` with ${inBody}`);
}

/** Whether the person agrees to all that the change does beyond its own row.
 * @param {Lesson} lesson @param {string} tier @param {Taught} [rule] */
async function agreesToTeach(lesson, tier, rule) {
  /** @type {Blocked[]} */
  const covered = await post("blocked/covered", { ...lessonOf(lesson), tier });
  const others = covered.filter((row) => keyOf(row) !== keyOf(lesson));
  const loosens = rule && ALL_TIERS.indexOf(tier) < ALL_TIERS.indexOf(rule.tier);
  if (!loosens && others.length === 0) return true;
  const effect = tier === "read" ? "pass as reads, even while their task is paused" : "pass without asking anyone";
  return confirmed(loosens ? "Loosen this rule?" : "This rule covers other rows too", `Teach as ${tier}`, () => [
    el("p", "", nameOf(lesson)),
    loosens && el("p", "warning", `It is taught as ${rule.tier}. Its requests would ${effect}.`),
    others.length > 0 && el("p", "", `It also covers requests in ${counted(others.length, "other row")}:`),
    ...(others.length > 0 ? paged("covered", "", others, (row) => keyed(keyOf(row), el("p", "", nameOf(row)))) : []),
  ]);
}

/** A change is refused if the page was stale, so it is loaded again either way. @param {Promise<unknown>} change */
async function showResult(change) {
  await change.catch((error) => toast(error.message));
  await data.reload();
}

/** The gate refuses to loosen a rule whose tier is not the one in `was`, so a stale page cannot.
 * @param {Lesson} lesson @param {string} tier @param {Taught} [rule] */
async function teach(lesson, tier, rule) {
  if (tier === rule?.tier || !(await agreesToTeach(lesson, tier, rule))) return;
  await showResult(post("taught", { ...lessonOf(lesson), tier, was: rule?.tier ?? "none" }));
}

/** @param {Taught} rule */
async function forget(rule) {
  const stops = ["irreversible", "block"].includes(rule.tier);
  const effect = `It is taught as ${rule.tier}. Without it, a wider rule may let its requests pass.`;
  if (stops && !(await confirmed("Remove this rule?", "Remove", () => [el("p", "", nameOf(rule)), el("p", "warning", effect)]))) return;
  await showResult(request(`taught/${encodeURIComponent(rule.id)}?was=${rule.tier}`, { method: "DELETE" }));
}

/** @param {Lesson & {only_scripts?: boolean}} lesson @param {Taught} [rule] */
function tierButtons(lesson, rule) {
  return Object.entries(TIERS).map(([tier, label]) =>
    set(action("", label, () => teach(lesson, tier, rule)), {
      ariaPressed: rule ? String(rule.tier === tier) : null,
      disabled: Boolean(lesson.only_scripts) && tier !== "irreversible",
    }),
  );
}

/** @param {Blocked} row @param {Taught | undefined} rule @param {boolean} isBlocked */
function blockedRow(row, rule, isBlocked) {
  const about = el(
    "div",
    "",
    nameOf(row),
    el("p", "quiet seen", `${counted(row.count, "request")}, the last `, since(row.last_seen), ` ago · ${row.example.replace(/^\w+:\/\/[^/]*/, "")}`),
    row.only_scripts && el("p", "quiet", "It carries a script, which may do anything, so it cannot be taught to pass."),
    rule && isBlocked && el("p", "warning", "Some of its requests do not match the taught rule, and are still blocked."),
  );
  const buttons = rule ? [pill("good", `Saved as ${rule.tier}`), action("plain", "Undo", () => forget(rule))] : tierButtons(row);
  return keyed(keyOf(row), el("div", "row", about, el("div", "buttons teach", ...buttons)));
}

/** @param {Taught} rule */
function taughtRow(rule) {
  const about = el("div", "", nameOf(rule), ruleText(rule.is_lesson ? "The rule" : "Only the shape that was seen", rule.rule));
  const tier = rule.is_lesson && rule.tier in TIERS ? tierButtons(rule, rule) : [pill(toneOf(rule.tier), rule.tier)];
  return keyed(rule.id, el("div", "row", about, el("div", "buttons", ...tier, action("plain", "Remove", () => forget(rule)))));
}

const LEAD =
  "No rule names these. Say what each one does, and the rule is in force for the next request: a read changes " +
  "nothing, a write can be taken back, and an irreversible one waits for you. A * stands for any one segment.";

const LEFT_OUT = "Left out: what a rule or a flag refused, what no rule can name exactly, and all but the latest 5,000.";

/** @type {import("./view.js").View} */
export const view = {
  open() {
    seen.clear();
    data.load();
  },
  draw: () => [
    heading("Blocked requests"),
    el("p", "lead", LEAD),
    ...data.show(({ blocked, taught, lessons }) => {
      const keys = [...seen.keys()].filter((key) => blocked.has(key) || lessons.has(key));
      const draw = (/** @type {string} */ key) => blockedRow(/** @type {Blocked} */ (seen.get(key)), lessons.get(key), blocked.has(key));
      return [
        el("div", "blocked", ...paged("blocked", "There is nothing to teach.", keys, draw)),
        el("p", "remainder quiet", `${LEFT_OUT} `, link({ view: "traffic", decision: "blocked" }, "See every blocked request")),
        el("div", "heading", el("h2", "", "Taught rules"), link({ view: "rules" }, "All rules in force")),
        el("div", "taught", ...paged("taught", "None yet.", taught, taughtRow)),
      ];
    }),
  ],
};
