// A project's suite, which knows nothing of the gate. It tests $SITE, or else starts a server on $PORT.
const { SITE, PORT, PROBE, WRITEGATE_CHROMIUM } = process.env;
const baseURL = SITE ?? `http://127.0.0.1:${PORT}`;
// Playwright waits for a port by connecting to it, and for a URL by asking for it.
const probe = PROBE === "port" ? { port: Number(PORT) } : { url: baseURL };

export default {
  outputDir: `${process.cwd()}/results`,
  reporter: "line",
  workers: 1,
  timeout: 0,
  use: { baseURL, launchOptions: { executablePath: WRITEGATE_CHROMIUM } },
  webServer: SITE ? undefined : { command: "node server.mjs", stdout: "pipe", ...probe },
};
