// The answers that send a request and also save a rule for others like it.
/** @import {Proposal} from "./types.js" */
/** @import {Held} from "./waiting.js" */
import { decision } from "./card_frame.js";
import { el, fill, keyed, lines } from "./dom.js";
import { isQuestion } from "./format.js";

/** @typedef {(classes: string, label: string, tier: string) => HTMLElement} AnswerButton */

/** @type {[tier: string, label: string, meaning: string][]} */
const ANSWERS = [
  ["read", "Always as a read", "It changes nothing"],
  ["write", "Always as a write", "It can be taken back"],
  ["support", "Always as support", "It keeps a session going"],
  ["irreversible", "Always ask", "It cannot be undone"],
  ["drop", "Drop as telemetry", "Nobody needs it"],
];

/** @param {import("./dom.js").Child} label @param {string} toml */
export const ruleText = (label, toml) => el("details", "rule", el("summary", "", label), el("code", "", lines(toml.trim())));

/** @param {Held} item @param {(tier: string) => unknown} always */
export function offer({ hold, savedAs, approving }, always) {
  // Once it is decided, there is nothing to offer, and only a saved answer to show.
  if (!hold.proposal || (hold.state !== "pending" && !savedAs && !approving)) return null;
  /** @type {AnswerButton} */
  const answerButton = (classes, label, tier) => {
    const element = decision(`always ${classes} ${tier === savedAs ? "chosen" : ""}`, label, () => always(tier));
    element.disabled = hold.state !== "pending";
    return keyed(tier, element);
  };
  const asks = isQuestion(hold) || hold.proposal.tiers.includes("write");
  return (asks ? question : confirmationPage)(hold.proposal, answerButton);
}

/** @param {Proposal} proposal @param {AnswerButton} answerButton */
function question({ tier: suggested, reason, rule, tiers }, answerButton) {
  if (!rule) return el("section", "question", el("h3", "", "No rule can be saved for this"), el("p", "quiet", reason));
  // Few people need `support`, so it is offered only when it is the suggestion.
  const offered = ANSWERS.filter(([tier]) => tiers.includes(tier) && (tier !== "support" || tier === suggested));
  const buttons = offered.map(([tier, label, meaning]) => {
    const isSuggested = tier === suggested;
    const element = answerButton(isSuggested ? "suggested" : "", label, tier);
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
 * @param {Proposal} proposal @param {AnswerButton} answerButton */
function confirmationPage({ rule, tiers }, answerButton) {
  if (!rule || !tiers.includes("read")) return null;
  const effect =
    "Then send it, and let requests of this exact shape pass as reads. If it is the action itself, it takes effect now. " +
    "The gate withdraws the rule unless the site answers with a page that has a form.";
  return el(
    "details",
    "confirmation",
    el("summary", "", "Does this only open a page that asks you to confirm?"),
    el("p", "quiet", effect),
    answerButton("", "Send, and always as a read", "read"),
    ruleText("The shape that the rule covers", rule),
  );
}
