// Makes docs/images/card.png: cargo build && node tests/clients/console_picture.mjs
// The request is held and never approved, so its host is never dialled.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { ProxyAgent, request } from "undici";
import { launch } from "./console_browser.mjs";

const RULES = `
[[rule]]
id = "publish-article"
tier = "irreversible"
methods = ["POST"]
paths = ["/admin/articles/*/publish"]
category = "submit"
summary = "Publish “{fields.title}”"
impact = "It goes live at once and is emailed to every subscriber."
`;
const HOST = "cms.example.com";
const MARGIN = 16;

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "writegate-picture-"));
writeFileSync(join(folder, "newsroom.toml"), RULES);
const flags = `--state state serve --rules newsroom.toml --only-host ${HOST} --listen 127.0.0.1:0 --admin 127.0.0.1:0`;
const gate = spawn(inRepository("target/debug/writegate"), flags.split(" "), { cwd: folder });
const browser = await launch();
try {
  const banner = {};
  for await (const line of createInterface({ input: gate.stderr })) {
    const [name, value] = line.trim().split(/ +/);
    banner[name] = value;
    if (name === "state") break;
  }
  const state = (name) => readFileSync(join(folder, "state", name), "utf8").trim();
  request(`https://${HOST}/admin/articles/123/publish`, {
    method: "POST",
    dispatcher: new ProxyAgent({ uri: banner.proxy, requestTls: { ca: state("ca.pem") } }),
    headers: { "content-type": "application/json", referer: `https://${HOST}/admin/articles/123/edit` },
    body: JSON.stringify({ title: "New prices from 1 March", visibility: "public", notify_subscribers: true, csrf_token: "sample" }),
  }).catch(() => {});

  const page = await browser.newPage({ viewport: { width: 900, height: 800 }, deviceScaleFactor: 2 });
  await page.goto(`${new URL(banner.console).origin}/#token=${state("approver.token")}`);
  await page.waitForSelector(".approve[aria-disabled=false]");
  await page.waitForSelector("time:text-is('4 s')");
  const { x, y, width, height } = await page.locator(".card").boundingBox();
  const clip = { x: x - MARGIN, y: y - MARGIN, width: width + 2 * MARGIN, height: height + 2 * MARGIN };
  await page.screenshot({ path: inRepository("docs/images/card.png"), clip });
} finally {
  await browser.close();
  gate.kill();
  await once(gate, "exit");
  rmSync(folder, { recursive: true });
}
