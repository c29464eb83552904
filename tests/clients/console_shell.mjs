// What all the console's views share: signing in, the live connection, and the browsers and setups that it runs in.
import { execFileSync, execSync } from "node:child_process";
import { join } from "node:path";
import puppeteer from "puppeteer-core";
import { assert, expect, inspect, scenario } from "./console_support.mjs";

scenario("only a good token signs in, and a wrong one is always reported", async ({ page, gate }) => {
  await page.goto(`${gate.console}/#token=wrong`);
  await expect(page.locator("#sign-in-error")).toContainText("not accepted");
  assert.equal(page.url(), `${gate.console}/`);
  await inspect(page, "sign-in");
  await page.keyboard.type(`${gate.token}\n`);
  await expect(page.locator("#me")).toHaveText("owner");

  const fresh = await page.context().newPage();
  await fresh.goto(`${gate.console}/#token=wrong`);
  await expect(fresh.locator("#toast")).toContainText("not accepted");
  await gate.hold("/publish");
  await expect(page.locator(".card")).toBeVisible();
  await fresh.locator("#sign-out").click();
  await expect(page.locator("#sign-in")).toBeVisible();
  await expect(page.locator(".card")).toHaveCount(0);
});

scenario("a hold's link is remembered across signing in by the printed link", async ({ page, gate, site }) => {
  await gate.hold("/1/publish");
  const wanted = await gate.hold("/2/publish");
  for (const tab of [page, await page.context().newPage()]) {
    await page.goto(`${gate.console}/#hold=${wanted.id}`);
    await page.reload();
    await expect(page.locator("#sign-in")).toBeVisible();
    await tab.goto(`${gate.console}/#token=${gate.token}`);
    await expect(tab.locator(`[data-hold="${wanted.id}"]`)).toBeVisible();
    await tab.locator("#sign-out").click();
    await expect(page.locator("#sign-in")).toBeVisible();
  }
  assert.deepEqual(site.requests(), []);
});

scenario("a lost gate is noticed, and the queue is live again once it is back", async ({ page, gate, site, open }) => {
  await open();
  await expect(page.locator("#status")).toContainText("no traffic");
  await gate.stop();
  await expect(page.locator("#status")).toContainText("Reconnecting");
  await gate.start();
  const hold = await gate.hold("/publish");
  await page.locator(".approve").click();
  await hold.answer;
  assert.deepEqual(site.requests(), ["POST /publish"]);
});

scenario("a gate that goes quiet is reported in every view, until its next request", async ({ page, gate, site, open }) => {
  await page.clock.install();
  await open("view=gates");
  await expect(page.locator(".row")).toContainText("no traffic yet");
  await gate.send("GET", "/");
  await expect(page.locator(".row")).toContainText("in use");
  for (let step = 0; step < 6; step++) await page.clock.fastForward("00:30");
  await expect(page.locator(".row")).toContainText("gone quiet");
  await inspect(page, "gates");
  for (const tab of await page.locator("nav a").all()) {
    await tab.click();
    await expect(page.locator("#status")).toContainText("1 gate has gone quiet");
  }
  await page.clock.setSystemTime(Date.now());
  await gate.send("GET", "/again");
  await expect(page.locator("#status")).not.toContainText("quiet");
  assert.deepEqual(site.requests(), ["GET /", "GET /again"]);
});

// Such a page is no secure context, so it lacks some of the browser's APIs.
scenario("seven tabs all work, on plain HTTP under a host name", async ({ page, gate, site }) => {
  const url = gate.console.replace("127.0.0.1", "console.test");
  await gate.restartWith("--console-url", url);
  const tabs = [page];
  while (tabs.length < 7) tabs.push(await page.context().newPage());
  for (const tab of tabs) {
    await tab.goto(`${url}/#token=${gate.token}`);
    await expect(tab.locator("h1:visible")).toHaveText("Nothing is waiting");
  }
  const first = await gate.hold("/1/publish");
  for (const tab of tabs) await expect(tab).toHaveTitle("(1) writegate");
  await tabs[2].locator(".approve").click();
  await first.answer;
  for (const tab of tabs) await expect(tab.locator(".outcome")).toContainText("answered 200");

  // One of these reads the stream for all.
  for (const tab of tabs.splice(2)) await tab.goto("about:blank");
  await gate.hold("/2/publish");
  for (const tab of tabs) await expect(tab).toHaveTitle("(1) writegate");
  assert.deepEqual(site.requests(), ["POST /1/publish"]);
});

scenario("the console works over TLS", { profile: { ignoreHTTPSErrors: true } }, async ({ page, gate, site, open }) => {
  const cert = join(gate.folder, "cert.pem");
  const key = join(gate.folder, "key.pem");
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=console".split(" ");
  execFileSync("openssl", [...request, "-out", cert, "-keyout", key], { stdio: "pipe" });
  await gate.restartWith("--admin-cert", cert, "--admin-key", key);
  await open();
  assert.match(page.url(), /^https:/);
  const answer = gate.send("POST", "/publish", { form: "a=1" });
  await page.locator(".approve").click();
  await answer;
  assert.deepEqual(site.requests(), ["POST /publish"]);
});

/** Uses each view once. It takes a tab of Playwright or of Puppeteer. */
async function useEveryView(tab, gate) {
  const shows = (words) => expect.poll(() => tab.evaluate(() => document.body.innerText)).toMatch(words);
  const visit = async (place, words) => {
    await tab.evaluate((hash) => (location.hash = hash), place);
    await shows(words);
    if (process.env.CONSOLE_SHOTS) await tab.screenshot({ path: join(process.env.CONSOLE_SHOTS, `tour-${place.replace(/\W/g, "-")}.png`) });
  };
  const press = (selector) => tab.locator(selector).click();
  await gate.send("POST", "/frob?action=peek");
  await visit("view=blocked", /frob\?action=peek/);
  await press(".teach button:nth-child(2)");
  await shows(/Saved as write/);
  assert.equal((await gate.send("POST", "/frob?action=peek", { form: "title=Needle" })).status, 200);
  await visit("view=traffic&changes=true&text=needle", /action=peek\s+default\s+write\s+passed\s+200\s+Searched to the start/);
  await visit("view=rules&find=taught", /frob\?action=peek\s+1 time/);
  await visit("task=default", /action=peek/);
  await visit("view=gates", /in use/);
  await visit("view=tasks", /Pause all/);
  await press(".heading button");
  await shows(/paused with all/);
  assert.equal((await gate.send("POST", "/frob?action=peek")).status, 423);
}

// The tests run this on PostgreSQL too.
scenario("every view can be used", async ({ page, gate, site, open }) => {
  await open();
  await useEveryView(page, gate);
  assert.deepEqual(site.requests(), ["POST /frob?action=peek"]);
});

/** Runs in the page. A headless browser has no desktop to show them on. */
function recordNotifications() {
  window.notifications = [];
  window.Notification = class extends Notification {
    constructor(...args) {
      super(...args);
      window.notifications.push(this);
    }
  };
}

// Playwright keeps every tab of Chromium in the foreground, so it takes Firefox to hide one.
scenario("in Firefox, a hidden tab notifies once, that leads to the card, and every view works", async ({ gate, site }) => {
  const firefox = await puppeteer.launch({
    browser: "firefox",
    executablePath: execSync("command -v firefox-esr || command -v firefox", { encoding: "utf8" }).trim(),
    // Whatever Firefox fetches for itself ends at the gate, which keeps to loopback.
    extraPrefsFirefox: {
      "permissions.default.desktop-notification": 1,
      "network.proxy.type": 1,
      "network.proxy.ssl": "127.0.0.1",
      "network.proxy.ssl_port": Number(new URL(gate.proxy).port),
      "network.proxy.http": "127.0.0.1",
      "network.proxy.http_port": Number(new URL(gate.proxy).port),
    },
  });
  try {
    const tabs = [await firefox.newPage(), await firefox.newPage()];
    for (const tab of tabs) {
      await tab.bringToFront();
      await tab.goto(`${gate.console}/#token=${gate.token}`);
      await expect.poll(() => tab.evaluate(() => document.body.innerText)).toContain("Nothing is waiting");
      await tab.evaluate(recordNotifications);
    }
    await (await firefox.newPage()).bringToFront();
    const inEach = (read) => Promise.all(tabs.map((tab) => tab.evaluate(read)));
    await expect.poll(() => inEach(() => document.hidden)).toEqual([true, true]);

    const first = await gate.hold("/1/publish");
    const second = await gate.hold("/2/publish");
    await expect.poll(() => inEach(() => document.title)).toEqual(["(2) writegate", "(2) writegate"]);
    const titles = await inEach(() => window.notifications.map(({ title }) => title));
    assert.deepEqual(titles.flat().map((title) => /\/\d\/publish/.exec(title)?.[0]), ["/1/publish", "/2/publish"]);

    const tab = tabs[titles.findIndex((some) => some.length > 0)];
    await tab.bringToFront();
    await tab.evaluate(() => window.notifications[1].dispatchEvent(new Event("click")));
    await tab.keyboard.down("Control");
    await tab.keyboard.press("Enter");
    await tab.keyboard.up("Control");
    await second.answer;
    await gate.decide(first, "deny");
    await useEveryView(tab, gate);
    assert.deepEqual(site.requests(), ["POST /2/publish", "POST /frob?action=peek"]);
  } finally {
    await firefox.close();
  }
});

scenario("a form from a browser behind the gate is approved in the console", async ({ page, gate, site, open }) => {
  site.answers("/edit", { type: "text/html", body: "<form method=post action=/publish><button name=title value=Prices>Go</button>" });
  site.answers("/publish", { type: "text/html", body: "<p id=done>Live" });
  const agent = await page.context().browser().newPage({ proxy: { server: gate.proxy, bypass: "<-loopback>" } });
  await agent.goto(site.url("/edit"));
  await agent.click("button", { noWaitAfter: true });
  await open();
  await expect(page.locator(".card")).toContainText(/Prices.*\/edit/);
  const posts = () => site.received.filter(({ method }) => method === "POST").map(({ body }) => body);
  assert.deepEqual(posts(), []);
  await page.locator(".approve").click();
  await expect(agent.locator("#done")).toHaveText("Live");
  await agent.close();
  assert.deepEqual(posts(), ["title=Prices"]);
});
