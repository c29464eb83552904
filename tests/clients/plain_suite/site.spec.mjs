// These tests pass whatever becomes of their writes, so only the verdict can fail the run.
import { test } from "@playwright/test";

async function readAndSave({ page, request }) {
  await page.goto("/page");
  await request.get("/api");
  await page.evaluate(() => fetch("/articles/save?page", { method: "POST" }).then(() => {}));
  await request.post("/articles/save?request");
}

test("only reads", async ({ request }) => {
  await request.get("/api");
});

test("saves", readAndSave);

test.describe(() => {
  test.use({ proxy: { server: process.env.OWN_PROXY ?? "unused" } });
  test("has a proxy", readAndSave);
});

test.describe(() => {
  test.use({ proxy: { server: process.env.OWN_PROXY ?? "unused", bypass: "127.0.0.1" } });
  test("has a proxy that leaves out the site", readAndSave);
});
