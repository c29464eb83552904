// A request's operations and fields, and the button that reveals a masked one.
/** @import {Evidence, Hold, Operation, Field, RevealTarget} from "./types.js" */
import { post } from "./api.js";
import { action, el, lines, pill, set } from "./dom.js";
import { changeRow, covers } from "./evidence.js";
import { counted, toneOf } from "./format.js";
import { render } from "./view.js";

const FIELDS_IN_VIEW = 6;
const OPERATIONS_IN_VIEW = 4;
const CHARACTERS_IN_VIEW = 300;
const LINES_IN_VIEW = 5;

/** By hold and target. They are shown only while the hold is pending.
 * @type {Map<string, {values: string[], cut?: boolean}>} */
const revealed = new Map();

export const maskAll = () => revealed.clear();

/** @param {Hold} hold @param {RevealTarget} target @param {string} masked */
export function revealable(hold, target, masked) {
  const hidden = el("span", "value masked", lines(masked));
  if (hold.state !== "pending") return hidden;
  const key = JSON.stringify([hold.id, target]);
  const found = revealed.get(key);
  const toggle = action("plain reveal", found ? "Hide" : "Reveal", async () => {
    if (!revealed.delete(key)) revealed.set(key, await post(`holds/${hold.id}/reveal`, target));
    render();
  });
  const value = found ? set(el("span", "value revealed", lines(found.values.join("\n"))), { tabIndex: 0 }) : hidden;
  const cut = found?.cut && el("span", "warning", "Only the start is shown. The rest will be sent too.");
  return el("span", "revealable", value, toggle, cut);
}

/** Folds a long value, so that it does not push the fields after it out of sight. @param {string} text */
function longText(text) {
  const start = [...text].slice(0, CHARACTERS_IN_VIEW).join("").split("\n", LINES_IN_VIEW).join("\n");
  if (start === text) return lines(text);
  const summary = el("summary", "", el("span", "start", lines(`${start}…`)), "Show more");
  return el("details", "long-text", summary, lines(text));
}

/** @param {Field} field @param {{hold: Hold, target: RevealTarget}} [held] */
export function fieldRow(field, held) {
  const value =
    held && field.masked
      ? revealable(held.hold, { ...held.target, name: field.name }, field.value)
      : el("span", "value", field.value ? longText(field.value) : el("i", "quiet", "empty"));
  const name = el("span", "name", field.name, held?.target.place === "query" && el("i", "", " in the URL"));
  const mark = field.sensitive && el("span", "mark", "Sensitive");
  return el("div", field.sensitive ? "field sensitive" : "field", name, value, mark);
}

/** @param {HTMLElement[]} rest @param {string} noun */
const folded = (rest, noun) => rest.length > 0 && el("details", "", el("summary", "", counted(rest.length, noun)), ...rest);

/** Folds the end of a long list. A sensitive row stays in view, and one row is not worth a fold.
 * @param {HTMLElement[]} rows @param {string} noun */
function shortened(rows, noun) {
  const rest = rows.length > FIELDS_IN_VIEW + 1 ? rows.slice(FIELDS_IN_VIEW).filter((row) => !row.matches(".sensitive")) : [];
  return [...rows.filter((row) => !rest.includes(row)), folded(rest, noun)];
}

/** @param {Hold} hold @param {Operation} operation @param {boolean} whole */
function operationBlock(hold, operation, whole) {
  // Evidence is about one operation, and a batch may use the same names in another.
  /** @type {Evidence} */
  const { changes = [], unchanged = [] } = (!whole && hold.operations.length === 1 && hold.evidence) || {};
  // With no sensitive change to look at, a sensitive field that the site filled in may be the point, as an amount is.
  const foldsSensitive = changes.some((change) => change.sensitive);
  const isUnchanged = (/** @type {Field} */ field) => unchanged.includes(field.name) && (foldsSensitive || !field.sensitive);
  const isChange = (/** @type {Field} */ field) => changes.some((change) => covers(change, field));
  const rows = (/** @type {Field[]} */ fields, /** @type {string} */ place) =>
    fields.map((field) => fieldRow(field, { hold, target: { place, operation: operation.index } }));
  const others = operation.fields.filter((field) => !isUnchanged(field) && !isChange(field));
  const all = [...rows(others, "field"), ...rows(operation.query, "query")];
  const { method, path, name, tier, unread, more_fields: more } = operation;
  const needsHeading = hold.operations.length > 1 || name || method !== hold.method;
  return el(
    "div",
    "operation",
    needsHeading && el("h3", "", el("code", "", el("b", "", name ?? method), ` ${name ? `${method} ` : ""}${path}`), pill(toneOf(tier), tier)),
    ...(whole ? all : shortened(all, "more field")),
    folded(rows(operation.fields.filter(isUnchanged), "field"), "unchanged field"),
    more > 0 && el("p", "unlisted", `${counted(more, "more field")} will be sent too.`),
    unread && el("p", "unlisted", `The body is not shown: ${unread}`),
  );
}

/** What differs from the form or record that the site served. @param {Hold} hold */
function changeBlock({ evidence, operations: [first, ...others] }) {
  const { changes = [], more_changes: more = 0 } = evidence ?? {};
  if (changes.length === 0) return false;
  const sent = others.length === 0 ? first.fields : [];
  const rows = changes.map((change) => changeRow(change, sent));
  return el(
    "div",
    "operation changes",
    el("h3", "", "What changes", el("span", "quiet", "Labels and old values are the site's")),
    ...shortened(rows, "more change"),
    more > 0 && el("p", "unlisted", `Not listed: ${counted(more, "more change")}.`),
  );
}

/** Of a long batch, only operations that would pass by themselves are folded away.
 * @param {Hold} hold @param {boolean} whole */
export function operations(hold, whole) {
  const inView = (/** @type {Operation} */ operation, /** @type {number} */ at) =>
    whole || at < OPERATIONS_IN_VIEW || ["irreversible", "block"].includes(operation.tier);
  const draw = (/** @type {Operation} */ operation) => operationBlock(hold, operation, whole);
  const blocks = hold.operations.filter(inView).map(draw).filter((block) => block.hasChildNodes());
  const rest = hold.operations.filter((operation, at) => !inView(operation, at)).map(draw);
  const more = hold.more_operations;
  return el(
    "div",
    "fields",
    !whole && changeBlock(hold),
    ...blocks,
    folded(rest, "milder operation"),
    more > 0 && el("p", "unlisted", `${counted(more, "more operation")} will be sent too.`),
  );
}

/** What the gate read from the site when it held the request. @param {Hold} hold */
export function current({ current: found }) {
  if (!found) return false;
  const rows = found.values.map((field) => fieldRow(field));
  const unknown = found.error ?? (rows.length === 0 && "its answer had none of the fields");
  return el(
    "div",
    "fields current",
    el("h3", "", "Now on the site", el("span", "quiet", "Read by the gate when it held the request")),
    ...shortened(rows, "more field"),
    unknown && el("p", "unlisted", `Unknown: ${unknown}`),
  );
}
