// A write's failure is recorded once the site's answer has been read, which may be long after its outcome.
import { on } from "./live.js";

const MOST_FAILURES = 5000;

/** Oldest first. @type {Map<string, string>} */
const reasons = new Map();

/** @param {{run: string, request: number}} request */
const keyOf = ({ run, request }) => `${run} ${request}`;

/** An entry or a hold, with any failure that was recorded after it was fetched.
 * @template {{run: string, request: number, failure?: string | null}} T @param {T} request @returns {T} */
export const withFailure = (request) => ({ ...request, failure: request.failure ?? reasons.get(keyOf(request)) });

on("failures", (failures) => {
  for (const failure of failures) reasons.set(keyOf(failure), failure.reason);
  for (const key of [...reasons.keys()].slice(0, -MOST_FAILURES)) reasons.delete(key);
});
