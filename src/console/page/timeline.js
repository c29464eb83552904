// One task's holds, notes and latest traffic, newest first.
/** @import {EntryPage, Hold, Timeline} from "./types.js" */
import { get, Refused } from "./api.js";
import { button, el, kept, keyed, link, pill, rows } from "./dom.js";
import { entryRow } from "./entry.js";
import { clock, counted, outcomeOf, titleOf } from "./format.js";
import { PAGE } from "./lists.js";
import { on } from "./live.js";
import { noteRow } from "./notes.js";
import { taskRow } from "./tasks.js";
import { heading, Resource, viewName } from "./view.js";

/** How many notes are loaded, and how many holds. */
let limit = PAGE;

/** Null for a name that no task has. @param {string} id @returns {Promise<(Timeline & {traffic: EntryPage}) | null>} */
async function fetchTask(id) {
  /** @type {Timeline | null} */
  const timeline = await get(`tasks/${encodeURIComponent(id)}`, { limit: String(limit) }).catch((error) => {
    if (error instanceof Refused && error.status === 400) return null;
    throw error;
  });
  if (!timeline?.known) return null;
  return { ...timeline, traffic: await get("entries", { task: id, latest: "true", limit: String(PAGE) }) };
}

const data = new Resource(fetchTask);
for (const event of /** @type {const} */ (["settled", "holds", "tasks", "connected"])) {
  on(event, () => viewName() === "timeline" && data.refresh());
}

/** @param {Hold} hold */
function holdRow(hold) {
  const [tone, headline, detail] = hold.state === "pending" ? ["warn", "Waiting for you", ""] : outcomeOf(hold);
  const title = el("p", "", link({ hold: hold.id }, el("b", "", titleOf(hold))), " ", pill(tone, headline));
  const more = hold.failure ? el("p", "error", hold.failure) : detail && el("p", "quiet", detail);
  return keyed(`hold ${hold.id}`, el("div", "note", clock(hold.created), el("div", "", title, more)));
}

/** What is not loaded, and the ways to it. @param {Timeline & {traffic: EntryPage}} timeline */
function remainder({ task, notes, holds, totals, traffic }) {
  const requests = totals.requests - traffic.entries.length;
  const others = totals.notes + totals.holds - notes.length - holds.length;
  const count = `${totals.exact ? "" : "At least "}${counted(requests, "more request")}`;
  const older = { view: "traffic", task: task.id, before: String(traffic.next) };
  const loadMore = () => {
    limit += PAGE;
    data.reload();
  };
  return [
    traffic.next !== null && requests > 0 && el("p", "remainder", link(older, `${count}: see them in Traffic`)),
    others > 0 && button("more", `${others.toLocaleString("en")} more: show older notes and holds`, loadMore),
  ];
}

/** @param {Timeline & {traffic: EntryPage}} timeline */
function drawTask(timeline) {
  const { task, notes, holds, traffic } = timeline;
  const held = new Set(holds.map((hold) => hold.id));
  const items = [
    ...notes.map((note) => ({ at: note.ts, row: kept(`note ${note.id}`, noteRow(note)) })),
    ...holds.map((hold) => ({ at: hold.created, row: holdRow(hold) })),
    ...traffic.entries.filter((entry) => !held.has(entry.hold ?? "")).map((entry) => ({ at: entry.ts, row: entryRow(entry) })),
  ].sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
  return [
    keyed("task", rows("", [taskRow(task)])),
    el("div", "heading", el("h2", "", "Newest first"), link({ view: "traffic", task: task.id }, "Search all its traffic")),
    keyed("history", rows("Nothing has happened yet.", items.map((item) => item.row))),
    ...remainder(timeline),
  ];
}

/** @param {string} name */
const notFound = (name) => [
  el("p", "panel none", "No task is called ", el("b", "", name), ". ", link({ view: "tasks" }, "See all tasks")),
];

/** @type {import("./view.js").View} */
export const view = {
  open(params) {
    limit = PAGE;
    data.load(params.get("task") ?? "");
  },
  draw: (params) => [
    heading(data.value === null ? "Task not found" : "Timeline"),
    ...data.show((timeline) => (timeline ? drawTask(timeline) : notFound(params.get("task") ?? ""))),
  ],
};
