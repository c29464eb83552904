// Short polls, since a long one would use up one of the browser's six connections to the site.
const POLL_MS = 400;

const main = document.querySelector("main");
const checking = document.querySelector("[role=status]")?.textContent ?? "";

/**
 * @param {string} selector
 * @param {string} text
 */
function show(selector, text) {
  const element = document.querySelector(selector);
  if (element && element.textContent !== text) element.textContent = text;
}

/** @returns {Promise<boolean>} whether to ask again */
async function poll() {
  // A new URL each time gets past a service worker's cache.
  const response = await fetch(`${main?.dataset.ticket}?${Date.now()}`, { cache: "no-store" });
  /** @type { { title: string, detail: string, url?: string } } */
  const news = await response.json();
  const over = Boolean(news.url) || response.status === 410;
  show("title", `${news.title} · writegate`);
  show("h1", news.title);
  show("#detail", news.detail);
  show("[role=status]", over ? "" : checking);
  main?.classList.toggle("waiting", !over);
  if (news.url) location.replace(news.url);
  return !over;
}

/** @returns {boolean} */
function unreachable() {
  show("[role=status]", "The gate cannot be reached. If it has stopped, this hold can no longer be approved.");
  return true;
}

while (await poll().catch(unreachable)) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
