// A page from `ibsweep serve` shows each new round, and says when it is out of date.

const POLL_MS = 2000;
const TIMEOUT_MS = 10000;
/** A new round is held back while the mouse button is down, but for no longer than this. */
const LONGEST_PRESS_MS = 10000;
/** The name of the round while the server knows no scan. */
const NO_ROUND = "failed";
const CARDS = "#first-incidents > li, #later-incidents > li";

const isLive = Boolean(document.body.dataset.round) && location.protocol !== "file:";
/** The page as it came, for saving. */
let pageText = isLive ? `<!doctype html>\n${document.documentElement.outerHTML}` : "";
let pageTitle = document.title;
/** When the scan on show was made, by this browser's clock. It is NaN if there is none. */
let scannedAt = Date.parse(document.body.dataset.round ?? "");
/** Why the page is behind the fabric, if it is. */
let outdated = byId("stale").textContent ?? "";
let pressedAt = 0;

/** @param {string} path Relative, so that it also works behind a proxy. */
async function fetched(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.text();
}

/** Puts a later round in the place of this one. Returns whether it did. @param {string} text */
function showRound(text) {
  const next = new DOMParser().parseFromString(text, "text/html");
  // What is under the pointer must not move in the middle of a click or a selection.
  if (next.body.dataset.round === NO_ROUND || Date.now() - pressedAt < LONGEST_PRESS_MS) return false;
  [pageText, pageTitle, document.body.dataset.round] = [text, next.title, next.body.dataset.round];
  holdStill(() => {
    const cards = new Map([...document.querySelectorAll(CARDS)].map((card) => [keyOf(card), card]));
    for (const id of ["taken", "sections", "report", "cables", "managers"]) patch(byId(id), [...next.getElementById(id)?.childNodes ?? []]);
    // A card that has moved between the folded and the unfolded ones is still the same card.
    for (const card of document.querySelectorAll(CARDS)) {
      const earlier = cards.get(keyOf(card));
      if (earlier && !earlier.isConnected) card.replaceWith(patchNode(earlier, card));
    }
    scan = readScan(next);
    showScan();
  });
  return true;
}

/** Shows the scan's age and any notice in the page's bar, the dialog's bar and the tab's title. */
function showAge() {
  const age = Number.isNaN(scannedAt) ? "" : `${ageText(Math.max(0, Date.now() - scannedAt) / 1000)} old`;
  document.querySelectorAll(".age").forEach((place) => patch(place, age));
  document.querySelectorAll(".notice").forEach((place) => patch(place, outdated));
  document.body.classList.toggle("stale", Boolean(outdated));
  const remarks = [outdated && "Out of date", age].filter(Boolean).join(", ");
  document.title = remarks ? `(${remarks}) ${pageTitle}` : pageTitle;
}

async function poll() {
  try {
    /** @type {{ round: string, age_seconds: number, outdated: string | null }} */
    const state = JSON.parse(await fetched("round"));
    const time = Date.now() - state.age_seconds * 1000;
    // A server that has restarted may know no scan. Its age is then not that of the scan on show.
    const isShown = state.round !== NO_ROUND && (state.round === document.body.dataset.round || showRound(await fetched(".")));
    if (isShown) scannedAt = time;
    outdated = state.outdated ?? "";
  } catch {
    outdated = "The server does not answer.";
  }
  showAge();
  setTimeout(poll, POLL_MS);
}

function followRounds() {
  byId("save").hidden = false;
  byId("save").addEventListener("click", () => {
    // Remove `data-round`, so that the saved copy does not poll the server.
    const href = URL.createObjectURL(new Blob([pageText.replace(/<body data-round="[^"]*"/, "<body")], { type: "text/html" }));
    element("a", { href, download: `ibsweep-${new Date(scannedAt || Date.now()).toISOString().slice(0, 19).replaceAll(":", "")}Z.html` }).click();
    URL.revokeObjectURL(href);
  });
  addEventListener("pointerdown", ({ button }) => { pressedAt = button === 0 ? Date.now() : 0; });
  for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => { pressedAt = 0; });
  // Update the age on its own timer, so that it keeps counting while a request hangs.
  setInterval(showAge, 1000);
  poll();
}
