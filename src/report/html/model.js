// Unpacks the rows of data.rs, and holds what the parts of the page share.
// Text goes into the page only through element(), and so never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

/** How bad a port, link or switch is. Each name is also a CSS class. */
const RANKS = { "": 0, info: 1, unread: 2, warning: 3, critical: 4 };
const worse = (a, b) => (RANKS[b] > RANKS[a] ? b : a);

const counters = data.counters.map(([name, meaning, isError]) => ({ name, meaning, isError }));
const nodes = data.nodes.map(([name, guid, type, description]) => (
  { name, guid, type, description, ports: new Map() }
));
const toEnd = ([node, number]) => ({ node: nodes[node], number });
const portAt = (end) => end?.node.ports.get(end.number);
const endName = (end) => `${end.node.name} port ${end.number}`;

function toValue([counter, total, rise, flags]) {
  const [exceeded, saturated, impossible] = [flags & 1, flags & 2, flags & 4];
  const isError = counters[counter].isError && !impossible;
  return { counter: counters[counter], total, rise, judged: rise ?? total, exceeded, saturated, impossible, isError };
}

function toPort([own, peer, lid, link, read, packed, load, physical]) {
  const values = packed.map(toValue);
  const errors = values.filter((value) => value.isError);
  const [txGbps, rxGbps, usedPercent, waitingPercent] = load ?? [];
  const port = {
    node: nodes[own[0]], number: own[1], peer: peer && toEnd(peer), lid, link: data.texts[link], read,
    values, txGbps, rxGbps, usedPercent, waitingPercent,
    physical: physical.map((text) => data.texts[text]),
    errors: read === "ok" ? errors.reduce((sum, value) => sum + Number(value.judged), 0) : null,
    status: read === "failed" ? "unread" : "",
    findings: [],
  };
  port.node.ports.set(port.number, port);
  return port;
}

const ports = data.ports.map(toPort);
const findings = data.findings.map(([severity, kind, summary, ends]) => (
  { severity: data.texts[severity], kind: data.texts[kind], summary: data.texts[summary], ends: ends.map(toEnd) }
));
for (const finding of findings) {
  for (const port of new Set(finding.ends.map(portAt).filter(Boolean))) {
    port.findings.push(finding);
    port.status = worse(port.status, finding.severity);
  }
}

const hasCounters = ports.some((port) => port.read === "ok");
const hasRates = ports.some((port) => port.txGbps !== undefined);
const valueOf = (port, name) => port.values.find((value) => value.counter.name === name);
const totalOf = (port, name) => {
  const value = valueOf(port, name);
  return value && !value.impossible ? Number(value.total) : null;
};

/** A port's own status, or that its far end was not read. */
const linkStatus = (port) => worse(port.status, portAt(port.peer)?.read === "failed" ? "unread" : "");

const collator = new Intl.Collator("en", { numeric: true });
nodes.slice().sort((a, b) => collator.compare(a.name, b.name)).forEach((node, rank) => { node.rank = rank; });

const digits = new Intl.NumberFormat("en");
/** Takes a number, or the string that stands for one too large for a double. */
const grouped = (value) => digits.format(typeof value === "string" ? BigInt(value) : value);
const count = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : noun.endsWith("ch") ? "es" : "s"}`;
const bounded = (value, text) => (value.saturated ? `\u2265${text}` : text);

function dataSize(words) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const bytes = Number(words) * 4;
  const step = Math.max(0, Math.floor(Math.log2(bytes) / 10));
  return `${(bytes / 1024 ** step).toFixed(step && 1)} ${units[step]}`;
}

const SVG_TAGS = new Set(["g", "path", "rect", "text", "title"]);

/** An element with attributes and children. `onclick` is a function, and strings are text. */
function element(tag, { onclick, ...attributes }, ...children) {
  const made = SVG_TAGS.has(tag)
    ? document.createElementNS(byId("picture").namespaceURI, tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (onclick) made.addEventListener("click", onclick);
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

const badge = (status) => element("span", { class: `badge ${status}` }, status === "unread" ? "not read" : status);
const searchWords = (input) => input.value.toLowerCase().split(/\s+/).filter(Boolean);

/** Shows a long list a page at a time. Returns the function that sets the list. */
function pager({ into, counter, button, size, noun, draw }) {
  let items = [];
  const more = () => {
    into.append(...items.slice(into.children.length, into.children.length + size).map(draw));
    const shown = into.children.length;
    counter.textContent = (shown < items.length ? `${grouped(shown)} of ` : "") + count(items.length, noun);
    button.hidden = shown === items.length;
  };
  button.addEventListener("click", more);
  return (list) => {
    items = list;
    into.replaceChildren();
    more();
  };
}
