// The Tasks view, a task's timeline, and what the status line says of tasks.
import { assert, expect, inspect, scenario } from "./console_support.mjs";

const rules = 'include = ["builtin:default"]\n[[rule]]\nid = "save"\ntier = "write"\nmethods = ["POST"]\npaths = ["/save/*"]\n';

const press = (place, name) => place.getByRole("button", { name, exact: true }).click();
const taskRow = (page, name) => page.locator(".row").filter({ has: page.getByRole("link", { name, exact: true }) });

scenario("pausing and resuming all tasks names the exceptions and keeps them", { rules, args: ["--require-task"] }, async ({ page, gate, site, open }) => {
  const credentials = {};
  for (const task of ["calling", "chosen", "free", "own", "plain"]) {
    const password = (await gate.cli("task", "add", task)).trim();
    credentials[task] = { "proxy-authorization": `Basic ${btoa(`${task}:${password}`)}` };
  }
  const writers = async () => {
    site.received.length = 0;
    for (const [task, headers] of Object.entries(credentials)) await gate.send("POST", `/save/${task}`, { headers });
    return site.received.map(({ url }) => url.replace("/save/", ""));
  };
  const status = page.locator("#status");
  await open("view=tasks");
  for (const task of ["own", "chosen"]) await press(taskRow(page, task), "Pause");
  await gate.send("POST", "http://writegate.internal/help", { json: { text: "A captcha" }, headers: credentials.calling });
  await expect(status).toContainText("Task calling needs a person");

  await press(page, "Pause all");
  await expect(status.getByRole("link", { name: "All tasks are paused", exact: true })).toBeVisible();
  await press(taskRow(page, "free"), "Resume");
  await expect(status).toContainText("All tasks are paused except free");
  assert.deepEqual(await writers(), ["free"]);
  await inspect(page, "tasks");

  await press(page, "Resume all");
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByRole("checkbox")).toHaveCount(3);
  await dialog.getByRole("checkbox", { name: "chosen" }).check();
  await inspect(page, "tasks-resume");
  await press(dialog, "Resume");
  await expect(taskRow(page, "chosen")).toContainText("active");
  await expect(status).not.toContainText("All tasks are paused");
  assert.deepEqual(await writers(), ["chosen", "free", "plain"]);
});

scenario("a mistyped task is not found, and a long timeline leads to the rest", async ({ page, gate, site, open }) => {
  await gate.send("GET", "/first");
  await Promise.all(Array.from({ length: 204 }, (_, number) => gate.send("GET", `/page/${number}`)));
  assert.equal(site.received.length, 205);
  await expect.poll(async () => (await gate.api("tasks/default")).totals.requests).toBe(205);

  for (const name of ["defualt", "no such name"]) {
    await open(`task=${name}`);
    await expect(page.getByText(`No task is called ${name}`)).toBeVisible();
    await expect(page.locator("main").getByRole("button")).toHaveCount(0);
  }
  assert.deepEqual((await gate.api("tasks")).tasks.map(({ id }) => id), ["default"]);

  await open("task=default");
  await expect(page.locator(".entry")).toHaveCount(200);
  await page.locator(".entry").nth(50).focus();
  const place = await page.locator(".entry:focus").boundingBox();
  await gate.send("GET", "/last");
  await expect(page.locator(".entry").first()).toContainText("/last");
  assert.ok(Math.abs((await page.locator(".entry:focus").boundingBox()).y - place.y) < 1);
  await page.getByRole("link", { name: "6 more requests" }).click();
  await expect(page.locator(".entry")).toHaveCount(6);
  await expect(page.locator(".entry").last()).toContainText("/first");

  await open("view=tasks");
  await expect(page.locator(".row h2 a")).toHaveText(["default"]);
  await gate.cli("task", "add", "added");
  await expect(page.locator(".row h2 a")).toHaveText(["default", "added"]);
});

scenario("a timeline shows holds, notes and requests together", { rules }, async ({ page, gate, site, open }) => {
  await open("task=default");
  await gate.send("POST", "/save/1", { form: "title=One" });
  await gate.hold("/articles/1", { method: "DELETE" });
  await press(page, "Pause");
  await expect(page.locator(".note")).toHaveText([/paused the task/, /Waiting for you/]);
  await expect(page.locator(".entry")).toHaveText([/\/save\/1/]);
  await inspect(page, "timeline");
  assert.deepEqual(site.requests(), ["POST /save/1"]);
});
