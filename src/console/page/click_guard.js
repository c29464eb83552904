// Keeps a click from landing on something that the person did not aim at.
import { button } from "./dom.js";

/** Longer than a double click, and than it takes to notice that something has moved. */
const SETTLE_MS = 600;

let settling = 0;
/** @type {{y: number, touch: boolean} | null} */
let pointer = null;

for (const name of /** @type {const} */ (["pointermove", "pointerdown"])) {
  addEventListener(name, (event) => (pointer = { y: event.clientY, touch: event.pointerType !== "mouse" }));
}

/** A touch screen has no hover, so there any element may be about to be clicked. @param {Element} element */
export const mayBeClicked = (element) => pointer?.touch || element.matches(":hover");

/** @param {Iterable<Element>} buttons @param {boolean} inert */
function setInert(buttons, inert) {
  for (const one of buttons) one.ariaDisabled = String(inert);
}

/** Call when the layout has changed: for a moment, no guarded button takes a click. */
export function layoutChanged() {
  const all = () => document.querySelectorAll(".guarded");
  setInert(all(), true);
  clearTimeout(settling);
  settling = setTimeout(() => {
    settling = 0;
    setInert(all(), false);
  }, SETTLE_MS);
}

document.addEventListener("visibilitychange", layoutChanged);

/** A button that acts at once. It ignores a click just after it appears, and the second of a double click.
 * @param {string} classes @param {string} label @param {() => unknown} press */
export function guardedButton(classes, label, press) {
  const element = button(`guarded ${classes}`, label, (event) => {
    if (event.detail < 2 && element.ariaDisabled !== "true") return press();
  });
  setInert([element], true);
  setTimeout(() => setInert([element], settling !== 0), SETTLE_MS);
  return element;
}

/**
 * Makes a change to the cards, then scrolls so that the buttons nearest the pointer are where they
 * were. Nothing in a card shrinks meanwhile, since the page cannot scroll above its top.
 * @param {() => void} change
 */
export function keepButtonsInPlace(change) {
  const bars = [...document.querySelectorAll("#queue:not([hidden]) .decision")];
  const top = (/** @type {Element} */ bar) => bar.getBoundingClientRect().top;
  const before = bars.map(top);
  const distances = before.map((y) => Math.abs(y - (pointer?.y ?? 0)));
  const nearest = distances.indexOf(Math.min(...distances));
  const parts = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".card > *"));
  const heights = [...parts].map((part) => part.getBoundingClientRect().height);
  change();
  parts.forEach((part, at) => {
    if (part.getBoundingClientRect().height < heights[at]) part.style.minHeight = `${heights[at]}px`;
  });
  if (nearest < 0) return;
  scrollBy(0, top(bars[nearest]) - before[nearest]);
  if (bars.some((bar, at) => Math.abs(top(bar) - before[at]) > 1)) layoutChanged();
}
