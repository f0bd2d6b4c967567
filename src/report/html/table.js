// The table of ports.

/**
 * @typedef {object} Column
 * @property {string} id Its name in the address.
 * @property {string} name
 * @property {(port: Port) => number | string | null | undefined} key What is not known sorts last.
 * @property {(port: Port) => Child | Child[]} cell
 * @property {string} style On a small screen, the cells of `extra` columns are labelled and go below the others.
 * @property {boolean} [descending]
 */

/** @param {Port} port */
function errorsCell(port) {
  const counted = port.values.filter((value) => value.isError && (Number(value.judged) > 0 || value.saturated));
  const total = counted.reduce((all, value) => all + BigInt(value.judged), 0n);
  const title = counted.map((value) => `${value.name} ${grouped(value.judged)}`).join("\n");
  const saturated = counted.some((value) => value.saturated);
  if (!total && port.values.some((value) => value.impossible)) return "impossible";
  return port.read === "ok" && element("span", { title, class: total ? "exceeded" : "muted" }, bounded({ saturated }, grouped(total)));
}

/** @param {Port} port */
function statusCell(port) {
  const words = [...new Set(port.findings.map((finding) => (finding.status === "known" && finding.remark) || finding.kind))];
  const badges = new Set([port.status, port.read === "failed" ? "unread" : ""].filter(Boolean));
  const remark = port.read !== "ok" ? ", no counters" : port.errors ? ", within limits" : "";
  if (badges.size === 0) return element("span", { class: "muted" }, stateOf(port) + remark);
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
    { id: "node", name: "Node", key: (port) => port.node.rank, cell: (port) => endLink(port, port.node.name, { tabindex: -1 }), style: "name" },
    { id: "port", name: "Port", key: (port) => port.number, cell: (port) => endLink(port, portName(port), { "aria-label": endName(port) }), style: "number port" },
    { id: "lid", name: "LID", key: (port) => port.lid || null, cell: (port) => port.lid, style: "number extra" },
    { id: "link", name: "Link", key: (port) => port.link, cell: (port) => port.link, style: "tight extra" },
    { id: "far", name: "Far end", key: (port) => farEnd(port)?.node.rank, cell: (port) => [farEnd(port)].map((far) => far && endName(far)), style: "name far" },
  ];
  if (!scan.hasCounters) return always;
  return always.concat(
    { id: "errors", name: scan.hasRates ? "New errors" : "Errors", key: (port) => port.errors, cell: errorsCell, style: "number extra", descending: true },
    scan.hasRates
      ? [ofLoad("waiting", "Waiting %", 3), ofLoad("sent", "TX Gb/s", 0), ofLoad("received", "RX Gb/s", 1)]
      : [ofTotal("waiting", "Wait ticks", "PortXmitWait", grouped), ofTotal("sent", "Sent", "PortXmitData", dataSize), ofTotal("received", "Received", "PortRcvData", dataSize)]);
}

const table = /** @type {HTMLTableElement} */ (byId("table"));
let shownColumns = columns();
const showRows = pager({
  into: table.tBodies[0], name: "rows", size: 50, noun: "port",
  draw: (/** @type {Port} */ port) => element("tr", { "data-key": addressOf(port) }, shownColumns.map((column) => (
    element("td", { class: column.style, ...(column.style.includes("extra") && { "data-label": column.name }) }, column.cell(port))
  ))),
});

/** Returns the rows, with the exact matches first. In the address, a minus sign stands for a descending sort. @param {Found} found */
function drawRows(found) {
  shownColumns = columns();
  const asked = shownColumns.find((column) => column.id === viewed("sort").replace(/^-/, ""));
  const [sorted, isDescending] = [asked ?? shownColumns[0], !asked || viewed("sort").startsWith("-")];
  // Exact matches lead only until the reader sorts by a column.
  const isByMatch = !asked && Boolean(found?.exact.size);
  patch(table.rows[0], shownColumns.map((column) => {
    const sort = ((column === sorted && !isByMatch ? !isDescending : column.descending) ? "-" : "") + column.id;
    const order = column !== sorted || isByMatch ? "none" : isDescending ? "descending" : "ascending";
    return element("th", { class: column.style, "aria-sort": order }, element("button", { "data-go": `sort=${sort}` }, column.name));
  }));
  const onlySick = field("only-sick").checked = Boolean(viewed("only"));
  const rows = [...found?.all ?? scan.ports].filter((port) => port.status || !onlySick).map((port) => (
    { port, key: sorted.key(port) ?? null, isExact: Number(found?.exact.has(port) ?? 0), status: rankOf(port.status) }
  ));
  rows.sort((a, b) => (
    (isByMatch ? b.isExact - a.isExact : 0)
    || (a.key === null || b.key === null ? +(a.key === null) - +(b.key === null) : (isDescending ? -1 : 1) * (+(a.key > b.key) - +(a.key < b.key)))
    || b.status - a.status || Number(b.port.errors) - Number(a.port.errors) || a.port.node.rank - b.port.node.rank || a.port.number - b.port.number
  ));
  showRows(rows.map(({ port }) => port), viewed("q") + viewed("only"));
  return rows.sort((a, b) => b.isExact - a.isExact).map(({ port }) => port);
}

byId("only-sick").addEventListener("change", () => go({ only: field("only-sick").checked ? "sick" : "" }));
