// Short polls, since a long one would use up one of the browser's six connections to the site.
const POLL_MS = 400;

const ticket = document.querySelector("main")?.dataset.ticket;
const status = document.querySelector("[role=status]");

/** @param {string} text */
function say(text) {
  if (status && status.textContent !== text) status.textContent = text;
}

/** @returns {Promise<boolean>} whether to ask again */
async function poll() {
  // A new URL each time gets past a service worker's cache.
  const response = await fetch(`${ticket}?${Date.now()}`, { cache: "no-store" });
  if (response.status === 410) {
    say("The gate no longer knows this hold. Ask a person what became of it, and do not send it again.");
    return false;
  }
  /** @type { { state: string, url?: string } } */
  const hold = await response.json();
  if (hold.url) {
    location.replace(hold.url);
    return false;
  }
  say(hold.state === "sending" ? "Approved. Waiting for the site to answer." : "Waiting for the decision.");
  return true;
}

/** @returns {boolean} */
function unreachable() {
  say("The gate cannot be reached. If it has stopped, this hold can no longer be approved.");
  return true;
}

while (await poll().catch(unreachable)) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
