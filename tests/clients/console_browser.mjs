// A Chromium for the console, which is reached directly and not through the gate.
import { execSync } from "node:child_process";
import { chromium } from "playwright-core";

const find = "command -v chromium || command -v chromium-browser || command -v google-chrome";

export const launch = () =>
  chromium.launch({
    executablePath: process.env.WRITEGATE_BROWSER ?? execSync(find, { encoding: "utf8" }).trim(),
    chromiumSandbox: process.getuid() !== 0,
  });
