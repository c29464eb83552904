// Prints the median time, in milliseconds, that Chromium takes to load a page in a new context.
import { createRequire } from "node:module";

const { chromium } = createRequire(new URL("../tests/clients/", import.meta.url))("playwright-core");
const [executablePath, url, proxy] = process.argv.slice(2);
const LOADS = 9;

const browser = await chromium.launch({
  executablePath,
  chromiumSandbox: process.getuid() !== 0,
  args: ["--ignore-certificate-errors", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"],
});
const times = [];
for (let load = 0; load < LOADS; load++) {
  // For the context alone, so that the browser's own calls never reach a proxy that would dial them.
  const context = await browser.newContext(proxy ? { proxy: { server: proxy } } : {});
  const page = await context.newPage();
  await page.goto(url);
  const [time, sheets] = await page.evaluate(
    "[performance.getEntriesByType('navigation')[0].loadEventStart, [...document.styleSheets].filter((sheet) => sheet.cssRules.length).length]",
  );
  if (sheets !== 100) throw new Error(`only ${sheets} resources loaded`);
  times.push(time);
  await context.close();
}
await browser.close();
console.log(times.sort((a, b) => a - b)[LOADS >> 1]);
