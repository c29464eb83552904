// The rules in force: where each came from, and how often it fired.
/** @import {Rule, Rules, Taught} from "./types.js" */
import { get } from "./api.js";
import { nameOf } from "./blocked.js";
import { el, keyed, link, pill, set } from "./dom.js";
import { explainBox, forgetExplanation } from "./explain.js";
import { counted, since, toneOf } from "./format.js";
import { paged, pollWhileShown, steady } from "./lists.js";
import { ruleText } from "./proposal.js";
import { go, heading, Resource } from "./view.js";

const POLL_MS = 5000;

const NO_GATE =
  "This console has no gate of its own, so it lists only the taught rules. " +
  "A gate's own console also has its rule files and packs, and explains requests.";

/** @param {Rule} rule */
const isBuiltIn = (rule) => rule.source.startsWith("builtin:");

const data = new Resource(async () => {
  // A broken file of taught rules leaves the old ones in force, and those are still listed.
  /** @type {[Rules, Taught[] | Error]} */
  const [all, taught] = await Promise.all([get("rules"), get("taught").catch((error) => error)]);
  all.rules.sort((a, b) => Number(isBuiltIn(a)) - Number(isBuiltIn(b)) || b.fired - a.fired || a.id.localeCompare(b.id));
  if (taught instanceof Error) return { ...all, taught: new Map(), warnings: [taught.message] };
  return { ...all, taught: new Map(taught.map((rule) => [rule.id, rule])), warnings: all.gate?.warnings ?? [NO_GATE] };
});
pollWhileShown("rules", data, POLL_MS);

/** @param {Rule} rule @param {Taught} [taught] */
function ruleRow(rule, taught) {
  const { id, tier, source, impact, fired, last_fired: last } = rule;
  const origin = isBuiltIn(rule) ? "Built in" : "Rule file";
  const about = el(
    "div",
    "",
    el("p", "", el("code", "", el("b", "", id)), " ", pill(toneOf(tier), tier)),
    el("p", "quiet", taught ? link({ view: "blocked" }, "Taught") : origin, ` · ${source}`, impact && ` · ${impact}`),
    taught && ruleText(nameOf(taught), taught.rule),
  );
  const uses = last ? [el("b", "", counted(fired, "time")), el("span", "quiet", " last ", since(last), " ago")] : [el("span", "quiet", "Not fired")];
  return keyed(`${source} ${id}`, el("div", "row", about, el("p", "fired", ...uses)));
}

/** @param {Rules["counted"]} count */
function countedLine({ requests, since: first, unnamed }) {
  if (!first) return el("p", "lead", "No request has been judged yet.");
  const noRule = unnamed > 0 && el("span", "", " No rule named ", link({ view: "blocked" }, `${unnamed.toLocaleString("en")} of them`), ".");
  return el("p", "lead", `Counts cover the latest ${counted(requests, "request")} to any gate on this store, from `, since(first), " ago.", noRule);
}

/** @param {string} find */
function filter(find) {
  const oninput = (/** @type {Event} */ event) => go({ view: "rules", find: /** @type {HTMLInputElement} */ (event.target).value }, { replace: true });
  return set(el("input", "find"), { type: "search", defaultValue: find, placeholder: "Name, tier or source", ariaLabel: "Find a rule", oninput });
}

/** @type {import("./view.js").View} */
export const view = {
  open() {
    // Typing in the filter also changes the address.
    if (document.querySelector(".view-rules")) return;
    forgetExplanation();
    data.load();
  },
  draw: (params) => [
    heading("Rules in force"),
    ...data.show(({ gate, rules, counted: count, taught, warnings }) => {
      const find = params.get("find") ?? "";
      const textOf = (/** @type {Rule} */ rule) => [rule.id, rule.tier, rule.source, rule.impact, taught.get(rule.id)?.rule].join(" ");
      const found = steady(rules).filter((rule) => textOf(rule).toLowerCase().includes(find.trim().toLowerCase()));
      return [
        ...warnings.map((warning) => el("p", "warning", warning)),
        gate && explainBox(),
        keyed("list", el("div", "heading", el("h2", "", counted(found.length, "rule")), filter(find))),
        countedLine(count),
        ...paged("rules", find ? "No rule has that text." : "There are none.", found, (rule) => ruleRow(rule, taught.get(rule.id))),
      ];
    }),
  ],
};
