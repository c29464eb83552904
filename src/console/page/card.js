// One hold, as a card and as a row of the queue.
/** @import {Child} from "./dom.js" */
/** @import {Hold} from "./types.js" */
/** @import {Held} from "./waiting.js" */
import { cardFrame, ending } from "./card_frame.js";
import { approve, choices } from "./choices.js";
import { button, el, facts, lines, link, pill, printable, set } from "./dom.js";
import { siteWords } from "./evidence.js";
import { current, operations } from "./fields.js";
import { clock, isQuestion, outcomeOf, since } from "./format.js";
import { noteRow } from "./notes.js";
import { offer } from "./proposal.js";
import { showRequest } from "./request.js";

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
const kindOf = (hold) => (isQuestion(hold) ? ["info", "New to the gate"] : (CATEGORIES[hold.category ?? ""] ?? ["", "Held"]));

/** @param {Hold} hold */
function kinds(hold) {
  const [tone, kind] = kindOf(hold);
  return el("span", "kinds", pill(tone, kind), hold.summary_from === "page" && pill("claim", "Title from the site"));
}

/** @param {Hold} hold */
function heldBy({ rule, source, rule_summary: summary }) {
  if (!rule) return "None names this request";
  const whole = source ?? "";
  const place = whole.replace(/^plan:/, "").replace(/^.*[/\\](?=[^/\\]+$)/, "");
  const name = whole.startsWith("plan:") ? `The plan marks step ${rule.replace(/^plan\//, "")} irreversible` : rule;
  const from = el("span", "quiet", ` · ${whole === "plan:agent" ? "the agent's own plan" : place}`);
  return el("span", "", name, set(from, { title: printable(whole) }), summary && el("p", "quiet", summary));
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

/** @param {string} headline @param {Child[]} more */
const warning = (headline, ...more) => el("p", "warning", el("b", "", headline), " ", ...more);

/** @param {Hold} hold */
function earlier({ denied_before: denial, repeats }) {
  if (!denial) return repeats && warning("This may be a repeat.", link({ hold: repeats }, "An earlier request"), " had the same method and URL.");
  const reason = denial.reason && lines(` Reason: ${denial.reason}`);
  const headline = denial.by ? `Denied before by ${denial.by}.` : "Denied before.";
  return warning(headline, "This task sent ", link({ hold: denial.hold }, "the same request"), " earlier.", reason);
}

/** The client's notes go last on the card, where they may be out of sight. @param {Hold} hold */
function noteSign({ notes }) {
  const last = notes.filter((note) => note.by === null).at(-1);
  if (!last) return false;
  const scroll = () => document.querySelector(`.card .note[data-key="${last.id}"]`)?.scrollIntoView({ block: "nearest" });
  const text = last.kind === "screenshot" ? "The client attached a screenshot." : "The client added a note.";
  return el("p", "sign", text, button("plain", "Show it", scroll));
}

/** What can come up while the card is open. It goes just above the buttons, where it moves nothing.
 * @param {Held} item */
function notices({ hold, failure }) {
  const { client_present: present, expired, expires } = hold;
  const pending = hold.state === "pending";
  const failed = failure?.certain ? "Your approval was refused:" : "Your approval was not confirmed:";
  const all = el(
    "div",
    "notices",
    noteSign(hold),
    pending && expired && expires && warning(`Its ${expires.what} has expired.`, "The site will probably refuse it."),
    pending && !present && warning("The client has gone.", "Approving still sends the request."),
    failure && el("p", "warning bad", el("b", "", failed), ` ${failure.cause}`),
  );
  return set(all, { ariaLive: "polite" });
}

/** @param {Hold} hold */
function waiting(hold) {
  if (hold.state !== "pending") return ["Held at ", clock(hold.created)];
  const state = hold.overdue ? el("b", "overdue", "Overdue") : hold.client_present ? "Client waiting" : "Held";
  return [el("span", hold.client_present ? "dot good" : "dot warn"), state, " · ", since(hold.created)];
}

/** For its row in the list. @param {Held} item */
export function holdSummary({ hold, failure }) {
  const title = hold.summary ?? `${hold.method} ${hold.url.replace(/^\w+:\/\/[^/]*/, "")}`;
  const when = since(hold.created);
  if (hold.state !== "pending") {
    const [tone, headline] = outcomeOf(hold);
    return { tone, title, when, detail: hold.status ? `${headline} · ${hold.status}` : headline };
  }
  if (failure) return { tone: "bad", title, when, detail: "Still waiting: your approval failed" };
  const hasScreenshot = hold.notes.some((note) => note.kind === "screenshot");
  const details = [hold.overdue && "Overdue", hasScreenshot && "Screenshot", hold.host, hold.task];
  return { tone: kindOf(hold)[0], title, when, detail: details.filter(Boolean).join(" · ") };
}

/** @param {Held} item @param {Child} next The way on, once it is decided. */
export function holdCard(item, next) {
  const { hold } = item;
  const ended = hold.state !== "pending";
  const card = cardFrame({
    labels: [kinds(hold), el("span", "waiting", ...waiting(hold))],
    title: hold.summary ?? `Send a ${hold.method} request to ${hold.host}`,
    body: [
      ended && hold.reason && el("blockquote", "reason", el("b", "", "Reason"), lines(hold.reason)),
      hold.failure && el("blockquote", "reason", el("b", "", "Why it counts as failed"), lines(hold.failure)),
      hold.impact && el("p", "impact", hold.impact),
      earlier(hold),
      target(hold),
      ...details(hold),
      current(hold),
      el("div", "origins", context(hold), button("plain request", "Full request", () => showRequest(item))),
      offer(item, (tier) => approve(item, tier)),
      el("div", "notes", ...hold.notes.map(noteRow)),
    ],
    // A reason can be long, so it goes in the part that scrolls.
    footer: [notices(item), ended ? ending(outcomeOf({ ...hold, reason: null }), next) : choices(item)],
    ended,
  });
  card.dataset.hold = hold.id;
  return card;
}
