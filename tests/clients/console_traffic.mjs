// The Traffic view: searching, what a row says, and staying put while requests arrive.
import { assert, expect, inspect, scenario } from "./console_support.mjs";

async function sendReads(gate, count, folder) {
  for (let number = 1; number <= count; number++) await gate.send("GET", `/${folder}/${number}`);
}

scenario("one write is found among many requests, and the filters live in the address", async ({ page, gate, site, open }) => {
  await gate.send("POST", "/articles/7/save", { form: "title=Spring+100%25+prices" });
  await gate.send("POST", "/graphql", { json: { query: "query ListPosts { posts { id } }" } });
  await sendReads(gate, 210, "page");
  await gate.send("POST", "/odd", { json: { jsonrpc: "2.0", id: 1, method: "shelf.frob" } });
  const rows = page.locator(".entry");
  const search = async (label, text) => {
    await page.getByLabel(label, { exact: true }).fill(text);
    await page.keyboard.press("Enter");
  };
  const clear = async () => {
    await page.getByText("Clear filters").click();
    await expect(rows).toHaveCount(100);
  };

  await expect.poll(async () => (await gate.api("entries?decision=blocked")).entries.length).toBe(1);
  await open("view=traffic");
  for (const first of ["/page/111", "/page/11"]) {
    await page.getByText("Older requests").click();
    await expect(rows.first().locator(".url")).toHaveText(`GET ${site.url(first)}`);
  }
  await expect(rows).toHaveCount(13);
  await expect(page.locator(".paging")).toContainText("to the start");

  await search("Search", "SPRING 100%");
  await expect(rows).toHaveText([/articles\/7\/save/]);
  await page.reload();
  await expect(rows).toHaveText([/articles\/7\/save/]);
  await expect(page.getByLabel("Search", { exact: true })).toHaveValue("SPRING 100%");
  await clear();

  await page.getByLabel("Changes only").check();
  await expect(rows).toHaveText([/odd/, /save/]);
  await page.getByText("More filters").click();
  await page.locator(".search [name=decision]").selectOption("blocked");
  await expect(rows).toHaveText([/shelf\.frob.*odd/]);
  await page.goBack();
  await expect(rows).toHaveText([/odd/, /save/]);
  await expect(page.locator(".search [name=decision]")).toHaveValue("");
  await clear();

  await search("Operation", "posts");
  await expect(rows.locator(".operation-name")).toHaveText([/posts/i]);
  await inspect(page, "traffic-filters");
  await search("Until", "2020-01-01T00:00");
  await expect(page.locator(".none")).toHaveText("No request matches.");
  await open("view=traffic&since=soon");
  await expect(page.locator(".failure")).toContainText("since");
  assert.equal(site.received.length, 212);
});

scenario("a request is one row with its final outcome, which opens to both directions", async ({ page, gate, site, open }) => {
  const rows = page.locator(".entry");
  const dialog = page.locator("dialog");
  await open("view=traffic&decision=pending");
  const payment = await gate.hold("/payments/pay", { form: "amount=40" });
  await expect(rows).toHaveText([/pay.*pending/]);
  await rows.click();
  await expect(dialog).toContainText("Nothing was sent");
  site.answers("/payments/pay", { type: "application/json", body: '{"success":false,"message":"Card declined"}' });
  await gate.decide(payment, "approve");
  await expect(dialog).toContainText(/approved by owner.*OutcomeSent.*Card declined/);
  await expect(rows).toHaveCount(0);
  await page.reload();
  await expect(page.locator(".none")).toHaveText("No request matches.");

  await open("view=traffic");
  site.answers("/save", { type: "application/json", body: '{"success":false,"message":"The <b>title</b> is taken"}' });
  const fields = Array.from({ length: 230 }, (_, at) => `f${at + 1}=v${at + 1}`);
  await gate.send("POST", "/save", { form: fields.join("&") });
  await gate.send("POST", "/save", { form: fields.slice(0, 40).join("&") });
  await expect(rows).toHaveText([/failed 200.*The <b>title<\/b> is taken/, /failed 200/, /pay.*failed 200/]);
  await inspect(page, "traffic");

  await rows.first().click();
  await expect(dialog).toContainText(/What came back.*200.*is taken.*What was sent.*v16/);
  await inspect(page, "traffic-request");
  await expect(dialog.getByText("v40")).toBeHidden();
  await dialog.getByText("24 more fields").click();
  await expect(dialog.getByText("v40")).toBeVisible();
  await page.keyboard.press("Escape");
  await rows.nth(1).click();
  await expect(dialog).toContainText("30 more fields, which the ledger does not keep");
  assert.deepEqual(site.requests(), ["POST /payments/pay", "POST /save", "POST /save"]);
});

scenario("the list keeps its place and focus while requests arrive and change", async ({ page, gate, site, open }) => {
  await sendReads(gate, 20, "old");
  const held = await gate.hold("/publish");
  await sendReads(gate, 30, "later");
  await open("view=traffic");
  await expect(page.locator(".entry")).toHaveCount(51);
  const row = page.locator(".entry", { hasText: "/publish" });
  await row.focus();
  const place = await row.boundingBox();

  await sendReads(gate, 3, "new");
  await gate.decide(held, "deny");
  await expect(row).toContainText("denied");
  await expect(page.locator(".arrived")).toHaveText("Show 3 new requests");
  await expect(row).toBeFocused();
  assert.deepEqual(await row.boundingBox(), place);

  await page.locator(".arrived button").click();
  await expect(page.locator(".entry")).toHaveCount(54);
  assert.equal(site.received.length, 53);
});

scenario("a scan that runs out of time says how far it looked, and goes on", async ({ page, gate, site, open }) => {
  await gate.send("POST", "/save", { form: "title=needle" });
  let write, goOn;
  await expect.poll(async () => (write = (await gate.api("entries")).entries[0])).toBeTruthy();
  const seen = new Promise((resolve) => (goOn = resolve));
  // The answers of a ledger too long for one scan, with a failure among them.
  const short = (left) => ({ json: { entries: [], next: write.id + left, searched_to: write.ts, settled: write.id + 100 } });
  const answers = [short(40), short(30), { status: 500, json: { detail: "The store is busy." } }, short(20), short(10)];
  const asked = [];
  await page.route("**/api/entries?*", (route) => {
    if (answers.length === 0) return seen.then(() => route.continue());
    const before = new URL(route.request().url()).searchParams.get("before");
    asked.push(before && before - write.id);
    return route.fulfill(answers.shift());
  });
  await open("view=traffic&text=needle");
  await page.getByRole("button", { name: "Try again" }).click();
  await expect.poll(() => asked).toEqual(["", 40, 30, 30, 20]);
  await expect(page.locator(".paging")).toContainText("Searched back to");
  await expect(page.locator(".none")).toHaveText("Nothing so far.");
  goOn();
  await expect(page.locator(".entry")).toHaveCount(1);
  await expect(page.locator(".paging")).toContainText("to the start");
  assert.deepEqual(site.requests(), ["POST /save"]);
});
