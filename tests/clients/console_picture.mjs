// Makes docs/images/card.png from the demo's first card:
//   cargo build && node tests/clients/console_picture.mjs target/debug/writegate
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { launch } from "./console_browser.mjs";

const PICTURE = fileURLToPath(new URL("../../docs/images/card.png", import.meta.url));

async function signInLink(output) {
  for await (const line of createInterface({ input: output })) {
    if (line.includes("#token=")) return line.trim();
  }
  throw new Error("The demo printed no link to the console.");
}

const state = mkdtempSync(join(tmpdir(), "writegate-picture-"));
const demo = spawn(process.argv[2], ["--state", state, "demo", "--no-browser"]);
const exited = once(demo, "exit");
const link = await signInLink(demo.stdout);
const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 1120, height: 790 }, deviceScaleFactor: 2 });
  await page.goto(link);
  await page.waitForSelector(".approve");
  await page.evaluate(() => (document.documentElement.style.scrollbarGutter = "auto"));
  await page.screenshot({ path: PICTURE, animations: "disabled" });
} finally {
  await browser.close();
  demo.kill();
  await exited;
  rmSync(state, { recursive: true });
}
