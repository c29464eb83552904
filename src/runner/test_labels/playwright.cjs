// Fixtures for Playwright's `test.extend`. They label each request with the test that is running,
// and fail that test if one of its requests broke an expectation of the run.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const { once } = require("node:events");
const http = require("node:http");
const { env } = require("node:process");
const { json } = require("node:stream/consumers");

// If a script has lost the preload, labelled requests would go around the gate.
require("./preload.cjs");

const HEADER = "Writegate-Test";

/** A worker runs one test at a time. Between tests the label is empty, which the gate ignores. */
let label = "";
/** The `extraHTTPHeaders` option, which Playwright gives to a context that names none. */
let configuredHeaders;
/** The open browser contexts, each with the headers that the suite itself gave it. */
const contexts = new Map();

async function setLabel(name) {
  // The round trip replaces a lone surrogate, which cannot be encoded.
  label = encodeURIComponent(new TextDecoder().decode(new TextEncoder().encode(name)));
  // A context may outlive a test, or be closing at this moment.
  await Promise.allSettled([...contexts].map(([context, own]) => context.setExtraHTTPHeaders(own)));
}

function labelContexts(browser) {
  const newContext = browser.newContext.bind(browser);
  browser.newContext = async (options) => {
    const context = await newContext(options);
    const setHeaders = context.setExtraHTTPHeaders.bind(context);
    context.setExtraHTTPHeaders = (own) => {
      contexts.set(context, own);
      return setHeaders({ ...own, [HEADER]: label });
    };
    context.on("close", () => contexts.delete(context));
    const hasOwn = options && "extraHTTPHeaders" in options;
    await context.setExtraHTTPHeaders(hasOwn ? options.extraHTTPHeaders : configuredHeaders);
    return context;
  };
}

/** `get`, `post` and the rest all call `fetch`, in every API context. */
async function labelApiRequests(playwright) {
  const sample = await playwright.request.newContext();
  const prototype = Object.getPrototypeOf(sample);
  await sample.dispose();
  const fetch = prototype.fetch;
  prototype.fetch = function (target, options) {
    const own = options?.headers ?? target.headers?.();
    return fetch.call(this, target, { ...options, headers: { ...own, [HEADER]: label } });
  };
}

async function failures() {
  const headers = { Host: "writegate.internal", [HEADER]: label };
  const request = http.get(env.WRITEGATE_PROXY, { path: "http://writegate.internal/test", headers, agent: false });
  const [response] = await once(request, "response");
  const answer = await json(response);
  return answer.failures ?? [`the gate cannot say what this test sent: ${answer.detail}`];
}

module.exports = {
  browser: [
    async ({ browser }, use) => {
      labelContexts(browser);
      await use(browser);
    },
    { scope: "worker", box: true },
  ],
  writegateWorker: [
    async ({ playwright }, use, { project }) => {
      configuredHeaders = project.use.extraHTTPHeaders;
      await labelApiRequests(playwright);
      // Node's own `fetch`.
      subscribe("undici:request:create", ({ request }) => label && request.addHeader(HEADER, label));
      await use();
    },
    { scope: "worker", auto: true, box: true },
  ],
  // It is set up before the page and torn down after it, so it sees the page's last requests too.
  writegate: [
    async ({ extraHTTPHeaders }, use, info) => {
      const { project, titlePath } = info;
      configuredHeaders = extraHTTPHeaders;
      const prefix = project.name ? [`[${project.name}]`] : [];
      await setLabel([...prefix, ...titlePath].join(" › "));
      await use();
      const found = await failures();
      await setLabel("");
      if (found.length === 0) return;
      // Expecting a test to fail does not excuse its write.
      info.expectedStatus = "passed";
      const error = new Error(found.map((failure) => `writegate: ${failure}`).join("\n"));
      // With a stack, the report would quote this file.
      error.stack = `Error: ${error.message}`;
      throw error;
    },
    { auto: true, box: true },
  ],
};
