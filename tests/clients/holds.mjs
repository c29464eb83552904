// A Chromium on a lead: each line in is `[step, ...arguments]`, and each line out its result as JSON.
import { execSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";
import { inspect } from "./console_browser.mjs";
import { onceAttached } from "./history.mjs";

const [server, spki] = process.argv.slice(2);
const find = "command -v chromium || command -v chromium-browser || command -v google-chrome";
const browser = await chromium.launch({
  executablePath: process.env.WRITEGATE_BROWSER ?? execSync(find, { encoding: "utf8" }).trim(),
  chromiumSandbox: process.getuid() !== 0,
  proxy: { server },
  args: [`--ignore-certificate-errors-spki-list=${spki}`],
});
const pages = [];
let page, download;

async function visit(context, url) {
  page = await context.newPage();
  pages.push(page);
  download = new Promise((resolve) => page.once("download", resolve));
  await page.goto(url);
}

async function seen(frame, text) {
  // The site echoes a request's line, which the gate's own pages show too.
  const hasNotText = /^[A-Z]+ \//.test(text) ? "wrote this page" : undefined;
  await frame.locator("body", { hasText: text, hasNotText }).waitFor();
  return frame.locator("body").innerText();
}

const steps = {
  async open(url, { username, password, ...options }) {
    await visit(await browser.newContext({ proxy: { server, username, password }, ...options }), url);
  },
  tab: (url) => visit(page.context(), url),
  turnTo(index) {
    page = pages[index];
  },
  click: (selector) => page.click(selector),
  goto: async (url) => void (await page.goto(url)),
  fill: (selector, text) => page.fill(selector, text),
  select: (selector, value) => page.selectOption(selector, value),
  dblclick: (selector) => page.dblclick(selector),
  reload: () => onceAttached(() => page.reload()),
  back: () => onceAttached(() => page.goBack()),
  forward: () => onceAttached(() => page.goForward()),
  inspect: (name) => inspect(page, name),
  close: () => page.close(),
  run: (source) => page.evaluate(source),
  sees: (text) => seen(page, text),
  frameSees: (name, text) => seen(page.frameLocator(`[name=${name}]`), text),
  url: () => page.url(),
  async downloaded() {
    const file = await download;
    return [file.suggestedFilename(), await readFile(await file.path(), "utf8")];
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [step, ...rest] = JSON.parse(line);
  console.log(JSON.stringify((await steps[step](...rest)) ?? null));
}
await browser.close();
