// A development server, which prints each request that it receives.
import { createServer } from "node:http";

createServer((request, response) => {
  console.log(`received ${request.method} ${request.url}`);
  response.setHeader("content-type", "text/html");
  response.end('<link rel="icon" href="data:,">');
}).listen(Number(process.env.PORT), "127.0.0.1");
