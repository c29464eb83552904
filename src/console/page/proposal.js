// The answers that send a request and also save a rule for others like it.
/** @import {Hold, Proposal} from "./types.js" */
import { guardedButton } from "./click_guard.js";
import { el, fill, lines } from "./dom.js";

/** @type {[tier: string, label: string, meaning: string][]} */
const ANSWERS = [
  ["read", "Always as a read", "It changes nothing"],
  ["write", "Always as a write", "It can be taken back"],
  ["support", "Always as support", "It keeps a session going"],
  ["irreversible", "Always ask", "It cannot be undone"],
  ["drop", "Drop as telemetry", "Nobody needs it"],
];

/** Whether it is held only because no rule names it. @param {Hold} hold */
export const isQuestion = (hold) => Boolean(hold.proposal && !hold.rule);

/** @param {string} label @param {string} toml */
export const ruleText = (label, toml) => el("details", "rule", el("summary", "", label), el("code", "", lines(toml.trim())));

/** @param {string} classes @param {string} label @param {string} tier @param {(tier: string) => Promise<boolean>} always */
function answerButton(classes, label, tier, always) {
  const element = guardedButton(`always ${classes}`, label, async () => {
    if (await always(tier)) element.classList.add("chosen");
  });
  element.dataset.tier = tier;
  return element;
}

/** @param {Proposal} proposal @param {(tier: string) => Promise<boolean>} always */
export function question({ tier: suggested, reason, rule, tiers }, always) {
  if (!rule) return el("section", "question", el("h3", "", "No rule can be saved for this"), el("p", "quiet", reason));
  // Few people need `support`, so it is offered only when it is the suggestion.
  const offered = ANSWERS.filter(([tier]) => tiers.includes(tier) && (tier !== "support" || tier === suggested));
  const buttons = offered.map(([tier, label, meaning]) => {
    const isSuggested = tier === suggested;
    const element = answerButton(isSuggested ? "suggested" : "", label, tier, always);
    return fill(element, label, el("small", "", meaning), isSuggested && el("span", "tag", "Suggested"));
  });
  return el(
    "section",
    "question",
    el("h3", "", "Send it, and save a rule for requests like it?"),
    el("p", "quiet", reason),
    el("div", "answers", ...buttons),
    ruleText("The rule that the suggested answer saves", rule),
  );
}

/** Folded, because for most holds it is the wrong answer.
 * @param {Proposal} proposal @param {(tier: string) => Promise<boolean>} always */
export function confirmationPage({ rule, tiers }, always) {
  if (!rule || !tiers.includes("read")) return null;
  const effect =
    "Then send it, and let requests of this exact shape pass as reads. If it is the action itself, it takes effect now. " +
    "The gate withdraws the rule unless the site answers with a page that has a form.";
  return el(
    "details",
    "confirmation",
    el("summary", "", "Does this only open a page that asks you to confirm?"),
    el("p", "quiet", effect),
    answerButton("", "Send, and always as a read", "read", always),
    ruleText("The shape that the rule covers", rule),
  );
}
