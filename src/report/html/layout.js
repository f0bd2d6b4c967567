// Where each switch goes in the picture: by tier, and within a tier by pod, rail or chassis.
// Sizes are in SVG units.

/** The picture has about one unit for each pixel of the window, within these widths. */
const [NARROWEST, WIDEST] = [420, 1200];
const GUTTER = 84;
const GROUP_GAP = 10;
/** The width of a character, and the height of a box, for a font of size 1. */
const [CHARACTER, LINE] = [0.62, 2.1];
const LARGEST_FONT = 12;
/**
 * The most rows that a tier may take to keep its names readable, and the number of rows for a tier that is
 * too large for that.
 */
const [NAMED_ROWS, DENSE_ROWS] = [6, 10];

/**
 * @typedef {object} Box
 * @property {string} name
 * @property {number} x The position of its middle.
 * @property {number} y The position of its top.
 * @property {number} width
 * @property {number} height
 * @property {number} font
 * @property {number} level
 * @property {{ y: number, height: number }} band The vertical extent of its tier.
 */

/** The switches that a switch has links to. @param {FabricNode} node */
const neighbours = (node) => [...new Set(portsOf(node).flatMap((port) => (port.peer?.node.type === "switch" ? port.peer.node : [])))];

/** The words that all these names start with, and those that they end with. @param {string[]} names */
function sharedEnds(names) {
  const words = names.map((name) => name.match(/[^-_.:;/ ]+|./g) ?? []);
  const most = Math.min(...words.map((list) => list.length)) - 1;
  const shared = (/** @type {(index: number) => number} */ at, /** @type {number} */ limit) => {
    let length = 0;
    while (length < limit && words.every((list) => list.at(at(length)) === words[0].at(at(length)))) length += 1;
    return length;
  };
  const start = shared((index) => index, most);
  const end = shared((index) => -1 - index, most - start);
  return [words[0].slice(0, start).join(""), words[0].slice(words[0].length - end).join("")];
}

/** The adapter that most hosts have on this leaf, such as `mlx5_0`. @param {FabricNode} leaf */
function railOf(leaf) {
  const devices = portsOf(leaf).flatMap(({ peer }) => (peer?.node.type === "ca" && !peer.node.name.includes("Mellanox") ? peer.node.name.split(" ")[1] ?? "" : []));
  return [...groupedBy(devices, String)].find(([, alike]) => 2 * alike.length > devices.length)?.[0] ?? "";
}

/**
 * Finds the pods: numbers each set of switches that the links between two adjacent tiers connect.
 * @param {FabricNode[][]} pair
 */
function pods([lower, upper = []]) {
  const [members, pod] = [new Set([...lower, ...upper]), /** @type {Map<FabricNode, number>} */ (new Map())];
  for (const [number, start] of [...members].entries()) {
    for (const queue = [start]; queue.length;) {
      const node = /** @type {FabricNode} */ (queue.pop());
      if (members.has(node) && !pod.has(node) && pod.set(node, number)) queue.push(...neighbours(node));
    }
  }
  return pod;
}

/** A tier's switches in groups, each with its heading. @param {number} level */
function groupsOf(level) {
  const tier = scan.tiers[level];
  const pod = level + 1 < scan.tiers.length && level < 2 ? pods(scan.tiers.slice(0, 2)) : new Map();
  const isChassis = groupedBy(tier, (node) => node.chassis).size * 2 <= tier.length;
  const rails = new Map(tier.map((node) => [node, level === 0 && !isChassis ? railOf(node) : ""]));
  const byPod = groupedBy(tier, (node) => (isChassis ? node.chassis : pod.get(node)));
  const byRail = groupedBy(tier.slice().sort((a, b) => collator.compare(rails.get(a) ?? "", rails.get(b) ?? "")), (node) => rails.get(node));
  // Groups of one or two would only add clutter.
  const fits = (/** @type {Map<unknown, FabricNode[]>} */ groups) => groups.size > 1 && groups.size * 2 < tier.length;
  const groups = fits(byPod) ? [...byPod.values()] : fits(byRail) ? [...byRail.values()] : [tier];
  return groups.map((nodes, index) => {
    const chassis = /[^;:]+(?=:)/.exec(nodes[0].name)?.[0] ?? `chassis ${index + 1}`;
    const heading = !fits(byPod) ? `rail ${rails.get(nodes[0]) || "unknown"}` : isChassis ? chassis : `pod ${index + 1}`;
    return { nodes: nodes.slice().sort((a, b) => a.rank - b.rank), heading: groups.length > 1 ? heading : "" };
  });
}

/** Places the switches, top tier first. Returns their boxes, the headings, and the height. @param {number} whole The width. */
function layOut(whole) {
  /** @type {Map<FabricNode, Box>} */
  const boxes = new Map();
  /** @type {HTMLElement[]} */
  const headings = [];
  let top = 40;
  for (const [level, tier] of [...scan.tiers.entries()].reverse().filter(([, tier]) => tier.length)) {
    const groups = groupsOf(level);
    const fullNames = tier.map((node) => node.name.replace(/^.* \(0x\w{10}(\w{6})\)$/, "$1").replace(/^MF0;/, ""));
    const [start, end] = fullNames.some((name) => name.length > 12) && tier.length > 1 ? sharedEnds(fullNames) : ["", ""];
    const names = new Map(tier.map((node, index) => [node, fullNames[index].slice(start.length, fullNames[index].length - end.length)]));
    const letters = Math.min(30, Math.max(...[...names.values()].map((name) => name.length))) + 2;
    const room = whole - GUTTER - Math.min(whole / 4, GROUP_GAP * (groups.length - 1));
    const pitchWith = (/** @type {number} */ rows) => room / groups.reduce((sum, it) => sum + Math.ceil(it.nodes.length / rows), 0);
    let rows = 1;
    while (rows < DENSE_ROWS && pitchWith(rows) < letters * CHARACTER * 10 && (rows < NAMED_ROWS || pitchWith(rows) < 30)) rows += 1;
    const pitch = pitchWith(rows);
    const width = Math.min(pitch * 0.92, 190);
    const font = Math.min(LARGEST_FONT, width / (letters * CHARACTER));
    const height = Math.max(font * LINE, 9);
    const rowHeight = height * (level === 0 ? 1.6 : 1.25);
    rows = Math.min(rows, Math.max(...groups.map((group) => group.nodes.length)));
    const band = { y: top, height: (rows - 1) * rowHeight + height };
    let left = GUTTER;
    for (const { nodes, heading } of groups) {
      const span = Math.ceil(nodes.length / rows) * pitch;
      nodes.forEach((node, index) => {
        const [x, y] = [left + (Math.floor(index / rows) + 0.5) * pitch, top + (index % rows) * rowHeight];
        boxes.set(node, { name: names.get(node) ?? "", x, y, width, height, font, level, band });
      });
      const size = Math.min(11, span / (heading.length * CHARACTER));
      if (heading) headings.push(element("text", { class: "group", x: left + span / 2, y: top + rows * rowHeight + 11, "font-size": size }, heading));
      left += span + (whole - GUTTER - room) / Math.max(1, groups.length - 1);
    }
    const lines = [level === 0 ? "Leaves" : `Tier ${level + 1}`, count(tier.length, "switch"), start + end && `${start}\u2026${end}`];
    headings.push(...lines.map((line, index) => (
      element("text", { x: 0, y: top + 11 + 15 * index, "font-size": Math.min(12, (GUTTER - 4) / (line.length * CHARACTER)), "font-weight": index ? 400 : 700 }, line)
    )));
    top += rows * rowHeight + 110;
  }
  return { boxes, headings, height: Math.max(1, top - 60) };
}
