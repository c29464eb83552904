// run_browser.mjs TOOL URL [BROWSER]: opens a page, clicks its button, accepts every dialog, and
// prints the title that the page then takes. It knows nothing of the gate.
const [tool, url, executablePath] = process.argv.slice(2);
// What a project might pass of its own accord.
const args = ["--no-proxy-server", "--disable-features=Translate"];

async function click(browser) {
  const page = await browser.newPage();
  page.on("dialog", (dialog) => dialog.accept());
  await page.goto(url);
  await page.click("button");
  await page.waitForFunction(() => document.title);
  console.log(await page.title());
  await browser.close();
}

if (tool === "playwright") {
  const { chromium } = await import("playwright-core");
  await click(await chromium.launch({ executablePath, args }));
} else if (tool === "playwright-over-a-port") {
  // As Playwright MCP 0.0.70 does: the path is from a variable, and DevTools is on a port.
  const { chromium } = await import("playwright-core");
  const path = process.env.PLAYWRIGHT_MCP_EXECUTABLE_PATH;
  await click(await chromium.launch({ executablePath: path, args: ["--remote-debugging-port=0"] }));
} else if (tool === "puppeteer") {
  const { launch } = await import("puppeteer-core");
  const path = executablePath ?? process.env.PUPPETEER_EXECUTABLE_PATH;
  await click(await launch({ executablePath: path, args }));
} else {
  const { default: chrome } = await import("selenium-webdriver/chrome.js");
  const options = new chrome.Options().addArguments("--headless", "--no-sandbox");
  options.setChromeBinaryPath(executablePath ?? process.env.WRITEGATE_CHROMIUM);
  const service = new chrome.ServiceBuilder(process.env.DRIVER).build();
  const driver = chrome.Driver.createSession(options, service);
  try {
    await driver.get(url);
    await driver.findElement({ css: "button" }).click();
    console.log(await driver.wait(() => driver.getTitle(), 30_000));
  } finally {
    await driver.quit();
  }
}
