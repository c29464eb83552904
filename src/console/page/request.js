// The whole of a held request, redacted.
/** @import {Hold} from "./types.js" */
/** @import {Held} from "./waiting.js" */
import { showLive } from "./dialog.js";
import { el, facts } from "./dom.js";
import { fieldRow, operations, revealable } from "./fields.js";
import { clock, counted } from "./format.js";

/** @param {Held} item */
export const showRequest = (item) => showLive("The request", () => whole(item.hold));

/** @param {Hold} hold */
function whole(hold) {
  const headers = hold.headers.map((header) => fieldRow(header, { hold, target: { place: "header" } }));
  const body = hold.body_bytes ? revealable(hold, { place: "body" }, counted(hold.body_bytes, "byte")) : "None";
  const url = hold.url.includes("redacted") ? revealable(hold, { place: "url" }, hold.url) : el("code", "", hold.url);
  return [
    facts([
      [hold.method, url],
      ["Body", body],
      ["Held", el("span", "", clock(hold.created), " as ", el("code", "", hold.id))],
      ["Rule from", hold.source],
      ["Digest", el("code", "", hold.digest)],
    ]),
    operations(hold, true),
    el("h3", "", "Headers"),
    el("div", "fields", ...headers),
    el("p", "quiet", "Credentials are masked. Each reveal is recorded under your name, without the value."),
  ];
}
