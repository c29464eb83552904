// Works the demo site in Chromium: reads a step's name from each line and prints what the page shows.
import { execSync } from "node:child_process";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";
import { onceAttached } from "./history.mjs";

const [proxy, spki, site] = process.argv.slice(2);
const find = "command -v chromium || command -v chromium-browser || command -v google-chrome";
const browser = await chromium.launch({
  executablePath: process.env.WRITEGATE_BROWSER ?? execSync(find, { encoding: "utf8" }).trim(),
  chromiumSandbox: process.getuid() !== 0,
  // A person's browser has this cache.
  ignoreDefaultArgs: ["--disable-back-forward-cache"],
  args: [
    `--proxy-server=${proxy}`,
    "--proxy-bypass-list=<-loopback>",
    `--ignore-certificate-errors-spki-list=${spki}`,
  ],
});
const page = await browser.newPage();
const press = (action) => page.click(`button[data-action=${action}]`);
const notice = (state) => page.innerText(`#notice[data-state=${state}]`);

const steps = {
  async list() {
    await page.goto(`${site}/admin/articles`);
    return (await page.locator("table.article-list a").allInnerTexts()).join(" | ");
  },
  async save() {
    await page.click("tr[data-id='123'] a");
    await page.waitForURL("**/123");
    await page.fill("[name=title]", "Prices 价格");
    await press("save-draft");
    return notice("done");
  },
  async publish() {
    await press("publish");
    const [answer] = await Promise.all([page.waitForResponse("**/publish"), press("confirm-publish")]);
    return answer.status();
  },
  async published() {
    await page.waitForSelector(".hint .status.published");
    await page.waitForLoadState();
    return new URL(page.url()).pathname;
  },
  async delete() {
    await press("delete");
    return notice("waiting");
  },
  refused: () => notice("refused"),
  async backToList() {
    while (!page.url().endsWith("/admin/articles")) await onceAttached(() => page.goBack({ waitUntil: "commit" }));
    return page.innerText("tr[data-id='123'] .status.published");
  },
  async deleteAll() {
    await press("delete-all");
    return page.innerText("main:has(.from) h1");
  },
};

for await (const name of createInterface({ input: process.stdin })) {
  console.log(String(await steps[name]()));
}
await browser.close();
