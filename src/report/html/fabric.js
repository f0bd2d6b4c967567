// The picture: switches with a bar for their hosts, the links that have findings, and the selection.

/** More highlighted links than this could not be told apart. */
const MOST_SICK_WIRES = 300;
/** The most switches that are marked with their links. */
const MOST_POINTED = 24;
/** In pixels on the screen. */
const SMALLEST_FONT = 6.5;
const MOST_ZOOM = 16;

const picture = byId("picture");
/** @type {Map<FabricNode, Box & { drawn?: HTMLElement }>} */
let boxes = new Map();
let pictureHeight = 0;
/** The top left corner of what is shown, and the magnification. */
const zoom = { x: 0, y: 0, scale: 1 };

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
    // They end at the edge of a tier, which keeps its rows clear.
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
      { d: wire(one, other, bends.get(finding)), class: classes.filter(Boolean).join(" "), click: () => go({ link: addressOf(ends[0]) }) },
      element("title", {}, `${ends.map(endName).join(" \u2194 ")}\n${summary}`));
  });
  byId("picture-note").textContent = cables.length > drawn.length ? `Of ${grouped(cables.length)} links with findings, the worst ${drawn.length} are drawn.` : "";
  // The worst are drawn last, on top.
  return element("g", { class: drawn.length > 60 ? "sick crowded" : "sick" }, paths.reverse());
}

/** A label by the worst finding, on its link or under the switch that it hangs from. */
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
  const pick = () => go({ switch: viewed("switch") === node.guid ? "" : node.guid });
  const box = element("g", { role: "button", "data-place": node.guid, click: pick },
    element("title", {}, hosts.length ? `${node.name}\n${hostsText}` : node.name),
    element("rect", { class: `box ${status}`, x: left, y, width, height, rx: height / 6 }),
    element("text", { class: "name", x, y: y + height / 2, "font-size": font }, name.length > 30 ? `${name.slice(0, 29)}\u2026` : name),
    hosts.length && element("rect", { class: `hosts ${statusOf(hosts)}`, x: left, y: y + height * 1.08, width, height: height / 5, rx: 1 }));
  box.addEventListener("keydown", ({ key }) => key === "Enter" && pick());
  return box;
}

/** Draws the picture anew, as each scan needs. */
function drawPicture() {
  const layout = layOut();
  [boxes, pictureHeight] = [layout.boxes, layout.height];
  // From either end, since a scan of adapters alone has no switch ports.
  const cables = scan.ports.flatMap((port) => {
    const [near, far] = port.node.type === "switch" ? [port, farEnd(port)] : [farEnd(port), port];
    return near && far && !["switch", "sharp"].includes(far.node.type) ? [/** @type {const} */ ([addressOf(near), { node: near.node, port }])] : [];
  });
  const hosts = groupedBy(new Map(cables).values(), (cable) => cable.node);
  const drawn = [...boxes].reverse().map(([node, box]) => (box.drawn = switchBox(node, box, hosts.get(node)?.map((it) => it.port) ?? [])));
  picture.replaceChildren(element("g", {},
    plainWires(), element("path", { id: "own-wires" }), layout.headings, sickWires(),
    oneTabStop(element("g", {}, drawn.reverse()), drawn, 1), worstLabel()));
  byId("fabric").hidden = boxes.size === 0;
  zoomBy(1);
}

/** Marks the picked switch, or those that the open cable or the search points at, and their neighbours. @param {Found} found */
function drawMarks(found) {
  const picked = [...boxes.keys()].find((node) => node.guid === viewed("switch"));
  const cable = viewedPort();
  const ports = cable ? [cable] : [...(found?.exact.size ? found.exact : found?.all ?? [])];
  const switchOf = (/** @type {Port} */ port) => (boxes.has(port.node) && ports.length > 1 ? [port] : [port, farEnd(port)]);
  const pointed = new Set(ports.flatMap(switchOf).flatMap((end) => (end && boxes.has(end.node) ? end.node : [])).concat(picked ?? []));
  const wired = pointed.size <= MOST_POINTED ? [...pointed] : [];
  const near = new Set(wired.flatMap(neighbours));
  for (const [node, { drawn }] of boxes) drawn?.setAttribute("class", pointed.has(node) ? "pointed" : near.has(node) ? "near" : "");
  picture.classList.toggle("pointing", pointed.size > 0);
  byId("own-wires").setAttribute("d", wired.flatMap((node) => wiresOf(node)).join(""));
  byId("pointed").textContent = wired.length ? `Marked: ${wired.map((node) => node.name).join(", ")}` : "";
  byId("picked").replaceChildren(...(picked ? [heatMap(picked, null)] : []));
}

/**
 * Magnifies about a point, which is given as shares of the picture's width and height.
 * @param {number} factor @param {number[]} point */
function zoomBy(factor, point = [0.5, 0.5]) {
  const [across, down] = point;
  const scale = Math.max(1, Math.min(MOST_ZOOM, zoom.scale * factor));
  const shifted = (/** @type {number} */ corner, /** @type {number} */ size, /** @type {number} */ share) => (
    Math.max(0, Math.min(size - size / scale, corner + share * size * (1 / zoom.scale - 1 / scale)))
  );
  Object.assign(zoom, { x: shifted(zoom.x, WIDTH, across), y: shifted(zoom.y, pictureHeight, down), scale });
  picture.setAttribute("viewBox", `${zoom.x} ${zoom.y} ${WIDTH / scale} ${pictureHeight / scale}`);
  picture.classList.toggle("zoomed", scale > 1);
  picture.style.setProperty("--zoom", String(scale));
  const pixels = scale * picture.clientWidth / WIDTH;
  for (const { drawn, font } of boxes.values()) drawn?.toggleAttribute("data-named", font * pixels >= SMALLEST_FONT);
}

/** @param {MouseEvent} event */
function sharesOf({ clientX, clientY }) {
  const { left, top, width, height } = picture.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

/** The middle of the first marked switch, as shares of what is shown. */
function pointOfInterest() {
  const box = [...boxes.values()].find(({ drawn }) => drawn?.classList.contains("pointed"));
  return box ? [(box.x - zoom.x) * zoom.scale / WIDTH, (box.y - zoom.y) * zoom.scale / pictureHeight] : [0.5, 0.5];
}

let dragged = 0;
picture.addEventListener("pointerdown", () => { dragged = 0; });
picture.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
  if (buttons !== 1) return;
  const units = WIDTH / zoom.scale / picture.clientWidth;
  dragged += Math.abs(movementX) + Math.abs(movementY);
  Object.assign(zoom, { x: zoom.x - movementX * units, y: zoom.y - movementY * units });
  zoomBy(1);
});
picture.addEventListener("click", (event) => dragged > 5 && event.stopPropagation(), { capture: true });
picture.addEventListener("wheel", (event) => {
  // Until the reader has zoomed in, the wheel is for scrolling the page.
  if (!event.ctrlKey && zoom.scale === 1) return;
  event.preventDefault();
  zoomBy(2 ** (-event.deltaY / 300), sharesOf(event));
});
byId("zoom-in").addEventListener("click", () => zoomBy(2, pointOfInterest()));
byId("zoom-out").addEventListener("click", () => zoomBy(0.5));
byId("zoom-all").addEventListener("click", () => zoomBy(0));
addEventListener("resize", () => zoomBy(1));
