// Alerts a person who is looking elsewhere, through the tab's title, and browser notifications.
import { byId, printable } from "./dom.js";
import { on } from "./live.js";

let count = 0;
let connected = true;
const permission = () => ("Notification" in window ? Notification.permission : "denied");

/** @param {number} waiting */
export function showCount(waiting) {
  count = waiting;
  byId("count").textContent = count ? String(count) : "";
  document.title = count && connected ? `(${count}) writegate` : "writegate";
}

/** @param {string} title @param {string} body @param {Record<string, string>} params */
export function announce(title, body, params) {
  if (permission() !== "granted" || document.hasFocus()) return;
  const tag = String(new URLSearchParams(params));
  try {
    const notification = new Notification(printable(title), { body: printable(body), tag, icon: "/assets/icon.svg" });
    notification.addEventListener("click", () => {
      focus();
      location.hash = tag;
      notification.close();
    });
  } catch {
    // Chrome on Android notifies only from a service worker. The queue must still work there.
  }
}

on("connected", (now) => {
  connected = now;
  showCount(count);
});

byId("notify").hidden = permission() !== "default";
byId("notify").addEventListener("click", async () => {
  byId("notify").hidden = (await Notification.requestPermission()) !== "default";
});
