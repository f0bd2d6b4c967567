// The picture: switches with a bar for their hosts, the links that have findings, and the selection.

/** More highlighted links than this could not be told apart. */
const MOST_SICK_WIRES = 300;
/** The links of the marked switches are drawn only if at most this many are marked. */
const MOST_POINTED = 24;

const picture = byId("picture");
/** @type {Map<FabricNode, Box & { drawn?: HTMLElement }>} */
let boxes = new Map();
let [pictureWidth, pictureHeight] = [WIDEST, 0];
/** The switches that the zoom last moved to. */
let followed = "";

/** The path of a link. Links between the same boxes differ in their `bend`. @param {Box} one @param {Box} other */
function wire(one, other, bend = 0) {
  const [low, high] = one.level <= other.level ? [one, other] : [other, one];
  const [from, to] = [low.x.toFixed(1), high.x.toFixed(1)];
  if (low.level === high.level) {
    const [rise, loop] = [24 + Math.min(24, Math.abs(low.x - high.x) / 12) + 8 * bend, low.x === high.x ? 50 : 0];
    return `M${from} ${low.y}C${low.x - loop} ${low.y - rise} ${high.x + loop} ${high.y - rise} ${to} ${high.y}`;
  }
  const [bottom, offset] = [high.y + high.height, 24 * Math.ceil(bend / 2) * (bend % 2 ? 1 : -1)];
  const curve = bend ? `Q${(low.x + high.x) / 2 + offset} ${(low.y + bottom) / 2 + offset / 2} ` : "L";
  return `M${from} ${low.y.toFixed(1)}${curve}${to} ${bottom.toFixed(1)}`;
}

/** The paths from a switch to its neighbours. @param {FabricNode} node @param {(box: Box) => Box} place */
function wiresOf(node, place = (box) => box, others = neighbours(node)) {
  const own = boxes.get(node);
  return others.flatMap((far) => boxes.get(far) ?? []).map((far) => (own ? wire(place(own), place(far)) : ""));
}

/** One path for each switch, so that the lines darken where many cross, without an element for each. */
function plainWires() {
  const lists = new Map([...boxes.keys()].map((node) => [node, neighbours(node)]));
  const bundles = [...lists].map(([node, all]) => (
    // The lines end at the edge of a tier, so that they do not cross its rows of switches.
    wiresOf(node, (box) => ({ ...box, ...box.band }), all.filter((far) => far.rank >= node.rank || !lists.get(far)?.includes(node)))
  ));
  const opacity = Math.max(0.04, Math.min(0.55, 3 / Math.sqrt(bundles.flat().length)));
  return element("g", { class: "plain", "stroke-opacity": opacity }, bundles.map((bundle) => element("path", { d: bundle.join("") })));
}

function sickWires() {
  const between = scan.findings.filter(({ ends }) => ends.length === 2 && ends.every((end) => boxes.has(end.node)));
  const cables = [...groupedBy(between, ({ ends }) => ends.map(addressOf).sort().join()).values()].map(([worst]) => worst);
  const drawn = cables.slice(0, MOST_SICK_WIRES);
  const pairs = groupedBy(drawn, ({ ends }) => ends.map((end) => end.node.guid).sort().join());
  const bends = new Map([...pairs.values()].flatMap((alike) => alike.map((finding, bend) => [finding, bend])));
  const paths = drawn.map((finding) => {
    const { status, summary, ends } = finding;
    const [one, other] = ends.flatMap((end) => boxes.get(end.node) ?? []);
    const classes = [status, finding.kind === "link-missing" && "gone", finding === scan.findings[0] && "worst"];
    return element("path",
      { d: wire(one, other, bends.get(finding)), class: classes.filter(Boolean).join(" "), "data-key": addressOf(ends[0]), "data-go": `link=${addressOf(ends[0])}` },
      element("title", {}, `${ends.map(endName).join(" \u2194 ")}\n${summary}`));
  });
  patch(byId("picture-note"), cables.length > drawn.length && `Of ${grouped(cables.length)} links with findings, the worst ${drawn.length} are drawn.`);
  // The worst are drawn last, on top.
  return element("g", { class: drawn.length > 60 ? "sick crowded" : "sick" }, paths.reverse());
}

/** A label that points out the worst finding, on its link or at its switch. */
function worstLabel() {
  const [worst] = scan.findings.filter((finding) => rankOf(finding.status) > rankOf("unread"));
  const [one, other] = worst?.ends.flatMap((end) => boxes.get(end.node) ?? []) ?? [];
  if (!one) return null;
  const [x, y] = other ? [(one.x + other.x) / 2, (one.y + other.y) / 2] : [one.x, one.y - 4];
  return element("text", { class: `worst-label ${worst.status}`, x, y }, other ? "worst" : "worst \u2193");
}

/** @param {FabricNode} node @param {Box} box @param {Port[]} hosts The ports at which its hosts' cables were read. */
function switchBox(node, { name, x, y, width, height, font }, hosts) {
  const sickHosts = hosts.filter(linkStatus).length;
  const own = portsOf(node);
  const status = statusOf(own.filter((port) => ["switch", undefined].includes(farEnd(port)?.node.type)));
  const hostsText = count(hosts.length, "host") + (sickHosts ? `, ${sickHosts} flagged` : "");
  const left = x - width / 2;
  return element("g", { role: "button", tabindex: -1, "data-key": node.guid },
    element("title", {}, hosts.length ? `${node.name}\n${hostsText}` : node.name),
    element("rect", { class: `box ${status}`, x: left, y, width, height, rx: height / 6 }),
    element("text", { class: "name", x, y: y + height / 2, "font-size": font }, name.length > 30 ? `${name.slice(0, 29)}\u2026` : name),
    hosts.length && element("rect", { class: `hosts ${statusOf(hosts)}`, x: left, y: y + height * 1.08, width, height: height / 5, rx: 1 }));
}

/** Draws the picture anew, as each scan and each width of the window needs. */
function drawPicture() {
  pictureWidth = Math.max(NARROWEST, Math.min(WIDEST, byId("report").clientWidth));
  const layout = layOut(pictureWidth);
  [boxes, pictureHeight] = [layout.boxes, layout.height];
  // Collect the hosts' cables from either end, since a scan of adapters alone has no switch ports.
  const cables = scan.ports.flatMap((port) => {
    const [near, far] = port.node.type === "switch" ? [port, farEnd(port)] : [farEnd(port), port];
    return near && far && !["switch", "sharp"].includes(far.node.type) ? [/** @type {const} */ ([addressOf(near), { node: near.node, port }])] : [];
  });
  const hosts = groupedBy(new Map(cables).values(), (cable) => cable.node);
  const drawn = [...boxes].map(([node, box]) => switchBox(node, box, hosts.get(node)?.map((it) => it.port) ?? []));
  patch(picture, plainWires(), element("path", { id: "own-wires" }), element("path", { id: "shown-wire" }), element("g", {}, layout.headings), sickWires(),
    element("g", { id: "boxes", "data-columns": 1 }, drawn), worstLabel());
  const shown = itemsOf(byId("boxes"));
  [...boxes.values()].forEach((box, index) => { box.drawn = shown[index]; });
  byId("fabric").hidden = boxes.size === 0;
  applyZoom();
}

/** The switches of the picture that these ports are on. For a single cable, that is either end. @param {Port[]} ports */
function switchesAt(ports) {
  const ends = ports.flatMap((port) => (boxes.has(port.node) && ports.length > 1 ? [port] : [port, farEnd(port)]));
  return [...new Set(ends.flatMap((end) => (end && boxes.has(end.node) ? end.node : [])))];
}

/** Marks the picked switch, or those that a cable or the search points at, and their neighbours. @param {Found} found */
function drawMarks(found) {
  const picked = [viewedSwitch() ?? []].flat().filter((node) => boxes.has(node));
  const cables = viewedPorts(viewed("link") ? "link" : "show");
  const sought = switchesAt(cables.length ? cables : [...(found?.exact.size ? found.exact : found?.all ?? [])]);
  const pointed = new Set([...sought, ...picked]);
  const wired = pointed.size <= MOST_POINTED ? [...pointed] : [];
  // One cable is shown by itself, since the other links of its switches would hide it.
  const spread = cables.length === 1 ? picked : wired;
  const near = new Set(spread.flatMap(neighbours));
  for (const [node, { drawn }] of boxes) {
    drawn?.setAttribute("class", pointed.has(node) ? "pointed" : near.has(node) ? "near" : "");
    drawn?.setAttribute("aria-pressed", String(picked.includes(node)));
  }
  picture.classList.toggle("pointing", pointed.size > 0);
  byId("own-wires").setAttribute("d", spread.flatMap((node) => wiresOf(node)).join(""));
  byId("shown-wire").setAttribute("d", cables.length === 1 ? wiresOf(sought[0], undefined, sought.slice(1)).join("") : "");
  const names = cables.length === 1 ? endsOf(cables[0]).map(endName).join(" \u2194 ") : wired.map((node) => node.name).join(", ");
  patch(byId("pointed"), wired.length > 0 && `Marked: ${names}`);
  patch(byId("picked"), picked.map((node) => heatMap(node, null)));
  const guids = sought.map((node) => node.guid).join();
  if (guids !== followed && sought.length <= MOST_POINTED && !viewed("link")) zoomTo(sought, zoom.chosen);
  if (!viewed("link")) followed = guids;
}

picture.addEventListener("click", ({ target }) => {
  const guid = /** @type {Element} */ (target).closest("#boxes > g")?.getAttribute("data-key");
  if (guid) go({ switch: viewedSwitch()?.guid === guid ? "" : guid, show: "" });
});
