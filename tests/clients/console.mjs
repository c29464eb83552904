// Works the console in Chromium. Each line is a JSON array of a step's name and its arguments, and
// gets a line of JSON. A script error or a breach of the content security policy fails the run.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { launch } from "./console_browser.mjs";

// Given a proxy and its CA's SPKI hash, it is the browser behind the gate.
const [proxy, spki] = process.argv.slice(2);
const gated = [`--proxy-server=${proxy}`, "--proxy-bypass-list=<-loopback>", `--ignore-certificate-errors-spki-list=${spki}`];
const browser = await launch(proxy ? gated : ["--host-resolver-rules=MAP console.test 127.0.0.1"]);
const page = await browser.newPage({ viewport: { width: 1100, height: 1500 } });
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));

const steps = {
  open: (url) => page.goto(url).then(() => page.url()),
  address: () => page.url(),
  click: (selector) => page.click(selector),
  doubleClick: (selector) => page.dblclick(selector),
  hover: (selector) => page.hover(selector),
  leave: () => page.mouse.move(0, 0),
  fill: (selector, text) => page.fill(selector, text),
  select: (selector, value) => page.selectOption(selector, value),
  type: (text) => page.keyboard.type(text),
  press: (key) => page.keyboard.press(key),
  text: (selector) => page.locator(selector).filter({ visible: true }).first().innerText(),
  gone: (selector) => page.waitForSelector(selector, { state: "hidden" }),
  count: (selector) => page.locator(selector).count(),
  box: (selector) => page.locator(selector).boundingBox(),
  title: () => page.title(),
  async imageWidth(selector) {
    const image = page.locator(selector);
    await page.waitForFunction((element) => element.naturalWidth > 0, await image.elementHandle());
    return image.evaluate((element) => element.naturalWidth);
  },
  async phone() {
    await page.setViewportSize({ width: 360, height: 740 });
    return page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
  },
  /** Clicks, in the same instant, what the clearing has just moved. */
  clearThenClick: (selector) =>
    page.evaluate((target) => {
      document.querySelector("#clear").click();
      document.querySelector(target).click();
    }, selector),
  /** Stands in for the desktop, which a headless browser lacks, in a window that is not in front. */
  recordNotifications: () =>
    page.evaluate(() => {
      document.hasFocus = () => false;
      window.told = [];
      window.Notification = class extends EventTarget {
        static permission = "granted";
        constructor(title) {
          super();
          window.told.push(title);
        }
      };
    }),
  notifications: () => page.evaluate(() => window.told),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = JSON.parse(line);
  console.log(JSON.stringify((await steps[name](...args)) ?? null));
}
await browser.close();
assert.deepEqual(faults, []);
