// Notes on a hold or a task. One with no approver's name is the client's or the gate's.
/** @import {Note} from "./types.js" */
import { request } from "./api.js";
import { show } from "./dialog.js";
import { button, el, fill, kept, keyed, lines, pill } from "./dom.js";
import { clock } from "./format.js";

/** @type {Record<string, string>} */
const ACTIONS = {
  paused: "paused the task",
  resumed: "resumed the task",
  cancelled: "cancelled the task",
  needs_human: "asked for a person",
  screenshot_asked: "asked for a screenshot",
  revealed: "revealed",
  screenshot: "attached a screenshot",
  note: "says",
};

/** The gate pauses a task too, and the store does not say which of the two called a person.
 * @type {Record<string, string>} */
const AUTHORS = { paused: "The gate", needs_human: "The client or the gate" };

/** @param {Note} note */
function screenshot(note) {
  const image = (/** @type {string} */ src) =>
    Object.assign(el("img", ""), { src, alt: "The screenshot that the client attached" });
  const load = async () => URL.createObjectURL(await (await request(`notes/${note.id}/image`)).blob());
  /** Keeps the image's bytes only until it is drawn. @param {HTMLElement} frame */
  const drawIn = async (frame) => {
    try {
      const picture = image(await load());
      fill(frame, picture);
      await picture.decode().finally(() => URL.revokeObjectURL(picture.src));
    } catch {
      fill(frame, "The image cannot be shown.");
    }
  };
  const thumbnail = button("screenshot", "Loading…", () => {
    const frame = el("div", "enlarged");
    show("The client's own screenshot", frame);
    drawIn(frame);
  });
  const inView = new IntersectionObserver((seen) => {
    if (!seen.some((one) => one.isIntersecting)) return;
    inView.disconnect();
    drawIn(thumbnail);
  });
  inView.observe(thumbnail);
  return kept(note.id, thumbnail);
}

/** @param {Note} note */
export function noteRow(note) {
  const inline = note.kind === "revealed";
  const action = ` ${ACTIONS[note.kind] ?? note.kind} ${inline ? (note.text ?? "") : ""}`;
  const claim = note.by === null && !AUTHORS[note.kind] && pill("claim", "Client's own claim");
  const headline = el("p", "", el("b", "", note.by ?? AUTHORS[note.kind] ?? "The client"), action, claim);
  const quote = !inline && note.text && el("blockquote", "", lines(note.text));
  const image = note.kind === "screenshot" && screenshot(note);
  return keyed(note.id, el("div", "note", clock(note.ts), el("div", "", headline, quote, image)));
}
