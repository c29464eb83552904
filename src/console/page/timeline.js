// One task's holds, notes and latest traffic, newest first.
/** @import {Entry, Hold, Note, Task} from "./types.js" */
import { get } from "./api.js";
import { byId, el, fill, link, pill, redraw } from "./dom.js";
import { entryRow, latest } from "./entry.js";
import { clock, outcomeOf, titleOf } from "./format.js";
import { on, throttled } from "./live.js";
import { noteRow } from "./notes.js";
import { taskRow } from "./tasks.js";

const ENTRIES = 200;

const list = byId("timeline-rows");
let shown = "";
/** Rows by the data that they show, so that an update loads no screenshot again. @type {Map<string, HTMLElement>} */
let rows = new Map();

/** @param {Hold} hold */
function holdRow(hold) {
  const [tone, headline, detail] = hold.state === "pending" ? ["warn", "Waiting for you", ""] : outcomeOf(hold);
  const title = el("p", "", link({ hold: hold.id }, el("b", "", titleOf(hold))), " ", pill(tone, headline));
  return el("div", "note", clock(hold.created), el("div", "", title, detail && el("p", "quiet", detail)));
}

async function load() {
  const id = shown;
  /** @type {[{task: Task, notes: Note[], holds: Hold[]}, {entries: Entry[]}]} */
  const [{ task, notes, holds }, { entries }] = await Promise.all([
    get(`tasks/${encodeURIComponent(id)}`),
    get("entries", { task: id, limit: String(ENTRIES) }),
  ]);
  if (id !== shown) return;
  redraw(byId("timeline-task"), task, () => [taskRow(task)]);
  const traffic = latest(entries).filter((entry) => !holds.some((hold) => hold.id === entry.hold));
  const items = [
    ...notes.map((note) => ({ at: note.ts, key: `note ${note.id}`, draw: () => noteRow(note) })),
    ...holds.map((hold) => ({ at: hold.created, key: `${hold.id} ${hold.state}`, draw: () => holdRow(hold) })),
    ...traffic.map((entry) => ({ at: entry.ts, key: `entry ${entry.id}`, draw: () => entryRow(entry) })),
  ].sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
  rows = new Map(items.map(({ key, draw }) => [key, rows.get(key) ?? draw()]));
  const focused = /** @type {HTMLElement | null} */ (list.querySelector(":focus"));
  fill(list, ...rows.values());
  focused?.focus({ preventScroll: true });
}

/** @param {URLSearchParams} params */
export function enterTimeline(params) {
  shown = params.get("task") ?? "";
  byId("timeline-all").setAttribute("href", link({ view: "traffic", task: shown }).hash);
  redraw(byId("timeline-task"), null, () => []);
  fill(list);
  return load();
}

const refresh = throttled(async () => !byId("timeline").hidden && load());
on("entries", (entries) => entries.some((entry) => entry.task === shown) && refresh());
on("holds", refresh);
on("tasks", refresh);
