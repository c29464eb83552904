// Starts the Chromium that is on PATH, and inspects a page in it.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";

export const DESK = { width: 1280, height: 800 };
export const PHONE = { width: 360, height: 740 };

const find = "command -v chromium || command -v chromium-browser || command -v google-chrome";

export const launch = (args = []) =>
  chromium.launch({
    executablePath: process.env.WRITEGATE_BROWSER ?? execSync(find, { encoding: "utf8" }).trim(),
    chromiumSandbox: process.getuid() !== 0,
    args,
  });

/** Checks the page as it is now with axe-core, and for overflow, at desk and phone size and in light and dark. */
export async function inspect(page, name) {
  const size = page.viewportSize();
  await page.evaluate(axe.source);
  for (const [device, viewport] of Object.entries({ desk: DESK, phone: PHONE })) {
    await page.setViewportSize(viewport);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      const label = `${name}-${device}-${colorScheme}`;
      if (process.env.CONSOLE_SHOTS) await page.screenshot({ path: join(process.env.CONSOLE_SHOTS, `${label}.png`) });
      // Only the colours differ in the dark.
      const rules = colorScheme === "dark" ? { runOnly: ["color-contrast"] } : { rules: { "target-size": { enabled: true } } };
      const { violations } = await page.evaluate((options) => window.axe.run({ ...options, preload: false }), rules);
      const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.target}: ${node.failureSummary}`));
      assert.deepEqual(found, [], label);
    }
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} overflows: ${device}`);
  }
  await page.setViewportSize(size);
}
