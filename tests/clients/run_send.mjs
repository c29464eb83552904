// run_send.mjs CLIENT URL: gets URL, then posts to it. It knows nothing of the gate.
import http from "node:http";
import https from "node:https";

const [client, url] = process.argv.slice(2);
const clients = {
  fetch: async (method) => (await fetch(url, { method })).status,
  undici: async (method) => (await (await import("undici")).fetch(url, { method })).status,
  http: (method) =>
    new Promise((resolve) =>
      (url.startsWith("https") ? https : http)
        .request(url, { method }, (answer) => resolve(answer.resume().statusCode))
        .end(),
    ),
  playwright: async (method) => {
    const context = await (await import("playwright-core")).request.newContext();
    const status = (await context.fetch(url, { method })).status();
    await context.dispose();
    return status;
  },
};
console.log(`${await clients[client]("GET")} ${await clients[client]("POST")}`);
