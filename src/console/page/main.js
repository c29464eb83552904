// Signs in, connects, and shows the view that the address names.
/** @import {View} from "./view.js" */
import { signOut } from "./api.js";
import { view as blocked } from "./blocked.js";
import { drawDialogs, toast } from "./dialog.js";
import { byId, el, fill, keyed, patch } from "./dom.js";
import { tick } from "./format.js";
import { view as gates } from "./gates.js";
import "./keys.js";
import { forgetLists } from "./lists.js";
import { connect, live } from "./live.js";
import { view as queue, waitingCount } from "./queue.js";
import { view as rules } from "./rules.js";
import { signIn, takeLinkToken, tryToken, WRONG_LINK } from "./session.js";
import { drawStatus } from "./status.js";
import { view as tasks } from "./tasks.js";
import { view as timeline } from "./timeline.js";
import { view as traffic } from "./traffic.js";
import { address, drawWith, heading, render, viewName } from "./view.js";

/** @type {Map<string, View>} */
const VIEWS = new Map(Object.entries({ queue, traffic, tasks, timeline, blocked, rules, gates }));

/** @type {View} */
const NOT_FOUND = { draw: () => [heading("The console has no such view")] };

let opened = "";

function draw() {
  const name = viewName();
  const view = VIEWS.get(name) ?? NOT_FOUND;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.getAttribute("data-view") === (name === "timeline" ? "tasks" : name) ? "page" : null;
  }
  patch(byId("view"), keyed(name, el("section", VIEWS.has(name) ? `view-${name}` : "", ...view.draw(address()))));
  drawStatus();
  drawDialogs();
  const count = waitingCount();
  patch(byId("count"), count > 0 && String(count));
  document.title = count && live.connected ? `(${count}) writegate` : "writegate";
  view.drawn?.();
}

function route() {
  const name = viewName();
  if (name !== opened) forgetLists();
  VIEWS.get(name)?.open?.(address());
  draw();
  if (name === opened) return;
  opened = name;
  scrollTo(0, 0);
  if (!byId("view").contains(document.activeElement)) byId("view").querySelector("h1")?.focus({ preventScroll: true });
}

// Shows any error that no view handles.
addEventListener("unhandledrejection", (event) => toast(event.reason.message));

addEventListener("hashchange", async () => {
  const token = takeLinkToken();
  if (token && (await tryToken(token))) return location.reload();
  if (byId("console").hidden) return;
  if (token) toast(WRONG_LINK);
  route();
});

fill(byId("me"), await signIn());
byId("console").hidden = false;
byId("sign-out").addEventListener("click", signOut);
setInterval(tick, 1000);
// A gate goes quiet without any event.
setInterval(render, 10_000);
drawWith(draw);
connect();
route();
