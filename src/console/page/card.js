// One hold. The request is drawn once; warnings, notes and the outcome are updated as the hold changes.
/** @import {Hold} from "./types.js" */
/** @import {Child} from "./dom.js" */
import { get } from "./api.js";
import { choices } from "./choices.js";
import { keepButtonsInPlace } from "./click_guard.js";
import { button, el, facts, link, pill, printable, redraw } from "./dom.js";
import { siteWords } from "./evidence.js";
import { maskAgain, current, operations } from "./fields.js";
import { clock, outcomeOf, since, titleOf } from "./format.js";
import { noteRow } from "./notes.js";
import { isQuestion } from "./proposal.js";
import { showRequest } from "./request.js";

const FOLLOW_MS = 500;

/** @type {Record<string, [tone: string, label: string]>} */
const CATEGORIES = {
  resource: ["info", "Changes resources"],
  permission: ["warn", "Changes access"],
  secret: ["warn", "Touches secrets"],
  cost: ["warn", "Costs money"],
  destroy: ["bad", "Destroys"],
  submit: ["info", "Goes out to others"],
};

/** The host stands out, since it is the part of a URL that decides where the request goes.
 * @param {Hold} hold */
function target({ method, url }) {
  const [, scheme, host, rest] = /^(\w+:\/\/)([^/?#]*)(.*)$/s.exec(url) ?? ["", "", url, ""];
  return el("p", "target", el("span", "method", method), el("code", "", scheme, el("b", "", host), rest));
}

/** @param {Hold} hold */
function kinds(hold) {
  const [tone, kind] = isQuestion(hold) ? ["info", "New to the gate"] : (CATEGORIES[hold.category ?? ""] ?? ["", "Held"]);
  return el("span", "kinds", pill(tone, kind), hold.summary_from === "page" && pill("claim", "Title from the site"));
}

/** @param {Hold} hold */
function heldBy({ rule, source, rule_summary: summary }) {
  if (!rule) return "None names this request";
  const whole = source ?? "";
  const place = whole.replace(/^plan:/, "").replace(/^.*[/\\](?=[^/\\]+$)/, "");
  const name = whole.startsWith("plan:") ? `The plan marks step ${rule.replace(/^plan\//, "")} irreversible` : rule;
  const from = el("span", "quiet", ` · ${whole === "plan:agent" ? "the agent's own plan" : place}`);
  return el("span", "", name, Object.assign(from, { title: printable(whole) }), summary && el("p", "quiet", summary));
}

/** Changes say most, if there are any. Otherwise a target's name says more than its id. @param {Hold} hold */
function details(hold) {
  const fields = operations(hold, false);
  return hold.evidence?.changes?.length ? [fields, siteWords(hold)] : [siteWords(hold), fields];
}

/** @param {Hold} hold */
function context(hold) {
  return facts([
    ["From page", hold.page ?? hold.evidence?.page_url ?? el("span", "quiet", "Unknown")],
    ["Task", el("span", "", link({ task: hold.task }, hold.task), hold.step && ` · step ${hold.step}`)],
    ["Rule", heldBy(hold)],
  ]);
}

/** @param {Hold} hold */
function warnings({ client_present: present, expired, expires, repeats }) {
  const warning = (/** @type {string} */ headline, /** @type {Child[]} */ ...more) =>
    el("p", "warning", el("b", "", headline), " ", ...more);
  return [
    repeats && warning("This may be a repeat.", link({ hold: repeats }, "An earlier request"), " had the same method and URL."),
    expired && expires && warning(`Its ${expires.what} has expired.`, "The site will probably refuse it."),
    !present && warning("The client has gone.", "Approving still sends the request."),
  ];
}

/** @param {Hold} hold */
function waiting(hold) {
  if (hold.state !== "pending") return ["Held at ", clock(hold.created)];
  const state = hold.overdue ? el("b", "overdue", "Overdue") : hold.client_present ? "Client waiting" : "Held";
  return [el("span", hold.client_present ? "dot good" : "dot warn"), state, " · ", since(hold.created)];
}

export class Card {
  /** When the outcome appeared, if the card may then leave the queue by itself. */
  settledAt = Infinity;
  #following = false;
  #waiting = el("span", "waiting");
  #warnings = el("div", "warnings");
  #outcome = Object.assign(el("div", "outcome"), { role: "status" });
  #notes = el("div", "notes");
  /** @type {HTMLDialogElement | undefined} */
  #request;

  /** @param {Hold} hold @param {() => void} onEnd */
  constructor(hold, onEnd) {
    this.hold = hold;
    this.onEnd = onEnd;
    const request = button("plain request", "Full request", () => (this.#request = showRequest(this.hold)));
    const what = el(
      "div",
      "what",
      el("header", "", kinds(hold), this.#waiting),
      el("h2", "", hold.summary ?? `Send a ${hold.method} request to ${hold.host}`),
      hold.impact && el("p", "impact", hold.impact),
      target(hold),
      ...details(hold),
      current(hold),
      el("div", "origins", context(hold), request),
    );
    const decision = el("div", "decision", ...choices(hold, (next) => this.update(next), this.#outcome));
    this.element = el("article", "card", what, this.#warnings, decision, this.#notes);
    Object.assign(this.element, { tabIndex: -1, ariaLabel: printable(titleOf(hold)) });
    this.element.dataset.hold = hold.id;
    this.#draw();
  }

  get ended() {
    return this.hold.state !== "pending";
  }

  /** @param {Hold} hold */
  update(hold) {
    // An event can be older than the answer to a decision.
    if (hold.state === "pending" && this.hold.decided_by) return;
    if (JSON.stringify(hold) === JSON.stringify(this.hold)) return;
    this.hold = hold;
    keepButtonsInPlace(() => this.#draw());
    if (this.ended) this.onEnd();
  }

  /** Events carry only pending holds, so a decided one is polled until it has an outcome. */
  async follow() {
    if (this.#following) return;
    this.#following = true;
    do {
      // The status line reports a gate that is out of reach.
      await get(`holds/${this.hold.id}`).then((hold) => this.update(hold), () => {});
      await new Promise((resolve) => setTimeout(resolve, FOLLOW_MS));
    } while (this.element.isConnected && ["approved", "sending"].includes(this.hold.state));
    this.#following = false;
  }

  #draw() {
    const { hold, element } = this;
    redraw(this.#waiting, [this.ended, hold.overdue, hold.client_present], () => waiting(hold));
    this.#notes.append(...hold.notes.slice(this.#notes.childElementCount).map(noteRow));
    if (this.ended) {
      if (element.contains(document.activeElement)) element.focus({ preventScroll: true });
      maskAgain(element);
      for (const answer of element.querySelectorAll("button.always")) answer.setAttribute("disabled", "");
      if (!element.matches(".ended")) this.#request?.close();
      const [tone, headline, detail] = outcomeOf(hold);
      this.#outcome.className = `outcome ${tone}`;
      this.#outcome.title = printable(detail);
      redraw(this.#outcome, [headline, detail], () => [el("b", "", headline), el("span", "", detail)]);
      if (tone === "good" || tone === "") this.settledAt = Date.now();
      if (tone === "info") this.follow();
    } else {
      redraw(this.#warnings, [hold.client_present, hold.expired, hold.repeats], () => warnings(hold));
    }
    element.classList.toggle("ended", this.ended);
  }
}
