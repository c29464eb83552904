// While Chromium swaps one document for the next, it refuses to move through the history.
import { setTimeout } from "node:timers/promises";

/** Runs a reload, or a step back or forward, and tries again only if it did not happen. */
export async function onceAttached(move) {
  for (let triesLeft = 20; ; triesLeft--) {
    try {
      return void (await move());
    } catch (error) {
      if (triesLeft === 0 || !/Not attached to an active page|reload: net::ERR_ABORTED/.test(error.message)) throw error;
      await setTimeout(100);
    }
  }
}
