// Draws all parts from the scan and the address, and starts the page.

/** How many matches stand right under the search. */
const FIRST_MATCHES = 4;
/** @type {Port[]} */
let matches = [];
/** The view that the page behind the dialog was last drawn for. A new scan resets it. */
let drawnFor = "";
/** @type {Found} */
let found = null;

function drawMatches() {
  const node = found ? switchNamed(normalised(viewed("q"))) : undefined;
  // Port 0 is the switch itself, and has no cable.
  const ports = matches.filter((port) => port.number > 0 || matches.length === 1).slice(0, FIRST_MATCHES);
  const links = ports.map((port) => endLink(port, endName(port)));
  if (node && boxes.has(node)) links.unshift(element("a", { href: `#switch=${node.guid}&show=` }, `switch ${node.name}`));
  patch(byId("matches"), found ? [`${count(matches.length, "port")} found`, ...links.slice(0, FIRST_MATCHES).flatMap((link) => [" \u00b7 ", link])] : []);
}

function draw() {
  const view = JSON.stringify(/** @type {ViewKey[]} */ (["q", "sort", "only", "colour", "from", "to", "events"]).map(viewed));
  if (field("search").value !== viewed("q")) field("search").value = viewed("q");
  if (view !== drawnFor) {
    [drawnFor, found] = [view, search(viewed("q"))];
    matches = drawRows(found);
    drawMaps(found);
    drawTimeline(found);
    drawMatches();
  }
  drawMarks(found);
  drawDialog();
  mendTabStops();
}

/** Draws all that depends on the scan. */
function showScan() {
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

byId("search").addEventListener("input", () => go({ q: field("search").value, show: "" }));
byId("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  byId("matches").querySelector("a")?.click();
});
addEventListener("popstate", followAddress);
addEventListener("beforeprint", unfoldForPrint);
addEventListener("resize", () => {
  drawPicture();
  drawMarks(found);
});
byId("tools").hidden = byId("ports").hidden = false;
keepClearOf(byId("toolbar"), document.documentElement);
keepClearOf(byId("cable-bar"), dialog);
drawPicture();
followAddress();
if (isLive) followRounds();
