// A page from `ibsweep serve` shows each new round, and says when it is out of date.

const POLL_MS = 2000;
const TIMEOUT_MS = 10000;

/** The page as it came, for saving. A copy on a disk is not live. */
let pageText = `<!doctype html>\n${document.documentElement.outerHTML}`;

/** @param {string} path Relative, so that it also works behind a proxy. */
async function fetched(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.text();
}

/** Puts a later round in the place of this one. @param {string} text */
function showRound(text) {
  const next = new DOMParser().parseFromString(text, "text/html");
  // A round that could not scan has nothing to show, so the last good one stays.
  if (next.body.dataset.round === "failed") return;
  const keyOf = (/** @type {Element} */ details) => details.id || details.parentElement?.querySelector("h3")?.textContent;
  const opened = new Set([...document.querySelectorAll("details[open]")].map(keyOf));
  const place = scrollY;
  [pageText, document.title, document.body.dataset.round] = [text, next.title, next.body.dataset.round];
  for (const id of ["taken", "report", "data"]) byId(id).replaceChildren(...next.getElementById(id)?.childNodes ?? []);
  for (const details of document.querySelectorAll("details")) details.open = opened.has(keyOf(details));
  scan = readScan();
  const top = byId("fabric").getBoundingClientRect().top;
  showScan();
  // The browser keeps the scroll position only in parts that were not replaced.
  if (top > 0) scrollTo(0, place);
}

/** @param {number} seconds */
const ageText = (seconds) => (seconds < 120 ? `${Math.round(seconds)} s` : seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`);

async function followRounds() {
  let scanned = Date.now();
  byId("live").hidden = false;
  byId("save").addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([pageText.replace(/<body [^>]*>/, "<body>")], { type: "text/html" }));
    element("a", { href, download: `ibsweep-${new Date(scanned).toISOString().slice(0, 19).replaceAll(":", "")}Z.html` }).click();
    URL.revokeObjectURL(href);
  });
  for (;;) {
    let trouble;
    try {
      /** @type {{ round: string, age_seconds: number, trouble: string | null }} */
      const state = JSON.parse(await fetched("round"));
      if (state.round !== document.body.dataset.round && state.round !== "failed") showRound(await fetched("."));
      scanned = Date.now() - state.age_seconds * 1000;
      trouble = state.trouble && `The server cannot scan: ${state.trouble}`;
    } catch {
      trouble = "The server does not answer";
    }
    const age = ageText((Date.now() - scanned) / 1000);
    byId("age").textContent = `${age} old`;
    byId("stale").textContent = trouble ? `${trouble}. This page is ${age} old.` : "";
    document.body.classList.toggle("stale", Boolean(trouble));
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}
