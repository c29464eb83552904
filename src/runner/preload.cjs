// Loaded into each Node process of a run. It sends `fetch`, `http` and `https` through the gate,
// which Node 20 would not, and starts any Chromium through the run's wrapper, whatever its path.
"use strict";

const { ChildProcess } = require("node:child_process");
const fs = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const path = require("node:path");
const { setImmediate } = require("node:timers");
const tls = require("node:tls");

/** @typedef {(error: Error | null, socket?: net.Socket) => void} Connected */

/** @type {(name: string) => string} */
const read = (name) => fs.readFileSync(path.join(module.path, name), "utf8");

const BROWSER = new RegExp(read("browser-names"), "i");
const DRIVER = /^(chrome|msedge)driver$/;
const LOOPBACK = ["localhost", "127.0.0.1", "::1"];

const wrapper = path.join(module.path, "chromium.sh");
/** @type {{ host: string, port: number }} */
const gate = JSON.parse(read("gate.json"));
/** Where the drivers and browsers that this process started take commands. They are no sites. */
const controlPorts = new Set();

const spawn = ChildProcess.prototype.spawn;
/** @param {{ file: string, args: string[] }} options */
ChildProcess.prototype.spawn = function (options) {
  const name = path.basename(options.file);
  const args = options.args?.slice(1) ?? [];
  const isBrowser = BROWSER.test(name);
  const port = Number(args.join(" ").match(/--(?:remote-debugging-)?port=(\d+)/)?.[1]);
  if (port && (isBrowser || DRIVER.test(name))) {
    controlPorts.add(port);
    this.once("exit", () => controlPorts.delete(port));
  }
  // A browser that is missing must fail as it would have. A bare name finds a wrapper on PATH.
  if (isBrowser && name !== options.file && fs.existsSync(options.file)) {
    return spawn.call(this, { ...options, file: wrapper, args: [wrapper, options.file, ...args] });
  }
  return spawn.call(this, options);
};

/** @type {(host: string, port: number) => boolean} */
const isDirect = (host, port) =>
  (host === gate.host && port === gate.port) || (LOOPBACK.includes(host) && controlPorts.has(port));

/** @type {(host: string, port: number, secure: tls.ConnectionOptions | null, done: Connected) => void} */
function connect(host, port, secure, done) {
  /** @param {net.Socket} socket */
  const ready = (socket) => {
    if (!secure) return done(null, socket);
    if (!socket.connecting) {
      // Holds the handshake back until the request has its socket: a newer Node drops a socket on
      // which the server has already spoken.
      socket.connecting = true;
      setImmediate(() => {
        socket.connecting = false;
        if (!socket.destroyed) socket.emit("connect");
      });
    }
    done(null, tls.connect({ ...secure, host, port, path: undefined, socket }));
  };
  if (isDirect(host, port)) return ready(net.connect(port, host));

  const target = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  const createConnection = () => net.connect(gate);
  http
    .request({ method: "CONNECT", path: target, headers: { host: target }, createConnection })
    .on("connect", ({ statusCode }, socket) => {
      if (statusCode === 200) return ready(socket);
      socket.destroy();
      done(new Error(`writegate answered ${statusCode} to a connection to ${target}`));
    })
    .on("error", done)
    .end();
}

// Agents differ in `createConnection` (Playwright's has its own), but all call it from here.
const createSocket = http.Agent.prototype.createSocket;
/** @type {(this: http.Agent, request: http.ClientRequest, options: https.RequestOptions, done: Connected) => void} */
function createGatedSocket(request, options, done) {
  const [host, port] = [options.host ?? "localhost", Number(options.port)];
  const hasOwnProxy = this.createSocket !== createGatedSocket || this.options?.proxyEnv;
  if (hasOwnProxy || options.socketPath || isDirect(host, port)) {
    return createSocket.call(this, request, options, done);
  }
  const own = this.createConnection;
  this.createConnection = (all, connected) =>
    connect(host, port, this.protocol === "https:" ? all : null, connected);
  try {
    createSocket.call(this, request, options, done);
  } finally {
    this.createConnection = own;
  }
}
http.Agent.prototype.createSocket = createGatedSocket;

// A newer Node's own proxy support would send a driver's commands to the gate.
for (const client of [http, https]) {
  const { proxyEnv, ...options } = client.globalAgent.options;
  if (proxyEnv) client.globalAgent = new client.Agent(options);
}

// Naming `Response` loads Node's copy of undici, whose dispatcher other copies share.
const DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const Dispatcher = globalThis.Response && globalThis[DISPATCHER]?.constructor;
if (Dispatcher?.name === "Agent") {
  globalThis[DISPATCHER] = new Dispatcher({
    /** @type {(to: { hostname: string, protocol: string, port: string }, done: Connected) => void} */
    connect({ hostname, protocol, port }, done) {
      const host = hostname.replace(/^\[|\]$/g, "");
      const secure = protocol === "https:" ? { servername: net.isIP(host) ? "" : host } : null;
      connect(host, Number(port) || (secure ? 443 : 80), secure, done);
    },
  });
}
