// The filters of the Traffic view. They have the same names in the address as in the API.
import { el, link, set } from "./dom.js";
import { go } from "./view.js";

const TIERS = ["read", "support", "write", "drop", "irreversible", "block"];
const DECISIONS = ["passed", "blocked", "dropped", "paused", "pending", "approved", "denied", "aborted", "cancelled", "interrupted"];
const FOLDED = ["method", "path", "operation", "task", "host", "tier", "decision", "since", "until"];
const MAX_TEXT = 200;

/** @param {URLSearchParams} params @returns {Record<string, string>} */
export function filtersIn(params) {
  const pairs = ["text", "changes", ...FOLDED].map((name) => [name, params.get(name)?.trim()]);
  return Object.fromEntries(pairs.filter(([, value]) => value));
}

/** @param {Event} event */
function submit(event) {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.currentTarget);
  const typed = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  for (const { name, value } of /** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll("[type=datetime-local]"))) {
    if (value) typed.set(name, new Date(value).toISOString());
  }
  const params = { view: "traffic", ...filtersIn(typed) };
  go(params, { replace: location.hash === link(params).hash });
}

/** A choice takes effect at once, while typed text waits for Enter. @param {Event} event */
const submitForm = (event) => /** @type {HTMLInputElement} */ (event.currentTarget).form?.requestSubmit();

/** @param {string} name @param {string} [value] */
const textInput = (name, value = "") =>
  set(el("input", ""), { name, defaultValue: value, maxLength: MAX_TEXT, autocapitalize: "off", spellcheck: false });

/** @param {string} name @param {string[]} choices @param {string} [chosen] */
function select(name, choices, chosen = "") {
  const option = (/** @type {string} */ value) =>
    set(el("option", "", value || "Any"), { value, defaultSelected: value === chosen.toLowerCase() });
  return set(el("select", "", ...["", ...choices].map(option)), { name, onchange: submitForm });
}

/** In local time. An age from the address, such as `2h`, stays text. @param {string} name @param {string} [value] */
function timeInput(name, value = "") {
  const time = new Date(value);
  if (value && !(/^\d{4}-/.test(value) && time.getTime())) return textInput(name, value);
  const local = value && new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  return set(el("input", ""), { type: "datetime-local", step: "1", max: "9999-12-31T00:00", name, defaultValue: local });
}

/** @param {Record<string, string>} filters */
export function searchForm(filters) {
  const text = set(textInput("text", filters.text), { type: "search", ariaLabel: "Search", placeholder: "Path, operation, text" });
  const changes = set(el("input", ""), { type: "checkbox", name: "changes", value: "true", defaultChecked: filters.changes === "true", onchange: submitForm });
  const inForce = FOLDED.filter((name) => filters[name]).map((name) => `${name} ${filters[name]}`);
  const folded = el(
    "details",
    "",
    el("summary", "", inForce.length > 0 ? `More filters: ${inForce.join(", ")}` : "More filters"),
    el(
      "div",
      "filters",
      el("label", "", "Method", textInput("method", filters.method)),
      el("label", "", "Path", textInput("path", filters.path)),
      el("label", "", "Operation", textInput("operation", filters.operation)),
      el("label", "", "Task", textInput("task", filters.task)),
      el("label", "host", "Host", textInput("host", filters.host)),
      el("label", "", "Tier", select("tier", TIERS, filters.tier)),
      el("label", "", "Decision", select("decision", DECISIONS, filters.decision)),
      el("label", "time", "Since", timeInput("since", filters.since)),
      el("label", "time", "Until", timeInput("until", filters.until)),
    ),
  );
  const form = el(
    "form",
    "search",
    el("div", "query", text, el("button", "", "Search")),
    el("label", "switch", changes, "Changes only"),
    folded,
    el("span", "clear", Object.keys(filters).length > 0 && link({ view: "traffic" }, "Clear filters")),
  );
  return set(form, { role: "search", onsubmit: submit });
}
