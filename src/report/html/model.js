// Unpacks the rows of data.rs. A number that stands for a text is an index into the texts.

/**
 * @typedef {[number, number]} EndRow
 * @typedef {[number, number | string, number | string | null, number]} ValueRow
 * @typedef {[EndRow, EndRow | null, number, number, number, ValueRow[], (number | null)[] | null, number[], number[]]} PortRow
 * @typedef {object} Data
 * @property {[string, string, boolean][]} counters
 * @property {[string, string, string, string, number, number, number, number][]} nodes
 * @property {PortRow[]} ports
 * @property {[number[], EndRow[], number[]][]} findings
 * @property {[EndRow[], number[], [number, number[]][]][]} orders
 * @property {PastRows | null} past
 * @property {[EndRow[], number][]} history
 * @property {number[][]} tiers
 * @property {string[]} texts
 *
 * @typedef {object} FabricNode
 * @property {string} name
 * @property {string} guid
 * @property {string} type
 * @property {string} description
 * @property {string} device
 * @property {number} portCount
 * @property {number} chassis
 * @property {string} health The state of a switch's chip, fans and power supplies, if they were read.
 * @property {string} healthStatus The status of its worst `chassis` finding.
 * @property {string[]} [names] What the search knows it by.
 * @property {number} rank Its position when the nodes are sorted by name.
 * @property {Map<number, Port>} ports
 *
 * @typedef {{ node: FabricNode, number: number }} End
 * @typedef {ReturnType<typeof toValue>} Value
 * @typedef {object} Finding
 * @property {string} status Its severity, or "known".
 * @property {string} kind
 * @property {string} summary
 * @property {string} cause
 * @property {string} action
 * @property {string} remark Its age, or the ticket of a known problem.
 * @property {string} activity "counting now" or "quiet", if its counters tell.
 * @property {string} closing When it closes, if it is quiet.
 * @property {string[]} evidence
 * @property {End[]} ends
 *
 * @typedef {{ lines: string[], notes: { label: string, lines: string[] }[] }} Order The work order of a cable.
 *
 * @typedef {object} PortFields
 * @property {End | null} peer
 * @property {number} lid
 * @property {string} link Such as "active, 4x HDR" or "down, polling".
 * @property {string} read "ok", "failed" or "none"; "outside" for a port out of scope, "gone", and "former" if only the past names it.
 * @property {string} guid
 * @property {string} label
 * @property {string} moduleLabel
 * @property {string} plan
 * @property {Value[]} values
 * @property {(number | null)[] | null} load Gb/s sent and received, and the percentages in use and waiting.
 * @property {string[]} physical Names and values in turn.
 * @property {number | null} errors
 * @property {string} status
 * @property {Finding[]} findings
 * @property {string[]} history
 * @property {Order} [order]
 * @property {PortPast} [past]
 * @property {string} [text] What the search looks in.
 * @typedef {End & PortFields} Port
 */

/** How bad a port, link or switch is, from least to most. Each name is also a CSS class. */
const STATUSES = ["", "info", "known", "unread", "warning", "critical"];
/** @param {string} status */
const rankOf = (status) => STATUSES.indexOf(status);
/** @param {string} a @param {string} b */
const worse = (a, b) => (rankOf(b) > rankOf(a) ? b : a);
const collator = new Intl.Collator("en", { numeric: true });

/** @param {Data} data @param {ValueRow} row */
function toValue(data, [counter, total, rise, flags]) {
  const [name, meaning, isError] = data.counters[counter];
  const [exceeded, saturated, impossible] = [1, 2, 4].map((bit) => (flags & bit) > 0);
  return { name, meaning, total, rise, judged: rise ?? total, exceeded, saturated, impossible, isError: isError && !impossible };
}

/** @param {Data} data */
function unpack(data) {
  const text = (/** @type {number} */ index) => data.texts[index] ?? "";
  /** @type {FabricNode[]} */
  const nodes = data.nodes.map(([name, guid, type, description, device, portCount, chassis, health]) => (
    { name, guid, type, description, device: text(device), portCount, chassis, health: text(health), healthStatus: "", rank: 0, ports: new Map() }
  ));
  nodes.slice().sort((a, b) => collator.compare(a.name, b.name)).forEach((node, rank) => { node.rank = rank; });
  const toEnd = (/** @type {EndRow} */ [node, number]) => ({ node: nodes[node], number });
  const known = data.ports.map(([own, peer, lid, link, read, packed, load, physical, texts]) => {
    const [node, values] = [nodes[own[0]], packed.map((row) => toValue(data, row))];
    const [label, moduleLabel, guid, plan] = [0, 1, 2, 3].map((index) => text(texts[index]));
    const errors = sum(values.map((value) => (value.isError ? Number(value.judged) : 0)));
    /** @type {Port} */
    const port = {
      node, number: own[1], peer: peer && toEnd(peer), lid, link: text(link), read: text(read), guid: guid || node.guid,
      label, moduleLabel, plan, values, load, physical: physical.map(text), findings: [], history: [],
      errors: text(read) === "ok" ? errors : null, status: text(read) === "failed" ? "unread" : "",
    };
    node.ports.set(port.number, port);
    return port;
  });
  const findings = data.findings.map(([texts, ends, evidence]) => {
    const [status, kind, summary, cause, action, remark, activity, closing] = texts.map(text);
    return { status, kind, summary, cause, action, remark, activity, closing, evidence: evidence.map(text), ends: ends.map(toEnd) };
  });
  for (const finding of findings) {
    for (const port of portsAt(finding.ends)) {
      port.findings.push(finding);
      port.status = worse(port.status, finding.status);
    }
    if (finding.kind === "chassis") finding.ends.forEach(({ node }) => { node.healthStatus = worse(node.healthStatus, finding.status); });
  }
  for (const [ends, line] of data.history) portsAt(ends.map(toEnd)).forEach((port) => port.history.push(text(line)));
  for (const [ends, lines, notes] of data.orders) {
    const order = { lines: lines.map(text), notes: notes.map(([label, own]) => ({ label: text(label), lines: own.map(text) })) };
    portsAt(ends.map(toEnd)).forEach((port) => { port.order ??= order; });
  }
  const ports = known.filter(isListed);
  return {
    nodes, known, ports, findings,
    past: data.past && unpackPast(data.past, text, toEnd),
    tiers: data.tiers.map((tier) => tier.map((index) => nodes[index])),
    hasCounters: ports.some((port) => port.read === "ok"),
    hasRates: ports.some((port) => port.load),
  };
}

/** @param {End | null | undefined} end */
const portAt = (end) => end?.node.ports.get(end.number);
/** @param {End[]} ends */
const portsAt = (ends) => [...new Set(ends.flatMap((end) => portAt(end) ?? []))];
/** Whether the table and the heat maps have it. @param {Port} port */
const isListed = (port) => port.read !== "outside" && port.read !== "former";
/** @param {Port} port */
const isPresent = (port) => port.read !== "gone" && port.read !== "former";
/** Such as "active", "down" or "disabled". @param {Port} port */
const stateOf = (port) => (port.link.endsWith("disabled") ? "disabled" : port.link.split(",")[0]);
/** @param {Order} order */
const orderText = (order) => `${order.lines.join("\n")}\n`;
/** @param {FabricNode} node */
const portsOf = (node) => [...node.ports.values()].filter(isListed).sort((a, b) => a.number - b.number);
/** @param {End} end */
const addressOf = (end) => `${end.node.guid}:${end.number}`;

/** A port's number, and its front-panel label if that differs. @param {End} end */
function portName(end) {
  const label = end.node.type === "switch" && portAt(end)?.label;
  return `${end.number}${label && label !== String(end.number) ? ` (${label})` : ""}`;
}

/** A port as every report names it. @param {End} end */
const endName = (end) => `${end.node.name} port ${portName(end)}`;

/** Where a port leads, or led before its link went missing. @param {Port} port */
const farEnd = (port) => (
  port.peer ?? port.findings.flatMap((finding) => finding.ends).find((end) => portAt(end) !== port) ?? null
);
/** A port's own status, or that its far end was not read. @param {Port} port */
const linkStatus = (port) => worse(port.status, portAt(port.peer)?.read === "failed" ? "unread" : "");
/** @param {Port[]} ports */
const statusOf = (ports) => ports.map(linkStatus).reduce(worse, "");
/** @param {Port} port @param {string} name */
const counterOf = (port, name) => port.values.find((value) => value.name === name);
/** @param {Port} port @param {string} name */
function totalOf(port, name) {
  const value = counterOf(port, name);
  return value && !value.impossible ? Number(value.total) : null;
}
/** @param {{ saturated: boolean }} value @param {string} text */
const bounded = (value, text) => (value.saturated ? `\u2265${text}` : text);

/** @param {Document} page */
const readScan = (page) => unpack(JSON.parse(page.getElementById("data")?.textContent ?? ""));
/** The scan on show. A served page replaces it with each round. */
let scan = readScan(document);
