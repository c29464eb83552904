// The queue: which card a decision acts on, and what the person is told.
import { assert, expect, inspect, PHONE, scenario } from "./console_support.mjs";

const cardOf = (page, hold) => page.locator(`.card[data-hold="${hold.id}"]`);
const press = async (page, ...keys) => {
  for (const key of keys) await page.keyboard.press(key);
};

async function holdMany(gate, count) {
  const holds = [];
  for (let at = 1; at <= count; at++) holds.push(await gate.hold(`/articles/${at}/publish`, { form: `title=Article ${at}` }));
  return holds;
}

/** Types into the dialog that is open, and confirms. */
async function answer(page, text) {
  await page.locator("dialog input").fill(text);
  await press(page, "Enter");
  await expect(page.locator("dialog")).toHaveCount(0);
}

scenario("the open card stays, and is the one that is approved, whatever happens around it", async ({ page, gate, site, open }) => {
  const holds = await holdMany(gate, 6);
  await page.clock.install();
  await open();
  await expect(cardOf(page, holds[0])).toBeVisible();
  for (const hold of holds.slice(0, 2)) {
    await press(page, "j", "Control+Enter");
    assert.equal((await hold.answer).status, 200);
    await expect(cardOf(page, hold)).toContainText("The site answered 200");
  }
  await press(page, "j", "j");
  const title = cardOf(page, holds[3]).locator("h2");
  const approve = cardOf(page, holds[3]).locator(".approve");
  const places = async () => [await title.boundingBox(), await approve.boundingBox()];
  const before = await places();

  await gate.decide(holds[2], "deny");
  await gate.hold("/articles/7/publish");
  await expect(page.locator(".done li")).toHaveCount(3);
  await expect(page.locator(".waits li")).toHaveCount(4);
  await inspect(page, "queue");
  await page.clock.runFor(6000);
  await press(page, "c", "PageDown");
  await expect(page.locator(".done li")).toHaveCount(0);
  assert.deepEqual(await places(), before);

  await press(page, "Control+Enter");
  await holds[3].answer;
  assert.deepEqual(site.requests(), [1, 2, 4].map((at) => `POST /articles/${at}/publish`));
});

scenario("a key that cannot approve says why", async ({ page, gate, site, open }) => {
  const refused = async (why) => {
    await press(page, "Control+Enter");
    await expect(page.locator("#toast")).toContainText(why);
  };
  await open();
  await expect(page.locator("h1:visible")).toHaveText("Nothing is waiting");
  await inspect(page, "empty");
  const [first, second] = await holdMany(gate, 2);
  await expect(page.locator(".waits li")).toHaveCount(2);
  await refused("No card is selected");
  await press(page, "j", "a", "y", "Enter", "Space");
  await page.locator(".skip").focus();
  await refused("the focus is on “Skip this step”");
  await press(page, "r");
  await refused("a dialog is open");
  await press(page, "Escape");

  await page.locator(".what").focus();
  await page.setViewportSize({ width: 800, height: 140 });
  await page.evaluate(() => scrollTo(0, 0));
  await refused("title was out of view");
  await page.setViewportSize({ width: 1280, height: 800 });

  await gate.decide(first, "deny");
  await expect(cardOf(page, first)).toContainText("Skipped by owner");
  await refused("This card is decided");
  await press(page, "j", "j");
  await expect(page.locator("#toast")).toContainText("This is the last card");
  await expect(cardOf(page, second)).toBeVisible();
  assert.deepEqual(await gate.api("holds").then((all) => all.map(({ id }) => id)), [second.id]);
  assert.deepEqual(site.requests(), []);
});

scenario("letter keys work on a Russian and on a Dvorak keyboard", async ({ page, gate, site, open }) => {
  const [first, second] = await holdMany(gate, 2);
  await open(`hold=${first.id}`);
  await expect(cardOf(page, first)).toBeVisible();
  const type = (key, code) => page.dispatchEvent(":focus", "keydown", { key, code });
  await type("о", "KeyJ");
  await expect(cardOf(page, second)).toBeVisible();
  await type("k", "KeyV");
  await expect(cardOf(page, first)).toBeVisible();
  await type("ы", "KeyS");
  await answer(page, "Не эта");
  assert.match((await first.answer).text, /Не эта/);
  assert.deepEqual(site.requests(), []);
});

scenario("an approval shows that it is in flight, gives the cause of a failure, and acts once", async ({ page, gate, site, open }) => {
  const [first, second] = await holdMany(gate, 2);
  await open();
  const stalled = new Promise((resolve) => page.route("**/approve", resolve, { times: 1 }));
  await page.locator(".approve").click();
  await expect(page.locator(".approve")).toHaveText("Approving…");
  await press(page, "Control+Enter");
  await expect(page.locator("#toast")).toContainText("on its way already");
  await (await stalled).fulfill({ status: 500, json: { detail: "the store is locked" } });
  await expect(page.locator(".notices")).toHaveText("Your approval was not confirmed: the store is locked");
  await expect(page.locator(".waits li").first()).toContainText("your approval failed");
  await inspect(page, "failed-approval");

  await page.locator(".approve").dblclick();
  await first.answer;
  await expect(cardOf(page, first).locator("footer")).toHaveText(/^Approved by owner and sent/);
  await expect(page).toHaveTitle("(1) writegate");
  await page.locator(".next").dblclick();
  await expect(cardOf(page, second).locator(".approve")).toBeVisible();
  await expect(page.locator("dialog")).toHaveCount(0);
  assert.deepEqual(site.received.map(({ body }) => body), ["title=Article 1"]);
});

scenario("an approver's words reach the client as typed, or as shown to the approver", async ({ page, gate, site, open }) => {
  const [first, second] = await holdMany(gate, 2);
  await open();
  await page.locator(".skip").click();
  await answer(page, "Wrong API key: don't delete it 文章");
  assert.match((await first.answer).text, /Wrong API key: don't delete it 文章/);

  await press(page, "j", "s");
  await page.locator("dialog input").fill("w".repeat(2001));
  await press(page, "Enter");
  await expect(page.locator("dialog .error")).toContainText("over 2000 characters");
  await page.locator("dialog input").fill("Not with password=hunter2 again");
  await press(page, "Enter");
  await expect(page.locator("dialog .masked")).toHaveText("Not with password=[redacted] again");
  await inspect(page, "masked-reason");
  assert.equal((await gate.api(`holds/${second.id}`)).state, "pending");
  await page.getByRole("button", { name: "Skip with this text" }).click();
  assert.match((await second.answer).text, /Not with password=\[redacted\] again/);

  const again = await gate.hold("/articles/1/publish", { form: "title=Article 1" });
  await open(`hold=${again.id}`);
  await expect(cardOf(page, again)).toContainText(/Denied before by owner\..*don't delete it/);
  assert.deepEqual(site.requests(), []);
});

scenario("a dialog tells when its hold is decided elsewhere, and Cancel task still cancels", async ({ page, gate, site, open }) => {
  const [first, second, third] = await holdMany(gate, 3);
  await open();
  await page.locator(".skip").click();
  await page.keyboard.type("Not ye");
  await gate.decide(first, "approve");
  await expect(page.locator("dialog")).toContainText("Approved by owner and sent");
  await expect(page.locator("dialog")).not.toContainText("Nothing is sent");
  await expect(page.locator("dialog .solid")).toBeDisabled();
  await page.keyboard.type("t");
  await expect(page.locator("dialog input")).toHaveValue("Not yet");

  await press(page, "Escape");
  await page.locator(".next").click();
  await press(page, "x");
  await gate.decide(second, "deny");
  await expect(page.locator("dialog")).toContainText("Skipped by owner");
  await answer(page, "Wrong site");
  for (const stopped of [await third.answer, await gate.send("POST", "/save")]) {
    assert.equal(JSON.parse(stopped.text).decision, "cancelled");
  }
  await expect(page.locator(".done")).toContainText("Task cancelled");
  assert.deepEqual(site.requests(), ["POST /articles/1/publish"]);
});

const TOUCH = { profile: { viewport: PHONE, hasTouch: true } };

scenario("a phone goes from the list to a card and back, and shows a long reason whole", TOUCH, async ({ page, gate, site, open }) => {
  const [first, second] = await holdMany(gate, 2);
  await open();
  await expect(page.locator(".waits li")).toHaveCount(2);
  await inspect(page, "list");
  await page.locator(".waits a").last().tap();
  await expect(cardOf(page, second).locator("h2")).toBeInViewport({ ratio: 1 });
  await expect(page.locator(".approve")).toBeInViewport({ ratio: 1 });
  for (const target of await page.locator("button:visible, nav a, .back").all()) {
    const { width, height } = await target.boundingBox();
    assert.ok(width >= 44 && height >= 44, `${await target.innerText()} is ${width} by ${height}`);
  }
  for (const size of [{ width: 740, height: 360 }, { width: 920, height: 700 }, { width: 320, height: 568 }, PHONE]) {
    await page.setViewportSize(size);
    await page.locator(".card").evaluate((card) => card.scrollIntoView({ block: "end" }));
    for (const part of await page.locator(".card h2, .choices button").all()) await expect(part).toBeInViewport({ ratio: 0.99 });
  }
  await page.locator(".approve").tap();
  await second.answer;
  await page.locator(".back").tap();

  await page.locator(".waits a").tap();
  await expect(cardOf(page, first)).toBeVisible();
  const reason = `${"The prices in this article are last year's. ".repeat(8)}The end.`;
  await gate.decide(first, "deny", { reason });
  await expect(page.locator(".reason")).toContainText(reason);
  await expect(page.locator(".reason")).toBeInViewport({ ratio: 1 });
  await expect(page.locator(".confirmation")).toHaveCount(0);
  await inspect(page, "skipped");
  assert.deepEqual(site.requests(), ["POST /articles/2/publish"]);
});

scenario("a failure that comes late reaches a card that was left, and a row on a busy gate", async ({ page, gate, site, open }) => {
  let finish;
  site.answers("/publish", { type: "application/json", body: new Promise((resolve) => (finish = resolve)) });
  const hold = await gate.hold("/publish");
  await gate.hold("/other/publish");
  await open(`hold=${hold.id}`);
  await page.locator(".approve").click();
  await page.locator(".next").click();
  await expect(page.locator(".done")).toContainText("200");
  await page.getByRole("link", { name: "Traffic" }).click();
  const row = page.locator(".entry", { hasText: "approved" });
  for (let read = 0; read < 60; read++) await gate.send("GET", `/${read}`);
  await expect(page.locator(".entry")).toHaveCount(62);
  await expect(row).toContainText("200");
  finish('{"error":"locked"}');
  await expect(page.locator(".entry .why")).toContainText("locked");
  await page.goBack();
  await expect(page.locator(".done")).toContainText("failed");
});

scenario("after a challenge to sign in, a hold shows the answer to its retry", async ({ page, gate, site, open }) => {
  site.answers("/publish", { status: 401, headers: { "www-authenticate": 'Digest realm="r", nonce="n"' } });
  const hold = await gate.hold("/publish");
  await open();
  await page.locator(".approve").click();
  await hold.answer;
  site.answers("/publish", { status: 201 });
  await gate.send("POST", "/publish", { form: "a=1", headers: { authorization: "Digest right" } });
  await expect(cardOf(page, hold)).toContainText("The site answered 201");
  await open("view=traffic");
  await expect(page.locator(".entry")).toHaveText([/approved 201/]);
});

scenario("an approved write that the site calls failed is not shown as a success", async ({ page, gate, site, open }) => {
  site.answers("/publish", { type: "application/json", body: '{"success":false,"message":"The title is taken"}' });
  const hold = await gate.hold("/publish");
  await open();
  await page.locator(".approve").click();
  await expect(cardOf(page, hold)).toContainText(/The title is taken.*sent, but it failed The site answered 200/);
  await inspect(page, "failed-write");
  await open("task=default");
  await expect(page.locator(".note")).toContainText(/but it failed.*The title is taken/);
  assert.deepEqual(site.requests(), ["POST /publish"]);
});

scenario("a hold's link shows how it ended, or that there is no such hold", async ({ page, gate, site, open }) => {
  const hold = await gate.hold("/publish");
  await gate.decide(hold, "deny", { reason: "Wrong article" });
  await open(`hold=${hold.id}`);
  await expect(cardOf(page, hold)).toContainText(/Wrong article.*Skipped by owner Nothing was sent/);
  await open("hold=0123456789");
  await expect(page.locator(".failure")).toContainText("no hold 0123456789");
  assert.deepEqual(site.requests(), []);
});

scenario("a task that calls for a person waits in the queue until resumed", async ({ page, gate, site, open }) => {
  await open();
  await gate.send("POST", "http://writegate.internal/help", { json: { text: "A CAPTCHA" } });
  // The gate calls a person in the same way, so the reason is not put down to the client.
  await expect(page.locator(".card")).toContainText(/A CAPTCHA.*the client or the gate/);
  await inspect(page, "help");
  assert.equal((await gate.send("POST", "/save")).status, 423);
  await page.locator(".resume").click();
  await expect(page.locator(".outcome")).toContainText("Resumed by owner");
  await expect.poll(async () => (await gate.send("POST", "/save")).status).toBe(200);
  assert.deepEqual(site.requests(), ["POST /save"]);
});
