// The Blocked and Rules views: teaching, and what the rules in force do.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { assert, expect, inspect, scenario } from "./console_support.mjs";

const DEFAULTS = 'include = ["builtin:default"]\n';
const rule = (id, tier, path) => `[[rule]]\nid = "${id}"\ntier = "${tier}"\nmethods = ["POST"]\npaths = ["${path}"]\n`;

const press = (place, name) => place.getByRole("button", { name, exact: true }).click();
const blockedRows = (page) => page.locator(".blocked .row");
const blockedRow = (page, text) => blockedRows(page).filter({ has: page.locator("code", { hasText: text }) });
const statusOf = async (gate, path, options) => (await gate.send("POST", path, options)).status;

// The default rules would hold `wipe`, so it would never be a row.
const NO_DEFAULTS = rule("other", "read", "/other");

scenario("teaching covers the row's own action, and names any other row first", { rules: NO_DEFAULTS }, async ({ page, gate, site, open }) => {
  const paths = ["/api?action=list", "/api?action=frob", "/api?action=wipe", "/things/17/frob", "/things/all/frob", "/zork"];
  for (const path of paths) assert.equal(await statusOf(gate, path), 403, path);
  for (const form of ["op=peek", "op=frob"]) assert.equal(await statusOf(gate, "/rpc", { form }), 403);
  await open("view=blocked");
  await expect(blockedRows(page)).toHaveCount(8);
  await inspect(page, "blocked");

  for (const action of ["action=list", "op=peek"]) {
    await press(blockedRow(page, action), "Read");
    await expect(blockedRow(page, action)).toContainText("Saved as read");
  }
  for (const path of paths.slice(0, 3)) await statusOf(gate, path);
  await statusOf(gate, "/api?action=list&action=wipe");
  for (const form of ["op=peek", "op=frob"]) await statusOf(gate, "/rpc", { form });
  assert.deepEqual(site.received.map(({ url, body }) => url + body), ["/api?action=list", "/rpcop=peek"]);

  const dialog = page.getByRole("dialog");
  await press(blockedRow(page, "/things/*/frob"), "Write");
  await expect(dialog).toContainText("/things/all/frob");
  await inspect(page, "blocked-covers");
  await press(dialog, "Close");
  assert.equal(await statusOf(gate, "/things/all/frob"), 403);
  await press(blockedRow(page, "/things/*/frob"), "Write");
  await press(dialog, "Teach as write");
  await expect(blockedRow(page, "/things/all/frob")).toHaveCount(0);

  gate.file("rules.toml", NO_DEFAULTS + rule("zork", "write", "/zork"));
  await expect(blockedRow(page, "/zork")).toHaveCount(0);
  for (const path of ["/things/all/frob", "/zork"]) await statusOf(gate, path);
  assert.deepEqual(site.requests().slice(2), ["POST /things/all/frob", "POST /zork"]);
});

scenario("a tier from another console is shown, and never loosened in silence", async ({ page, gate, site, open }) => {
  await statusOf(gate, "/frob");
  await expect.poll(() => gate.api("blocked")).toHaveLength(1);
  const lesson = { host: new URL(site.url("/")).host, method: "POST", path: "/frob" };
  const tierNow = async () => (await gate.api("taught"))[0].tier;

  // This page goes on seeing no taught rule.
  const hideTaught = (route) => (route.request().method() === "GET" ? route.fulfill({ json: [] }) : route.continue());
  const blocked = await gate.api("blocked");
  await page.route("**/api/taught", hideTaught);
  await page.route("**/api/blocked?*", (route) => route.fulfill({ json: blocked }));
  await open("view=blocked");
  await gate.api("taught", { ...lesson, tier: "irreversible" });
  await press(blockedRow(page, "/frob"), "Read");
  await expect(page.locator("#toast")).toContainText("taught this as irreversible meanwhile");
  assert.equal(await tierNow(), "irreversible");

  await page.unrouteAll({ behavior: "wait" });
  await expect(blockedRow(page, "/frob")).toContainText("Saved as irreversible");
  const taught = page.locator(".taught .row");
  await expect(taught.getByRole("button", { pressed: true })).toHaveText("Irreversible");
  await inspect(page, "taught");
  const dialog = page.getByRole("dialog");
  for (const name of ["Remove", "Read"]) {
    await press(taught, name);
    await expect(dialog).toContainText("It is taught as irreversible");
    await page.keyboard.press("Enter");
    await expect(dialog).toHaveCount(0);
  }
  const held = await gate.hold("/frob", {});
  await gate.decide(held, "deny");
  await held.answer;
  assert.deepEqual(site.requests(), []);

  await press(taught, "Write");
  await press(dialog, "Teach as write");
  await expect.poll(tierNow).toBe("write");
  await statusOf(gate, "/frob");
  await press(taught, "Remove");
  await expect(taught).toHaveCount(0);
  assert.equal(await statusOf(gate, "/frob"), 403);
  assert.deepEqual(site.requests(), ["POST /frob"]);
});

scenario("Blocked says that it failed to load, and how many rows it has left out", async ({ page, gate, site, open }) => {
  const word = (number) => [...String(number)].map((digit) => "bcdfghjkmq"[digit]).join("");
  await Promise.all(Array.from({ length: 203 }, (_, number) => statusOf(gate, `/zz${word(number)}`)));
  await expect.poll(() => gate.api("blocked?by_action=true")).toHaveLength(203);
  // The view also loads by itself, so it must go on failing until the button is pressed.
  await page.addInitScript(() => addEventListener("click", () => (window.hasClicked = true), { capture: true }));
  const failure = { status: 500, json: { detail: "The store is down." } };
  await page.route("**/api/blocked?*", async (route) => ((await page.evaluate("window.hasClicked")) ? route.continue() : route.fulfill(failure)));
  await open("view=blocked");
  await expect(page.locator(".failure")).toContainText("The store is down.");
  await expect(page.getByText("nothing to teach")).toHaveCount(0);
  await press(page, "Try again");
  await expect(blockedRows(page)).toHaveCount(200);
  await page.unrouteAll({ behavior: "wait" });
  await press(page, "3 more: show the rest");
  await expect(blockedRows(page)).toHaveCount(203);
  await statusOf(gate, "/cannot//be/taught");
  await page.getByRole("link", { name: "See every blocked request" }).click();
  await expect(page.locator(".entry").first()).toContainText("/cannot//be/taught");
  assert.deepEqual(site.requests(), []);
});

const OWN_RULES = DEFAULTS + rule("save-note", "write", "/notes") + rule("mail", "irreversible", "/frob/*");

scenario("each rule shows its source and its count, and a pasted request is only explained", { rules: OWN_RULES }, async ({ page, gate, site, open }) => {
  await gate.api("taught", { host: "cms.example", method: "POST", path: "/peek", tier: "read" });
  for (const path of ["/notes", "/notes", "/zork"]) await statusOf(gate, path);
  await open("view=rules");
  const rows = page.locator(".row");
  await expect(rows.first()).toContainText(/save-note.*rules\.toml:2.*2 times/);
  await expect(rows.filter({ hasText: "cms.example/peek" })).toContainText(/Taught.*taught\.toml.*Not fired/);
  await expect(page.getByRole("button", { name: /\d+ more/ })).toBeVisible();
  await page.getByRole("searchbox").fill("rules.toml");
  await expect(rows).toHaveCount(2);

  const explain = async (text, expected) => {
    await page.getByLabel("Explain a request").fill(text);
    await press(page, "Explain");
    await expect(page.locator(".explain")).toContainText(expected);
  };
  const file = gate.file("body.txt", "from-the-file");
  await explain(site.url("/pasted-marker"), "It would pass.");
  await explain("POST /peek HTTP/1.1\nHost: cms.example\n\na=1", /not among those given with --only-host.*taught-/);
  await explain(`POST ${site.url("/zork")}`, "No rule matches this request");
  await explain(`curl ${site.url("/notes")} -d @${file}`, "the body is in a file");
  await explain("what is this?", "That is not a request");
  await explain(`curl '${site.url("/frob/<b>pasted-marker")}' -F upload=@${file}`, /held until.*mail.*<b>pasted-marker/);
  await inspect(page, "rules");

  assert.deepEqual(site.requests(), ["POST /notes", "POST /notes"]);
  assert.doesNotMatch(page.url() + (await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))), /pasted-marker/);
  await gate.stop();
  for (const stored of readdirSync(gate.state, { recursive: true, withFileTypes: true }).filter((one) => one.isFile())) {
    assert.ok(!readFileSync(join(stored.parentPath, stored.name)).includes("pasted-marker"), stored.name);
  }
});
