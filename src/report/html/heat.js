// A heat map of each switch's ports.

/**
 * @typedef {object} Measure
 * @property {string} name
 * @property {string} hue
 * @property {(port: Port) => number | null | undefined} of
 * @property {(value: number) => string} text
 * @property {number} [top] The value of the strongest colour, if it is not the highest there is.
 * @property {boolean} [logarithmic]
 */

/** @returns {Measure[]} */
function measures() {
  const percent = (/** @type {number} */ value) => `${value.toFixed(1)}%`;
  /** @type {Measure} */
  const errors = { name: scan.hasRates ? "new errors" : "errors", hue: "critical", of: (port) => port.errors, text: grouped, logarithmic: true };
  return scan.hasRates ? [
    errors,
    { name: "link in use", hue: "clean", of: (port) => port.load?.[2], text: percent, top: 100 },
    { name: "time waiting", hue: "warning", of: (port) => port.load?.[3], text: percent },
  ] : [
    errors,
    { name: "data sent", hue: "clean", of: (port) => totalOf(port, "PortXmitData"), text: dataSize },
    { name: "ticks waiting", hue: "warning", of: (port) => totalOf(port, "PortXmitWait"), text: grouped, logarithmic: true },
  ];
}

/** The names of the measures in the address. They are the same with and without rates. */
const COLOURS = ["", "traffic", "waiting"];
let measure = { ...measures()[0], top: 0 };

/** @param {Port[]} ports */
const peak = (ports) => ports.reduce((top, port) => Math.max(top, measure.of(port) ?? 0), 0);

/**
 * A value's colour strength, from 0 to 1. Any value above zero gets a visible colour, so that a single error
 * shows.
 * @param {number} value
 */
function heat(value) {
  if (!value) return 0;
  return measure.logarithmic ? 0.25 + 0.75 * Math.log1p(value) / Math.log1p(measure.top) : 0.06 + 0.94 * Math.min(1, value / measure.top);
}

/** @param {Port} port @param {Found} found */
function cell(port, found) {
  const [value, status, far] = [measure.of(port), linkStatus(port), farEnd(port)];
  const classes = [
    status && `marked ${status}`,
    port.read === "failed" ? "failed" : stateOf(port) === "disabled" ? "disabled" : stateOf(port) === "down" && !value && "vacant",
    heat(value ?? 0) > 0.7 && "hot",
    found && !found.all.has(port) && "other",
  ];
  const lines = [
    `Port ${port.number}${port.label && port.label !== String(port.number) ? ` (${port.label})` : ""}, ${port.link}`,
    far && `to ${endName(far)}`,
    typeof value === "number" && `${measure.name}: ${measure.text(value)}`,
    ...port.findings.map((finding) => `${finding.status}: ${finding.summary}`),
  ];
  return element("button", {
    class: classes.filter(Boolean).join(" "),
    style: `--share: ${Math.round(heat(value ?? 0) * 100)}%`,
    title: lines.filter(Boolean).join("\n"),
    tabindex: -1,
    "data-key": port.number,
    "data-go": `link=${addressOf(port)}`,
  }, String(port.number));
}

/** @param {FabricNode} node @param {Found} found */
function heatMap(node, found) {
  const own = portsOf(node);
  const columns = own.length <= 21 ? own.length : Math.ceil(own.length / Math.max(2, Math.ceil(own.length / 22)));
  const external = own.filter((port) => port.number > 0);
  const state = own.length && own.every((port) => port.read === "gone") ? "gone"
    : external.length < node.portCount ? `${external.length} of its ${node.portCount} ports in this scan`
      : `${external.filter((port) => port.peer).length} of ${count(external.length, "port")} linked`;
  const cells = own.map((port) => cell(port, found));
  return element("div", { class: "map", "data-key": node.guid },
    element("h3", { title: node.guid }, element("span", {}, node.name), element("span", { class: "muted" }, state)),
    element("div", { class: "cells", role: "group", "aria-label": node.name, style: `--columns: ${columns}`, "data-columns": columns }, cells),
    node.health && element("p", { class: `health ${node.healthStatus}` }, node.health));
}

const showMaps = pager({
  into: byId("maps"), name: "maps", size: 12, noun: "switch",
  draw: (/** @type {{ node: FabricNode, found: Found }} */ { node, found }) => heatMap(node, found),
});

/** @param {Found} found */
function drawMaps(found) {
  const [all, chosen] = [measures(), Math.max(0, COLOURS.indexOf(viewed("colour")))];
  const ports = scan.ports.filter((port) => port.node.type === "switch");
  measure = { top: 0, ...all[chosen] };
  measure.top ||= peak(ports);
  patch(byId("measure"), COLOURS.map((value, index) => element("option", { value }, all[index].name)));
  field("measure").value = COLOURS[chosen];
  byId("colour").hidden = !scan.hasCounters;
  document.body.style.setProperty("--heat", `var(--${measure.hue})`);
  patch(byId("scale"), "0", element("i", {}), measure.text(measure.top));
  byId("scale").hidden = measure.top === 0;
  byId("switches").hidden = ports.length === 0;
  byId("health-note").hidden = !scan.hasCounters || ports.some((port) => port.node.health);
  const ranked = [...groupedBy(ports, (port) => port.node)].filter(([, own]) => !found || own.some((port) => found.all.has(port))).map(([node, own]) => (
    // While errors are shown, switches with findings come first. Under another measure, they are ranked by
    // that measure.
    { node, found, isExact: own.some((port) => found?.exact.has(port)), status: chosen ? 0 : rankOf(worse(statusOf(own), node.healthStatus)), top: peak(own) }
  ));
  ranked.sort((a, b) => +b.isExact - +a.isExact || b.status - a.status || b.top - a.top || a.node.rank - b.node.rank);
  showMaps(ranked, viewed("q"));
}

byId("measure").addEventListener("change", () => go({ colour: field("measure").value }));
