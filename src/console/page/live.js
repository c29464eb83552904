// The event stream. It is read with fetch, because EventSource cannot send a token.
/** @import {Events} from "./types.js" */
import { request } from "./api.js";

const RETRY_MS = 1500;
/** Several of the server's keep-alives: a connection can die without closing, as across a sleep. */
const SILENCE_MS = 50_000;

const events = new EventTarget();

/** @template {keyof Events} K @param {K} name @param {(data: Events[K]) => unknown} listener */
export function on(name, listener) {
  events.addEventListener(name, (event) => listener(/** @type {CustomEvent} */ (event).detail));
}

/** @param {string} name @param {unknown} detail */
const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

/** @param {string} block */
function dispatch(block) {
  const values = (/** @type {string} */ field) =>
    block.split("\n").flatMap((line) => (line.startsWith(field) ? line.slice(field.length).trim() : []));
  const [name] = values("event:");
  if (name) emit(name, JSON.parse(values("data:").join("\n")));
}

/** @param {AbortController} stream */
async function read(stream) {
  const { body } = await request("events", { signal: stream.signal });
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  emit("connected", true);
  for (let rest = ""; ; ) {
    const silence = setTimeout(() => stream.abort(), SILENCE_MS);
    const { value, done } = await reader.read().finally(() => clearTimeout(silence));
    if (done) return;
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop() ?? "";
    blocks.forEach(dispatch);
  }
}

/**
 * A browser gives a host six connections, and each link in a notification opens another tab. So of
 * the hidden tabs only one keeps its stream.
 */
export async function connect() {
  let stream = new AbortController();
  let holdsLock = false;
  let wake = () => {};
  const wanted = () => holdsLock || !document.hidden;
  // A page on plain HTTP under a host name has no locks, and streams only while it is in view.
  navigator.locks?.request("writegate.watch", () => {
    holdsLock = true;
    wake();
    return new Promise(() => {});
  });
  document.addEventListener("visibilitychange", () => (wanted() ? wake() : stream.abort()));
  for (;;) {
    if (wanted()) {
      stream = new AbortController();
      // However it ends, the notice and the next try are the same.
      await read(stream).catch(() => {});
      stream.abort();
      emit("connected", false);
    }
    await new Promise((resolve) => {
      wake = () => resolve(null);
      setTimeout(wake, RETRY_MS);
    });
  }
}

/** Runs `load` one at a time and at most twice a second, and once more after the last call.
 * @param {() => Promise<unknown>} load */
export function throttled(load) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await load();
        await new Promise((resolve) => setTimeout(resolve, 500));
      }
    } finally {
      running = false;
    }
  };
}
