// A suite whose tests all pass by themselves, though those named "writes" try to write.
import { test as base } from "@playwright/test";

const fixtures = process.env.WRITEGATE_PLAYWRIGHT;
const test = fixtures ? base.extend((await import(fixtures)).default) : base;

const post = (page, url) => page.evaluate((url) => fetch(url, { method: "POST" }).then(() => {}), url);

test("reads across origins", async ({ page, request }) => {
  await page.goto("/");
  await page.evaluate(async (url) => {
    await fetch(url);
    await fetch(url, { headers: { unusual: "1" } });
  }, process.env.API);
  await request.get("/by-request");
});

test("writes by request, 发布", async ({ request }) => {
  await request.post("/articles/publish", { headers: { own: "1" } });
});

test("writes by Node's fetch", async ({ baseURL }) => {
  await fetch(`${baseURL}articles/save`, { method: "POST" });
});

test("writes and is expected to fail", async ({ request }) => {
  test.fail();
  await request.post("/articles/save", { failOnStatusCode: true });
});

test.describe("with its own headers", () => {
  test.use({ extraHTTPHeaders: { own: "1" } });

  test("writes from a page", async ({ page }) => {
    await page.goto("/own-headers");
    await post(page, "/articles/save");
  });
});

test.describe("in a shared page", () => {
  test.describe.configure({ mode: "default" });
  let page;
  test.beforeAll(async ({ browser }) => {
    page = await browser.newPage();
    await page.goto("/");
  });
  test.afterAll(() => page.close());

  test("reads", () => page.reload());

  test("writes to a socket", async () => {
    await page.evaluate(async () => {
      const socket = new WebSocket("/socket");
      await new Promise((resolve) => (socket.onopen = resolve));
      socket.send("delete everything");
      socket.close();
      await new Promise((resolve) => (socket.onclose = resolve));
    });
  });
});
