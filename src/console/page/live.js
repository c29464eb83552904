// The event stream. It is read with fetch, because EventSource cannot send a token.
//
// A browser gives a host only six connections, so one tab reads the stream and passes it on to the
// others. A tab takes over when it is opened or used, or when the reader leaves or falls silent.
/** @import {Events} from "./types.js" */
import { request } from "./api.js";
import { render } from "./view.js";

const RETRY_MS = 1500;
/** Several of the server's keep-alives: a connection can die without closing, as across a sleep. */
const SILENCE_MS = 50_000;

const events = new EventTarget();
const tabs = new BroadcastChannel("writegate.events");

/** This tab's turn at reading. Of two tabs that read at once, the one with the lower rank stops.
 * @type {{rank: number, stop: AbortController} | undefined} */
let turn;
let silence = 0;

/** The latest of each event, for views to draw. The page is drawn again after every event.
 * @type {Partial<Events>} */
export const live = {};

/** True in one tab only: the one that was used last. */
export const readsStream = () => turn !== undefined;

/** @template {keyof Events} K @param {K} name @param {(data: Events[K]) => unknown} listener */
export function on(name, listener) {
  events.addEventListener(name, (event) => listener(/** @type {CustomEvent} */ (event).detail));
}

/** An event with no name says only that the stream is alive. @param {string} [name] @param {unknown} [detail] */
function receive(name, detail) {
  clearTimeout(silence);
  silence = setTimeout(() => {
    receive("connected", false);
    takeOver();
  }, SILENCE_MS);
  if (!name) return;
  Reflect.set(live, name, detail);
  events.dispatchEvent(new CustomEvent(name, { detail }));
  render();
}

/** @param {string} [name] @param {unknown} [detail] */
function publish(name, detail) {
  tabs.postMessage({ rank: turn?.rank, name, detail });
  receive(name, detail);
}

/** @param {string} block */
function dispatch(block) {
  const values = (/** @type {string} */ field) =>
    block.split("\n").flatMap((line) => (line.startsWith(field) ? line.slice(field.length).trim() : []));
  const [name] = values("event:");
  publish(name, name && JSON.parse(values("data:").join("\n")));
}

/** @param {AbortSignal} signal */
async function read(signal) {
  const { body } = await request("events", { signal });
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  publish("connected", true);
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    if (done || signal.aborted) return;
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop() ?? "";
    blocks.forEach(dispatch);
  }
}

function stopReading() {
  turn?.stop.abort();
  turn = undefined;
}

/** A new stream starts with all of the state, so nothing has to be handed over. */
async function takeOver() {
  stopReading();
  turn = { rank: Date.now() + Math.random(), stop: new AbortController() };
  const { signal } = turn.stop;
  publish();
  while (!signal.aborted) {
    // However it ends, the notice and the next try are the same.
    await read(signal).catch(() => {});
    if (signal.aborted) return;
    publish("connected", false);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function leave() {
  if (turn) tabs.postMessage({ left: true });
  stopReading();
}

export function connect() {
  tabs.onmessage = ({ data: { left, rank, name, detail } }) => {
    if (left) return turn ?? takeOver();
    if (turn && turn.rank > rank) return;
    stopReading();
    receive(name, detail);
  };
  const used = () => !turn && !document.hidden && takeOver();
  addEventListener("focus", used);
  document.addEventListener("visibilitychange", used);
  addEventListener("pagehide", leave);
  document.addEventListener("freeze", leave);
  takeOver();
}
