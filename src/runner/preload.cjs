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
const { promisify } = require("node:util");

/** @typedef {(error: Error | null, socket?: net.Socket) => void} Connected */

/** @type {(name: string) => string} */
const read = (name) => fs.readFileSync(path.join(module.path, name), "utf8");

const BROWSER = new RegExp(read("browser-names"), "i");
const PRELOAD = read("node-option");
const NODE_WRAPPER = read("node-folder");
const DRIVER = /(chrome|msedge)driver/;
const NEW_CONTEXT = /^{.*"method":"Target\.createBrowserContext".*}$/;
const LOOPBACK = ["localhost", "127.0.0.1", "::1"];

const wrapper = path.join(module.path, "chromium.sh");
/** @type {{ host: string, port: number }} */
const gate = JSON.parse(read("gate.json"));
/** Where the drivers and browsers that this process started take commands. They are no sites. */
const controlPorts = new Set();

/** @typedef {{ file: string, args: string[], envPairs?: string[] }} SpawnOptions */

const spawn = ChildProcess.prototype.spawn;
/** @param {SpawnOptions} asked */
ChildProcess.prototype.spawn = function (asked) {
  const options = { ...asked, envPairs: asked.envPairs?.map(keepPreload) };
  const name = path.basename(options.file);
  const args = options.args?.slice(1) ?? [];
  // A browser that is missing must fail as it would have. A bare name finds a wrapper on PATH.
  if (BROWSER.test(name) && name !== options.file && fs.existsSync(options.file)) {
    options.args = [wrapper, options.file, ...args];
    options.file = wrapper;
  }
  const result = spawn.call(this, options);

  // A browser is known here by its switches, since a wrapper can have any name.
  const portSwitch = DRIVER.test(name) ? /^--port=(\d+)$/ : /^--remote-debugging-port=(\d+)$/;
  const port = args.map((arg) => portSwitch.exec(arg)?.[1]).find(Boolean);
  if (port) exemptControlPort(this, Number(port));
  if (args.includes("--remote-debugging-pipe")) gateContexts(this.stdio?.[3]);
  return result;
};

/**
 * Puts this script back into a child's NODE_OPTIONS, which tools such as cross-env replace. For a
 * shell script that replaces it, the wrapper for `node` stays ahead of the one that Yarn adds.
 * @param {string} variable
 */
function keepPreload(variable) {
  if (variable.startsWith("PATH=")) {
    const folders = variable.slice("PATH=".length).split(":");
    const others = folders.filter((folder) => folder !== NODE_WRAPPER);
    if (others.length < folders.length) return `PATH=${[NODE_WRAPPER, ...others].join(":")}`;
  }
  const isLost = variable.startsWith("NODE_OPTIONS=") && !variable.includes(PRELOAD);
  return isLost ? `${variable} ${PRELOAD}` : variable;
}

/** @type {(child: ChildProcess, port: number) => void} */
function exemptControlPort(child, port) {
  if (port) {
    controlPorts.add(port);
    child.once("exit", () => controlPorts.delete(port));
    return;
  }
  // Given port 0, a browser picks one and prints it. Unlike `on`, this does not start the stream.
  child.stderr?.prependListener("data", (text) => {
    const chosen = Number(/DevTools listening on ws:\S+:(\d+)\//.exec(text)?.[1]);
    if (chosen) exemptControlPort(child, chosen);
  });
}

/**
 * A context's own proxy outranks the browser's flags, so the command that sets one gets the gate.
 * @param {any} commands The pipe on which a browser takes DevTools commands.
 */
function gateContexts(commands) {
  if (!commands) return;
  const write = commands.write;
  commands.write = (/** @type {unknown} */ chunk, /** @type {unknown[]} */ ...rest) => {
    const isContext = typeof chunk === "string" && NEW_CONTEXT.test(chunk);
    if (!isContext) return write.call(commands, chunk, ...rest);
    const command = JSON.parse(chunk);
    if (command.params?.proxyServer) {
      command.params.proxyServer = `http://${authority(gate.host, gate.port)}`;
      command.params.proxyBypassList = "<-loopback>";
    }
    return write.call(commands, JSON.stringify(command), ...rest);
  };
}

/** @type {(host: string, port: number) => string} */
const authority = (host, port) => `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;

/** @type {(host: string) => string} */
const serverName = (host) => (net.isIP(host) ? "" : host);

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

  const target = authority(host, port);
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

// The usual proxy agents, Playwright's among them, have a `proxy` and open sockets in `connect`.
// One that names another proxy is sent to the gate instead.
const addRequest = http.Agent.prototype.addRequest;
/** @type {(this: any, ...args: unknown[]) => void} */
http.Agent.prototype.addRequest = function (...args) {
  if (this.proxy && this.connect && Number(this.proxy.port) !== gate.port) {
    this.connect = connectForProxyAgent;
  }
  addRequest.apply(this, args);
};

/** @type {(request: unknown, to: { host: string, port: number, secureEndpoint: boolean }) => Promise<unknown>} */
function connectForProxyAgent(_request, to) {
  const secure = to.secureEndpoint ? { servername: serverName(to.host), ...to } : null;
  return promisify(connect)(to.host, Number(to.port), secure);
}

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
      const secure = protocol === "https:" ? { servername: serverName(host) } : null;
      connect(host, Number(port) || (secure ? 443 : 80), secure, done);
    },
  });
}
