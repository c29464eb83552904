// What a card shows, and the answers that save a rule.
import { assert, expect, inspect, scenario } from "./console_support.mjs";

const PIXEL = Buffer.from("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==", "base64");
const NAVIGATION = { "sec-fetch-mode": "navigate", "sec-fetch-dest": "document", accept: "text/html" };
const html = (body) => ({ type: "text/html", body });

scenario("a screenshot that was asked for is announced above the buttons, and moves nothing", async ({ page, gate, site, open }) => {
  const hold = await gate.hold("/publish", { form: `text=${"Long text. ".repeat(30)}&a=1&b=2&c=3&d=4&e=5&f=6` });
  await open();
  await page.locator(".ask").click();
  await page.keyboard.type("Show the preview\n");
  const status = `http://writegate.internal/holds/${hold.id}`;
  await expect.poll(async () => (await gate.send("GET", status)).text).toContain("Show the preview");
  const place = await page.locator(".approve").boundingBox();

  await gate.send("POST", `${status}/screenshot`, { body: PIXEL });
  await expect(page.getByText("The client attached a screenshot.")).toBeInViewport();
  assert.deepEqual(await page.locator(".approve").boundingBox(), place);
  await page.getByRole("button", { name: "Show it" }).click();
  await expect(page.locator(".screenshot img")).toHaveJSProperty("naturalWidth", 1);
  await expect(page.locator(".screenshot")).toBeInViewport();
  await expect(page.locator(".note:has(.screenshot)")).toContainText("Client's own claim");
  await inspect(page, "screenshot");
  assert.deepEqual(site.requests(), []);
});

scenario("a masked value is revealed only on request and while held, with a mark if it is cut", async ({ page, gate, site, open }) => {
  const hold = await gate.hold("/grant", { form: `role=admin&password=hunter2&text=${"w".repeat(70_000)}` });
  await open();
  await expect(page.locator(".sensitive").first()).toContainText("admin");
  await expect(page.locator(".card")).not.toContainText("hunter2");
  await expect(page.getByText("Show more")).toBeInViewport();
  await expect(page.locator(".request")).toBeInViewport();
  await page.locator(".field:has-text('password') .reveal").click();
  await expect(page.locator(".revealed")).toHaveText("hunter2");
  await expect(page.locator(".revealable .warning")).toHaveCount(0);

  await page.locator(".request").click();
  await page.locator("dialog .facts .reveal").click();
  await expect(page.locator("dialog .facts")).toContainText("Only the start is shown");
  await gate.decide(hold, "deny");
  await expect(page.locator(".card.ended")).toBeVisible();
  await expect(page.locator("body")).not.toContainText("hunter2");
  await inspect(page, "request");
  assert.deepEqual(site.requests(), []);
});

const TITLED = { rules: "[[rule]]\nid = 'all'\ntier = 'irreversible'\nsummary = 'Post {fields.title}'" };

scenario("markup and invisible characters stay visible text", TITLED, async ({ page, gate, site, open }) => {
  const long = "w".repeat(300);
  await gate.hold(`/${long}`, { form: `title=<img src=x><u>价格&<u>name=a%1B[2Jb%E2%80%AEc&${long}=${long}` });
  await open();
  await expect(page.locator(".card h2")).toHaveText("Post <img src=x><u>价格");
  await expect(page.locator(".card")).toContainText(String.raw`<u>namea\u{1b}[2Jb\u{202e}c`);
  await inspect(page, "markup");
  await page.locator(".request").click();
  await expect(page.locator("dialog")).toContainText("<img src=x>");
  await expect(page.locator("u, img[src=x]")).toHaveCount(0);
  assert.deepEqual(site.requests(), []);
});

const USER_FORM = `<title>Users</title><h1>Edit user <u>bob</u> &lt;u&gt;</h1>
  <form method=post action=/admin/users/3/edit><label>Town <input name=town value=Leeds></label>
  <label><input type=checkbox name=prohibit_login> Disable Sign-In</label><button>Update account</button></form>`;

scenario("a card marks the site's words, shows the change, and keeps a fold open", async ({ page, gate, site, open }) => {
  const path = "/admin/users/3/edit";
  site.answers(path, html(USER_FORM));
  await gate.send("GET", path, { headers: NAVIGATION });
  await gate.hold(path, { form: "town=Leeds&prohibit_login=on" });
  await open();
  await expect(page.locator(".card h2")).toContainText("bob");
  await expect(page.locator(".kinds .claim")).toHaveText("Title from the site");
  await expect(page.locator(".site-words")).toContainText("Update account");
  await expect(page.locator(".change.sensitive")).toContainText(/Disable Sign-In.*prohibit_login.*off → on/);
  await expect(page.getByText("Leeds")).toBeHidden();
  await page.getByText("1 unchanged field").click();
  await gate.hold("/publish");
  await expect(page.locator(".waits li")).toHaveCount(2);
  await expect(page.getByText("Leeds")).toBeVisible();
  await expect(page.locator("u")).toHaveCount(0);
  await inspect(page, "changes");
  assert.deepEqual(site.requests(), [`GET ${path}`]);
});

scenario("of the answers to a question, only Always saves a rule", { args: ["--ask"] }, async ({ page, gate, site, open }) => {
  const question = async (shelf) => {
    const hold = await gate.hold(`/shelves/${shelf}/colour`, { form: "shade=red" });
    await open(`hold=${hold.id}`);
    await expect(page.locator(`[data-hold="${hold.id}"]`)).toBeVisible();
    return hold;
  };
  const once = await question(1);
  await expect(page.locator(".always")).toHaveText([/^Always as a read/, /^Always as a write/, /^Always ask/, /^Drop as telemetry/]);
  await inspect(page, "question");
  await page.getByRole("button", { name: "Send once" }).click();
  assert.equal((await once.answer).status, 200);
  const refused = await question(2);
  await page.getByRole("button", { name: "Refuse" }).click();
  await page.keyboard.press("Enter");
  assert.equal((await refused.answer).status, 403);
  await expect(page.locator(".outcome")).toContainText("Refused by owner");
  assert.deepEqual(await gate.api("taught"), []);

  const always = await question(3);
  await page.locator(".rule summary").click();
  await expect(page.locator(".rule > code")).toContainText("/shelves/*/colour");
  await page.getByRole("button", { name: "Always as a write" }).dblclick();
  await always.answer;
  await expect(page.locator(".ended .chosen:disabled")).toContainText("Always as a write");
  await gate.send("POST", "/shelves/4/colour", { form: "shade=blue" });
  assert.deepEqual(site.requests(), [1, 3, 4].map((shelf) => `POST /shelves/${shelf}/colour`));
});

scenario("a confirmation page is taught from its card, and the delete stays held", async ({ page, gate, site, open }) => {
  for (const note of [1, 2]) site.answers(`/notes/${note}/delete`, html("<form method=post><button>Yes, delete it</button></form>"));
  const first = await gate.hold("/notes/1/delete", { method: "GET" });
  await open();
  await page.locator(".confirmation > summary").click();
  await page.locator(".confirmation .always").click();
  assert.equal((await first.answer).status, 200);
  await gate.send("GET", "/notes/2/delete");
  await gate.hold("/notes/2/delete", { form: "sure=yes" });
  assert.deepEqual(site.requests(), ["GET /notes/1/delete", "GET /notes/2/delete"]);
});
