// The table of ports.

/**
 * @typedef {object} Column
 * @property {string} id Its name in the address.
 * @property {string} name
 * @property {(port: Port) => number | string | null | undefined} key What is not known sorts last.
 * @property {(port: Port) => Child | Child[]} cell
 * @property {string} style `extra` columns give way on a narrow screen.
 * @property {boolean} [descending]
 */

/** @param {Port} port */
function errorsCell(port) {
  const counted = port.values.filter((value) => value.isError && (Number(value.judged) > 0 || value.saturated));
  const sum = counted.reduce((sum, value) => sum + BigInt(value.judged), 0n);
  const title = counted.map((value) => `${value.name} ${grouped(value.judged)}`).join("\n");
  const saturated = counted.some((value) => value.saturated);
  if (!sum && port.values.some((value) => value.impossible)) return "impossible";
  return port.read === "ok" && element("span", { title, class: sum ? "exceeded" : "muted" }, bounded({ saturated }, grouped(sum)));
}

/** @param {Port} port */
function statusCell(port) {
  const words = [...new Set(port.findings.map((finding) => (finding.status === "known" && finding.remark) || finding.kind))];
  const badges = new Set([port.status, port.read === "failed" ? "unread" : ""].filter(Boolean));
  if (badges.size === 0) return element("span", { class: "muted" }, port.read === "ok" ? port.errors ? "within limits" : "ok" : "no counters");
  return [...[...badges].flatMap((status) => [badge(status), " "]), words[0], words.length > 1 && ` +${words.length - 1}`];
}

/** @returns {Column[]} */
function columns() {
  /** @type {(id: string, name: string, index: number) => Column} */
  const ofLoad = (id, name, index) => (
    { id, name, key: (port) => port.load?.[index], cell: (port) => port.load?.[index]?.toFixed(2), style: "number extra", descending: true }
  );
  /** @type {(id: string, name: string, counter: string, text: (total: number | string) => string) => Column} */
  const ofTotal = (id, name, counter, text) => ({
    id, name, key: (port) => totalOf(port, counter), style: "number extra", descending: true,
    cell: (port) => [counterOf(port, counter)].map((value) => value && bounded(value, text(value.total))),
  });
  /** @type {Column[]} */
  const always = [
    { id: "status", name: "Status", key: (port) => rankOf(port.status), cell: statusCell, style: "status", descending: true },
    { id: "node", name: "Node", key: (port) => port.node.rank, cell: (port) => endLink(port, port.node.name), style: "wide" },
    { id: "port", name: "Port", key: (port) => port.number, cell: portName, style: "number" },
    { id: "lid", name: "LID", key: (port) => port.lid || null, cell: (port) => port.lid, style: "number extra" },
    { id: "link", name: "Link", key: (port) => port.link, cell: (port) => port.link, style: "tight extra" },
    { id: "far", name: "Far end", key: (port) => farEnd(port)?.node.rank, cell: (port) => [farEnd(port)].map((far) => far && endName(far)), style: "wide" },
  ];
  if (!scan.hasCounters) return always;
  return always.concat(
    { id: "errors", name: scan.hasRates ? "New errors" : "Errors", key: (port) => port.errors, cell: errorsCell, style: "number", descending: true },
    scan.hasRates
      ? [ofLoad("waiting", "Waiting %", 3), ofLoad("sent", "TX Gb/s", 0), ofLoad("received", "RX Gb/s", 1)]
      : [ofTotal("waiting", "Wait ticks", "PortXmitWait", grouped), ofTotal("sent", "Sent", "PortXmitData", dataSize), ofTotal("received", "Received", "PortRcvData", dataSize)]);
}

const table = /** @type {HTMLTableElement} */ (byId("table"));
let shownColumns = columns();
const showRows = pager({
  into: table.tBodies[0], name: "rows", size: 50, noun: "port",
  draw: (/** @type {Port} */ port) => element("tr", {}, shownColumns.map((column) => element("td", { class: column.style }, column.cell(port)))),
});

/** Returns the rows in their order. In the address, a minus sign stands for a descending sort. @param {Found} found */
function drawRows(found) {
  shownColumns = columns();
  const asked = shownColumns.find((column) => column.id === viewed("sort").replace(/^-/, ""));
  const [sorted, isDescending] = [asked ?? shownColumns[0], !asked || viewed("sort").startsWith("-")];
  table.rows[0].replaceChildren(...shownColumns.map((column) => {
    const sort = ((column === sorted ? !isDescending : column.descending) ? "-" : "") + column.id;
    const order = column !== sorted ? "none" : isDescending ? "descending" : "ascending";
    return element("th", { class: column.style, "aria-sort": order }, element("button", { "data-place": column.id, click: () => go({ sort }) }, column.name));
  }));
  const onlySick = field("only-sick").checked = Boolean(viewed("only"));
  const rows = [...found?.all ?? scan.ports].filter((port) => port.status || !onlySick).map((port) => (
    { port, key: sorted.key(port) ?? null, isExact: Number(found?.exact.has(port) ?? 0), status: rankOf(port.status) }
  ));
  rows.sort((a, b) => (
    b.isExact - a.isExact
    || (a.key === null || b.key === null ? +(a.key === null) - +(b.key === null) : (isDescending ? -1 : 1) * (+(a.key > b.key) - +(a.key < b.key)))
    || b.status - a.status || Number(b.port.errors) - Number(a.port.errors) || a.port.node.rank - b.port.node.rank || a.port.number - b.port.number
  ));
  const ports = rows.map(({ port }) => port);
  showRows(ports, viewed("q") + viewed("only"));
  return ports;
}

byId("only-sick").addEventListener("change", () => go({ only: field("only-sick").checked ? "sick" : "" }));
