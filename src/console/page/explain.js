// The box that says how the rules judge a pasted request. The text stays out of the address and of storage.
/** @import {Explanation, Reading, RuleMatch} from "./types.js" */
import { post } from "./api.js";
import { el, facts, pill, set } from "./dom.js";
import { toneOf } from "./format.js";
import { paged } from "./lists.js";
import { render } from "./view.js";

/** @type {Record<string, string>} */
const EFFECTS = {
  read: "It would pass.",
  support: "It would pass.",
  write: "It would be recorded, and pass.",
  drop: "It would be dropped: the site never gets it.",
  irreversible: "It would be held until a person approves it.",
  block: "It would be blocked.",
};

/** @type {Record<string, string>} */
const STANDINGS = {
  escalates: "counts only if this is otherwise a write",
  needs_body: "needs the body, which cannot be read",
  not_plain: "only the plain reading can pass",
};

/** What was last asked. Its answer is dropped once the text changes. @type {{answer?: Explanation, error?: string}} */
let question = {};

export function forgetExplanation() {
  question = {};
  render();
}

/** @param {Event} event */
async function submit(event) {
  event.preventDefault();
  const request = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget)).get("request");
  /** @type {typeof question} */
  const mine = {};
  question = mine;
  try {
    mine.answer = await post("rules/explain", { request });
  } catch (error) {
    mine.error = /** @type {Error} */ (error).message;
  }
  render();
}

/** @param {RuleMatch} match */
function matchItem({ rule, source, tier, standing, overridden_by: other }) {
  const remark = other ? `overridden by ${other}` : STANDINGS[standing];
  return el("li", "", pill(toneOf(tier), tier), " ", el("code", "", rule), el("span", "quiet", ` ${source}`, remark && ` · ${remark}`));
}

/** @param {Reading} reading */
function readingList({ method, path, plain, any_case: anyCase, matches }) {
  const title = el("p", "quiet", plain ? "Read as " : "A server may also read it as ", el("code", "", `${method} ${path}`), anyCase && ", in any letter case");
  return el("div", "", title, matches.length > 0 ? el("ul", "", ...matches.map(matchItem)) : el("p", "", "No rule matches."));
}

/** @param {Explanation["operations"][number]} operation */
function operationRow({ method, url, name, tier, readings }) {
  const title = el("p", "", el("code", "", el("b", "", method), ` ${url}`, name && ` ${name}`), " ", pill(toneOf(tier), tier));
  return el("div", "operation-judged", title, ...readings.map(readingList));
}

/** @param {Explanation} answer */
function effect({ tier, read_only: readOnly, outside_only_host: isOutside }) {
  if (isOutside) return "It would be refused, because its host is not among those given with --only-host.";
  if (readOnly && ["write", "irreversible"].includes(tier)) return "It would be refused, because this gate is read-only.";
  return EFFECTS[tier];
}

/** @param {Explanation} answer */
function explanation(answer) {
  const { tier, rule, source, reason, summary, impact, operations } = answer;
  return [
    el("p", "effect", pill(toneOf(tier), tier), " ", el("b", "", effect(answer))),
    facts([["Rule", rule ? `${rule} · ${source}` : "None"], ["Reason", reason], ["Title", summary], ["Impact", impact]]),
    ...(operations.length > 0 ? paged("operations", "", operations, operationRow) : []),
    el("p", "quiet", "This is the rules' verdict. A page, a plan or a paused task can make it stricter."),
  ];
}

export function explainBox() {
  const text = set(el("textarea", ""), {
    name: "request",
    rows: 3,
    required: true,
    spellcheck: false,
    autocomplete: "off",
    placeholder: "POST https://cms.example.com/articles/1/publish",
    oninput: forgetExplanation,
  });
  const form = el(
    "form",
    "panel explain",
    el("label", "", "Explain a request: paste a URL, a request line or a curl command", text),
    el("div", "submit", el("p", "quiet", "It is not sent to the site, and not stored."), el("button", "solid", "Explain")),
    question.error && set(el("p", "error", question.error), { role: "alert" }),
    set(el("div", "explanation", ...(question.answer ? explanation(question.answer) : [])), { role: "status" }),
  );
  return set(form, { onsubmit: submit });
}
