// Scenarios for the console. Those in one file share a Chromium, and each has a gate, a site and a
// browser profile of its own. A script error or a breach of the content security policy fails it.
//
//   node --test-name-pattern=WORDS tests/clients/console_queue.mjs
//
// WRITEGATE      the binary (default: target/debug/writegate)
// CONSOLE_FILES  if set, the page's files are read from this checkout, so a change needs no build
// CONSOLE_SHOTS  a folder where `inspect` saves its screenshots
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect as baseExpect } from "@playwright/test";
import { DESK, launch } from "./console_browser.mjs";

export { inspect, PHONE } from "./console_browser.mjs";
export { assert };

/** Long enough for a busy machine: only a failing scenario waits it out. */
const DEADLINE_MS = Number(process.env.CONSOLE_DEADLINE_MS ?? 30_000);
export const expect = baseExpect.configure({ timeout: DEADLINE_MS });

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const BINARY = process.env.WRITEGATE ?? inRepository("target/debug/writegate");

/** An origin that records what it receives, and answers 200 unless told otherwise. */
class Site {
  received = [];
  #answers = new Map();
  #server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    this.received.push({ method, url, headers, body: await text(incoming) });
    const answer = await this.#answers.get(url.split("?")[0]);
    response.writeHead(answer?.status ?? 200, { "content-type": answer?.type ?? "text/plain", ...answer?.headers });
    if (answer?.body instanceof Promise) response.flushHeaders();
    response.end((await answer?.body) ?? "ok");
  });

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
  }

  url = (path) => `http://127.0.0.1:${this.#server.address().port}${path}`;
  /** `answer` is `{status, type, headers, body}`, or a promise of that. `body` may be a promise too. */
  answers = (path, answer) => this.#answers.set(path, answer);
  requests = () => this.received.map(({ method, url }) => `${method} ${url}`);
  stop = () => this.#server.close().closeAllConnections();
}

/** `writegate serve` on free ports, with a client behind it. */
class Gate {
  folder = mkdtempSync(join(tmpdir(), "writegate-console-"));
  state = join(this.folder, "state");
  #process;

  constructor(site, { args = [], rules }) {
    this.site = site;
    this.args = rules ? [...args, "--rules", this.file("rules.toml", rules)] : args;
  }

  file(name, content) {
    writeFileSync(join(this.folder, name), content);
    return join(this.folder, name);
  }

  /** After `stop`, the console comes back at the same address. */
  async start() {
    const admin = this.console ? new URL(this.console).host : "127.0.0.1:0";
    const flags = ["--listen", "127.0.0.1:0", "--admin", admin, "--only-host", "127.0.0.1", ...this.args];
    this.#process = spawn(BINARY, ["--state", this.state, "serve", ...flags], { stdio: ["ignore", "ignore", "pipe"] });
    const said = [];
    for await (const line of createInterface({ input: this.#process.stderr })) {
      said.push(line);
      const [label, url] = line.trim().split(/\s+/);
      if (label === "proxy") this.proxy = url;
      if (label !== "console") continue;
      const printed = new URL(url);
      this.console = `${printed.protocol}//${this.console ? admin : printed.host}`;
      this.token = readFileSync(join(this.state, "approver.token"), "utf8").trim();
      return this.#process.stderr.removeAllListeners("data").resume();
    }
    throw new Error(`The gate did not start:\n${said.join("\n")}`);
  }

  async restartWith(...args) {
    await this.stop();
    this.args = [...this.args, ...args];
    await this.start();
  }

  async stop(signal = "SIGTERM") {
    if (this.#process?.kill(signal)) await once(this.#process, "exit");
  }

  /** Runs `writegate ARGS` on this gate's state folder, and gives its output. */
  async cli(...args) {
    return (await promisify(execFile)(BINARY, ["--state", this.state, ...args])).stdout;
  }

  /** Calls the API as the owner: a GET, or a POST if there is a body. */
  async api(path, body) {
    const headers = { authorization: `Bearer ${this.token}`, "content-type": "application/json" };
    const response = await fetch(`${this.console}/api/${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
    assert.ok(response.ok, `${path}: ${response.status} ${await response.clone().text()}`);
    return response.json();
  }

  /** Sends a request through the proxy, to a path on the site or to a URL. Gives `{status, text, headers}`. */
  async send(method, target, { form, json, body = form ?? JSON.stringify(json), task, headers } = {}) {
    const url = new URL(target, this.site.url("/"));
    const all = { host: url.host };
    if (form) all["content-type"] = "application/x-www-form-urlencoded";
    if (json) all["content-type"] = "application/json";
    if (task) all["proxy-authorization"] = `Basic ${btoa(`${task}:x`)}`;
    const outgoing = request(this.proxy, { method, path: url.href, headers: { ...all, ...headers }, agent: false });
    const [response] = await once(outgoing.end(body), "response");
    return { status: response.statusCode, headers: response.headers, text: await text(response) };
  }

  /** Sends a POST that is held. Gives the hold, with `answer`, a promise of what its client gets. */
  async hold(path, { method = "POST", ...options } = { form: "a=1" }) {
    const earlier = new Set((await this.api("holds")).map((hold) => hold.id));
    const answer = this.send(method, path, options);
    // A scenario may end while the request is still held.
    answer.catch(() => {});
    let hold;
    await expect.poll(async () => (hold = (await this.api("holds")).find(({ id }) => !earlier.has(id)))).toBeTruthy();
    return { ...hold, answer };
  }

  /** Decides as a colleague would. `choice` is `approve`, `deny` or `cancel-task`. */
  decide = (hold, choice, more) => this.api(`holds/${hold.id}/${choice}`, { digest: hold.digest, ...more });
}

async function serveFromCheckout(route) {
  const name = new URL(route.request().url()).pathname.split("/").pop() || "index.html";
  await route.fulfill({ path: inRepository(`src/console/page/${name}`) });
}

let browser;
after(async () => (await browser)?.close());

/**
 * `options` may be left out. It has the gate's `args` and `rules` (as TOML), and Playwright's `profile` options.
 * `run` gets `{page, gate, site, open}`. `open("view=traffic")` signs in and goes there, in `page` or in a tab that it is given.
 */
export function scenario(name, options, run) {
  if (!run) return scenario(name, {}, options);
  test(name, { timeout: 6 * DEADLINE_MS }, async (t) => {
    browser ??= launch(["--host-resolver-rules=MAP console.test 127.0.0.1"]);
    const site = new Site();
    const gate = new Gate(site, options);
    const profile = await (await browser).newContext({ viewport: DESK, ...options.profile });
    t.after(async () => {
      await profile.close();
      await gate.stop("SIGKILL");
      site.stop();
      rmSync(gate.folder, { recursive: true });
    });
    await Promise.all([site.start(), gate.start()]);

    const faults = [];
    profile.setDefaultTimeout(DEADLINE_MS);
    profile.on("weberror", (error) => faults.push(error.error().stack));
    profile.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
    if (process.env.CONSOLE_FILES) await profile.route((url) => /^\/(assets\/.*)?$/.test(url.pathname), serveFromCheckout);
    const page = await profile.newPage();
    const open = async (place = "", tab = page) => {
      const token = tab.url().startsWith(gate.console) ? "" : `token=${gate.token}&`;
      await tab.goto(`${gate.console}/#${token}${place}`);
      await expect(tab.locator("#console")).toBeVisible();
    };
    try {
      await run({ page, gate, site, open });
    } finally {
      // A script error explains a failure better than the wait that followed it.
      assert.deepEqual(faults, []);
    }
  });
}
