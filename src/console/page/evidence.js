// What the site's pages say about a request. A page can lie, so all of it is marked as the site's.
/** @import {Change, Evidence, Field, Hold} from "./types.js" */
import { el, facts, lines } from "./dom.js";
import { counted } from "./format.js";

/** A longer value gets a line of its own. */
const SHORT_VALUE = 40;
/** How many characters of a long value are kept on each side of the part that changed. */
const CONTEXT = 30;

/** @param {Evidence} evidence */
function targets({ targets: names = [], target_count: count = names.length }) {
  if (count < 2) return names[0];
  const unnamed = count - names.length;
  const items = names.map((name) => el("li", "", name));
  const rest = names.length > 0 && unnamed > 0 && el("li", "quiet", `and ${unnamed.toLocaleString("en")} more`);
  return el("div", "", el("b", "", counted(count, "record")), el("ul", "names", ...items, rest));
}

/** The control, the target and the page. @param {Hold} hold */
export function siteWords({ evidence }) {
  if (!evidence) return false;
  const { control, confirmation, heading, page_title: title } = evidence;
  const said = facts([
    ["Control", control && el("span", "", el("b", "", control), heading && el("span", "quiet", " under ", el("bdi", "", heading)))],
    ["Target", targets(evidence)],
    ["It asks", confirmation],
    ["Page", !evidence.targets?.includes(title ?? "") && title],
  ]);
  return said.hasChildNodes() && el("section", "site-words", el("h3", "", "The site's words"), said);
}

/** Cuts two long texts down to where they differ, and marks that part. @param {string} from @param {string} to */
function aroundDifference(from, to) {
  const before = [...from];
  const after = [...to];
  const shorter = Math.min(before.length, after.length);
  let start = 0;
  while (start < shorter && before[start] === after[start]) start += 1;
  let end = 0;
  while (end < shorter - start && before.at(-1 - end) === after.at(-1 - end)) end += 1;
  const lead = (start > CONTEXT ? "…" : "") + before.slice(Math.max(0, start - CONTEXT), start).join("");
  const trail = before.slice(before.length - end).slice(0, CONTEXT).join("") + (end > CONTEXT ? "…" : "");
  const differing = (/** @type {string[]} */ text) => lines(text.slice(start, text.length - end).join(""));
  return [before, after].map((text) => el("span", "", lines(lead), el("mark", "", differing(text)), lines(trail)));
}

/** @param {string} text */
const valueOf = (text) => (text ? lines(text) : el("i", "quiet", "empty"));

/** Whether the change's row says all that the field's own row would. @param {Change} change @param {Field} field */
export const covers = (change, field) =>
  change.field === field.name && !field.masked && (field.value === change.to || field.value.length <= SHORT_VALUE);

/** The label and the old value are the site's, so the row also has the name and value that are sent.
 * @param {Change} change @param {Field[]} sent */
export function changeRow(change, sent) {
  const { field, label, from, to, sensitive } = change;
  const isLong = Math.max(from?.length ?? 0, to.length) > SHORT_VALUE;
  const [before, after] = from && to && isLong ? aroundDifference(from, to) : [valueOf(from ?? ""), valueOf(to)];
  const values = sent.filter((one) => covers(change, one)).map((one) => one.value).join(", ");
  const wire = values && values !== to ? `${field} = ${values}` : field;
  const old = typeof from === "string" && el("span", "from", before);
  const arrow = Object.assign(el("span", "arrow", " → "), { role: "img", ariaLabel: "becomes" });
  return el(
    "div",
    sensitive ? "field change sensitive" : "field change",
    el("span", "label", el("bdi", "", label), wire.toLowerCase() !== label.toLowerCase() && el("code", "", wire)),
    el("span", isLong ? "value long" : "value", old, el("span", "to", old && arrow, after)),
    sensitive && el("span", "mark", "Sensitive"),
  );
}
