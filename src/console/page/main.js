// Signs in, connects, and shows the view that the address names.
import { signOut } from "./api.js";
import { enterBlocked } from "./blocked.js";
import { toast } from "./dialog.js";
import { byId, fill } from "./dom.js";
import "./gates.js";
import "./keys.js";
import { connect } from "./live.js";
import { enterQueue } from "./queue.js";
import { signIn, takeLinkToken, tryToken } from "./session.js";
import "./status.js";
import { layoutChanged } from "./click_guard.js";
import { enterTimeline } from "./timeline.js";
import { enterTraffic } from "./traffic.js";
import { tick } from "./format.js";

/** @type {Map<string, ((params: URLSearchParams) => unknown) | null>} */
const VIEWS = new Map([
  ["queue", enterQueue],
  ["traffic", enterTraffic],
  ["tasks", null],
  ["timeline", enterTimeline],
  ["blocked", enterBlocked],
  ["gates", null],
]);

function route() {
  const params = new URLSearchParams(location.hash.slice(1));
  const named = params.get("view") ?? (params.has("task") ? "timeline" : "");
  const view = VIEWS.has(named) ? named : "queue";
  for (const name of VIEWS.keys()) byId(name).hidden = name !== view;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.getAttribute("data-view") === (view === "timeline" ? "tasks" : view) ? "page" : null;
  }
  scrollTo(0, 0);
  byId(view).querySelector("h1")?.focus({ preventScroll: true });
  layoutChanged();
  return VIEWS.get(view)?.(params);
}

// Shows any error that no view handles.
addEventListener("unhandledrejection", (event) => toast(event.reason.message));

addEventListener("hashchange", async () => {
  const token = takeLinkToken();
  if (token && (await tryToken(token))) return location.reload();
  if (byId("console").hidden) return;
  if (token) toast("That link's token is not accepted. You are still signed in.");
  await route();
});

fill(byId("me"), await signIn());
byId("console").hidden = false;
byId("sign-out").addEventListener("click", signOut);
setInterval(tick, 1000);
connect();
route();
