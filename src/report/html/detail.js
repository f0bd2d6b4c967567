// The dialog about one cable: its findings, its past, both its ends, and its work order.

/** How many of a cable's events, or of the ports that an address names, are listed. */
const MOST_IN_DIALOG = 8;
const COPIED_MS = 2000;

const dialog = /** @type {HTMLDialogElement} */ (byId("detail"));

/** @param {[string, string | string[] | false | undefined][]} rows Those without a text are left out. */
const factList = (rows) => element("dl", {}, rows.map(([name, texts]) => {
  const lines = [texts].flat().filter(Boolean);
  return lines.length > 0 && element("div", { "data-key": name }, element("dt", {}, name), lines.map((line) => element("dd", {}, line)));
}));

/** @param {Port} port */
function counterTable(port) {
  const hasRises = port.values.some((value) => value.rise !== null);
  const amount = (/** @type {Value} */ value, /** @type {number | string} */ figure) => (value.name.endsWith("Data") ? dataSize : grouped)(figure);
  // A long name may break between its words.
  const breakable = (/** @type {string} */ name) => name.split(/(?<=[a-z])(?=[A-Z])/).flatMap((word) => [word, element("wbr", {})]);
  const rows = port.values.map((value) => element("tr", { class: value.exceeded ? "exceeded" : "", "data-key": value.name },
    element("td", { title: value.meaning }, breakable(value.name)),
    element("td", { class: "number" }, bounded(value, amount(value, value.total))),
    hasRises && element("td", { class: "number" }, value.rise !== null && `+${amount(value, value.rise)}`)));
  const headings = ["Total", ...(hasRises ? ["Increase"] : [])].map((name) => element("th", { class: "number" }, name));
  return element("div", { class: "scroll" }, element("table", {}, element("tr", {}, element("th", {}, "Counter"), headings), rows));
}

/** @type {Record<string, string>} */
const WITHOUT_COUNTERS = {
  failed: "Its counters could not be read.",
  gone: "It was not found. This is how it was last seen.",
  former: "It is no longer on the fabric.",
};

/** @param {End} end */
function endDetail(end) {
  const [port, { node }] = [portAt(end), end];
  // A GUID that starts with 0xffff is a placeholder for a node that is only in the cabling plan, so nothing
  // else is known of it.
  if (node.guid.startsWith("0xffff")) return element("div", {}, element("h3", {}, endName(end)), element("p", {}, "It is known only from the plan."));
  const [sent, received] = port?.load ?? [];
  /** @type {[string, string][]} */
  const physical = port?.physical.flatMap((name, index) => (index % 2 ? [] : [[name, port.physical[index + 1]]])) ?? [];
  return element("div", {},
    element("h3", {}, endName(end)),
    factList([
      ["Node", [`${node.type} "${node.description || node.name}"`, node.device, `node GUID ${node.guid}`]],
      ["Health", node.health],
      ["Port", port && port.lid > 0 ? `port GUID ${port.guid}, LID ${port.lid}` : port && `port GUID ${port.guid}`],
      ["State", port && isPresent(port) && port.link],
      ["Data", typeof sent === "number" && `sends ${sent} Gb/s, receives ${received} Gb/s`],
      ...physical,
    ]),
    port?.read === "ok" ? counterTable(port) : element("p", {}, WITHOUT_COUNTERS[port?.read ?? ""] ?? "Its counters are not in this scan."));
}

/** @param {Finding} finding */
const findingDetail = ({ status, kind, summary, cause, action, remark, activity, closing, evidence }) => element("div", { class: "found", "data-key": kind },
  element("p", {}, badge(status), " ", activity && element("span", { class: `activity ${activity}`, "data-key": "activity" }, activity), element("span", {}, ` ${kind}: ${summary}`)),
  factList([["Evidence", evidence], [status === "known" ? "Known" : "Status", remark], ["Closes", closing], ["Likely cause", cause], ["Next step", action]]));

/** @param {Port} port @param {Port[]} ports Both its ends. */
function cableEvents(port, ports) {
  const events = pastOf(ports, (past) => past.events).sort((a, b) => b.start - a.start);
  return events.length > 0 && element("div", { id: "cable-events" },
    element("ol", { class: "events" }, events.slice(0, MOST_IN_DIALOG).map((event) => eventItem(event, false))),
    events.length > MOST_IN_DIALOG && element("a", { href: `#link=&q=${addressOf(port)}&from=7d&to=` }, `See all ${grouped(events.length)} in the timeline`));
}

/** The ends of a port's cable, its own first. @param {Port} port */
function endsOf(port) {
  const far = farEnd(port);
  return far && portAt(far) !== port ? [port, far] : [port];
}

/** @param {Port} port */
function cableDetail(port) {
  const [ends, { order }, { past }] = [endsOf(port), port, scan];
  const known = portsAt(ends);
  const capitalised = (/** @type {string} */ label) => label[0].toUpperCase() + label.slice(1);
  return [
    element("h2", { id: "cable-name" }, ends.map(endName).join(" \u2194 ")),
    element("div", { id: "cable-findings" }, [...new Set(known.flatMap((it) => it.findings))].map(findingDetail)),
    factList([
      ...(order?.notes ?? [{ label: "plan", lines: [port.plan] }]).map(({ label, lines }) => /** @type {[string, string[]]} */ ([capitalised(label), lines])),
      ["History", [...new Set(known.flatMap((it) => it.history))]],
    ]),
    ...(past ? [Boolean(order || port.past?.charts.length) && errorChart(past, known), sampleCharts(past, known), cableEvents(port, known)] : []),
    element("div", { id: "cable-ends", class: "both" }, ends.map(endDetail)),
    element("p", { id: "cable-key", class: "muted" }, "Bold is above its limit, and \u2265 has stopped at its maximum. Error counters at zero are left out."),
    order
      ? element("details", { id: "work-order", open: "" }, element("summary", {}, "Work order"), element("pre", { id: "order", tabindex: 0 }, orderText(order)))
      : element("p", { id: "no-order" }, "To keep its size down, the page has no work order or chart of this cable. This prints its work order: ", element("code", {}, `ibsweep link ${addressOf(port)}`)),
  ];
}

/** The dialog's content if the address matches no cable, or several. @param {Port[]} ports */
const noOneCable = (ports) => [
  element("h2", { id: "cable-name" }, ports.length ? `${viewed("link")} names ${count(ports.length, "port")}` : `This scan has no port ${viewed("link")}`),
  element("ol", {}, ports.slice(0, MOST_IN_DIALOG).map((port) => element("li", {}, endLink(port, endName(port))))),
  element("p", { class: "muted" }, "Name one, as NODE:PORT."),
];

/** The port whose cable is on view, or was until the dialog closed. @type {Port | undefined} */
let openPort;

function drawDialog() {
  if (!viewed("link")) {
    // The browser may have closed the dialog already, so its content tells whether it was open.
    if (!byId("cable").hasChildNodes()) return;
    dialog.close();
    // The browser returns the focus to the element that had it. If that is gone or out of view, as when the
    // dialog was opened by the address, we must set the focus ourselves.
    const focused = document.activeElement ?? document.body;
    const isInView = byId("toolbar").contains(focused) || (focused !== document.body && isOnScreen(focused));
    if (!isInView) (linkOnPage(openPort) ?? byId("search")).focus({ preventScroll: true });
    return patch(byId("cable"));
  }
  const ports = viewedPorts("link");
  openPort = ports.length === 1 ? ports[0] : undefined;
  patch(byId("cable"), openPort ? cableDetail(openPort) : noOneCable(ports));
  byId("locate").hidden = !openPort || switchesAt([openPort]).length === 0;
  byId("copy-address").hidden = !openPort;
  byId("copy-order").hidden = !openPort?.order;
  if (dialog.open) return;
  dialog.showModal();
  dialog.scrollTop = 0;
}

/** Makes a button copy a text. @param {string} id @param {(port: Port) => string} textOf */
function copyOnClick(id, textOf) {
  const [button, label] = [byId(id), byId(id).textContent];
  button.addEventListener("click", async () => {
    const text = openPort ? textOf(openPort) : "";
    const put = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    // A page that is served without TLS has no `navigator.clipboard`, so also try the copy command.
    document.addEventListener("copy", put);
    const isCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false) || document.execCommand("copy");
    document.removeEventListener("copy", put);
    button.textContent = isCopied ? "Copied" : "Could not copy";
    setTimeout(() => { button.textContent = label; }, COPIED_MS);
  });
}

function closeDialog() {
  if (history.state?.opensCable) history.back();
  else go({ link: "", scale: "" });
}

copyOnClick("copy-order", ({ order }) => (order ? orderText(order) : ""));
copyOnClick("copy-address", (port) => `${location.href.split("#")[0]}#link=${addressOf(port)}`);
byId("locate").addEventListener("click", () => {
  go({ link: "", scale: "", show: openPort && addressOf(openPort) });
  showInPicture();
});
// Neither the second click of a double click nor the end of a drag is meant to close it.
byId("close").addEventListener("click", ({ detail }) => detail <= 1 && closeDialog());
let wasPressedOutside = false;
dialog.addEventListener("mousedown", ({ target, detail }) => { wasPressedOutside = target === dialog && detail === 1; });
dialog.addEventListener("click", ({ target }) => target === dialog && wasPressedOutside && closeDialog());
dialog.addEventListener("cancel", (event) => {
  // Esc closes the dialog by changing the address too. If the browser does not let us cancel the event, the
  // `close` listener below updates the address.
  if (!event.cancelable) return;
  event.preventDefault();
  closeDialog();
});
dialog.addEventListener("close", () => viewed("link") && !dialog.open && closeDialog());
