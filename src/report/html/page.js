// Draws all parts from the scan and the address, and starts the page.

/** How many matches stand right under the search. */
const FIRST_MATCHES = 4;
/** @type {Port[]} */
let matches = [];
/** The scan and the view that the parts behind the dialog were drawn for. */
let drawnFor = "";
/** @type {Found} */
let found = null;

function drawMatches() {
  const links = matches.slice(0, FIRST_MATCHES).flatMap((port) => [" \u00b7 ", endLink(port, endName(port))]);
  byId("matches").replaceChildren(...(found ? [`${count(matches.length, "port")} found`, ...links] : []));
}

function draw() {
  const focused = document.activeElement?.getAttribute("data-place");
  const view = JSON.stringify(/** @type {ViewKey[]} */ (["q", "sort", "only", "colour"]).map(viewed));
  if (field("search").value !== viewed("q")) field("search").value = viewed("q");
  if (view !== drawnFor) {
    [drawnFor, found] = [view, search(viewed("q"))];
    matches = drawRows(found);
    drawMaps(found);
    drawMatches();
  }
  drawMarks(found);
  drawDialog();
  if (focused && document.activeElement === document.body) {
    /** @type {HTMLElement | null} */ (document.querySelector(`[data-place="${focused}"]`))?.focus({ preventScroll: true });
  }
}

/** Draws all that depends on the scan. */
function showScan() {
  const nodes = new Map(scan.nodes.map((node) => [node.guid, node]));
  for (const name of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-guid]"))) {
    const node = nodes.get(name.dataset.guid ?? "");
    if (node) name.replaceChildren(endLink({ node, number: Number(name.dataset.port) }, name.textContent ?? ""));
  }
  drawnFor = "";
  drawPicture();
  draw();
}

/** Paper has no buttons, so everything is unfolded, and the findings that the lists leave out are added. */
function unfoldForPrint() {
  const folded = [...document.querySelectorAll("details")].filter((details) => !details.open);
  const isCut = document.querySelectorAll("#findings .finding:not(.incident)").length < scan.findings.length;
  const line = (/** @type {Finding} */ it) => element("li", {}, `${it.status} ${it.ends.map(endName).join(" \u2194 ")}: ${it.kind}: ${it.summary}`);
  const all = element("section", {}, isCut && [element("h2", {}, "Every finding"), element("ul", {}, scan.findings.map(line))]);
  folded.forEach((details) => { details.open = true; });
  byId("report").append(all);
  addEventListener("afterprint", () => {
    folded.forEach((details) => { details.open = false; });
    all.remove();
  }, { once: true });
}

for (const link of document.querySelectorAll("nav a")) {
  // Following these would replace the view in the address.
  link.addEventListener("click", (event) => {
    event.preventDefault();
    byId(link.getAttribute("href")?.slice(1) ?? "").scrollIntoView();
  });
}
byId("search").addEventListener("input", () => go({ q: field("search").value }));
byId("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !found || !matches.length) return;
  event.preventDefault();
  go({ link: addressOf(matches[0]) });
});
addEventListener("popstate", draw);
addEventListener("beforeprint", unfoldForPrint);
byId("toolbar").hidden = byId("ports").hidden = false;
showScan();
if (document.body.dataset.round && location.protocol !== "file:") followRounds();
