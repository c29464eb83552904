// send_undici.js PROXY CA_FILE METHOD URL BODY: sends one request and prints the answer's status.
import { readFileSync } from "node:fs";
import { fetch, ProxyAgent } from "undici";

const [proxy, caFile, method, url, body] = process.argv.slice(2);

const dispatcher = new ProxyAgent({ uri: proxy, requestTls: { ca: readFileSync(caFile) } });
const response = await fetch(url, {
  dispatcher,
  method,
  body: body ? new URLSearchParams(body) : undefined,
});
await response.arrayBuffer();
console.log(String(response.status));
await dispatcher.close();
