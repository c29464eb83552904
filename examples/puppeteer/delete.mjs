// delete.mjs ARTICLE_URL: deletes an article, if a person agrees.
import { launch } from "puppeteer-core";

/**
 * @param {import("puppeteer-core").Page} page
 * @param {string} url
 * @returns {Promise<import("puppeteer-core").HTTPResponse>} the site's answer, or the gate's refusal
 */
async function deleteArticle(page, url) {
  await page.goto(url);
  console.log("Waiting for a person: writegate review");
  // The click proves nothing: the fetch that it starts stays open until a person decides.
  const [response] = await Promise.all([
    page.waitForResponse((response) => response.url().endsWith("/delete"), { timeout: 0 }),
    page.click("[data-action=delete]"),
  ]);
  return response;
}

const browser = await launch({ executablePath: process.env.WRITEGATE_CHROMIUM });
try {
  const response = await deleteArticle(await browser.newPage(), process.argv[2]);
  const decision = response.headers()["writegate-decision"];
  if (response.ok()) {
    console.log("Deleted.");
  } else {
    console.log(decision ? `The gate says: ${decision}.` : `The site answered ${response.status()}.`);
    process.exitCode = 1;
  }
} finally {
  await browser.close();
}
