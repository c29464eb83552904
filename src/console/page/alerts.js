// Alerts a person who is looking elsewhere, with a browser notification.
import { byId, printable } from "./dom.js";
import { readsStream } from "./live.js";
import { go } from "./view.js";

const permission = () => ("Notification" in window ? Notification.permission : "denied");

/** @param {string} title @param {string} body @param {Record<string, string>} params Where a click on it leads. */
export function announce(title, body, params) {
  if (permission() !== "granted" || !readsStream() || document.hasFocus()) return;
  const tag = String(new URLSearchParams(params));
  try {
    const notification = new Notification(printable(title), { body: printable(body), tag, icon: "/assets/icon.svg" });
    notification.addEventListener("click", () => {
      focus();
      go(params);
      notification.close();
    });
  } catch {
    // Chrome on Android notifies only from a service worker. The queue must still work there.
  }
}

byId("notify").hidden = permission() !== "default";
byId("notify").addEventListener("click", async () => {
  byId("notify").hidden = (await Notification.requestPermission()) !== "default";
});
