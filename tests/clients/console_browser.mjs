// Starts the Chromium that is on PATH.
import { execSync } from "node:child_process";
import { chromium } from "playwright-core";

const find = "command -v chromium || command -v chromium-browser || command -v google-chrome";

export const launch = (args = []) =>
  chromium.launch({
    executablePath: process.env.WRITEGATE_BROWSER ?? execSync(find, { encoding: "utf8" }).trim(),
    chromiumSandbox: process.getuid() !== 0,
    args,
  });
