// The dialog about one cable: the work order that `ibsweep link` prints.

const dialog = /** @type {HTMLDialogElement} */ (byId("detail"));

/** @param {[string, string | string[] | false | undefined][]} rows Those without a text are left out. */
const factList = (rows) => element("dl", {}, rows.flatMap(([name, texts]) => {
  const lines = [texts].flat().filter(Boolean);
  return lines.length ? [element("dt", {}, name), ...lines.map((line) => element("dd", {}, line))] : [];
}));

/** @param {Port} port */
function counterTable(port) {
  const hasRises = port.values.some((value) => value.rise !== null);
  const amount = (/** @type {Value} */ value, /** @type {number | string} */ figure) => (value.name.endsWith("Data") ? dataSize : grouped)(figure);
  const rows = port.values.map((value) => element("tr", { class: value.exceeded ? "exceeded" : "" },
    element("td", { title: value.meaning }, value.name),
    element("td", { class: "number" }, bounded(value, amount(value, value.total))),
    hasRises && element("td", { class: "number" }, value.rise !== null && `+${amount(value, value.rise)}`)));
  const headings = ["Total", ...(hasRises ? ["Increase"] : [])].map((name) => element("th", { class: "number" }, name));
  return element("table", {}, element("tr", {}, element("th", {}, "Counter"), headings), rows);
}

/** @type {Record<string, string>} */
const WITHOUT_COUNTERS = {
  failed: "Its counters could not be read.",
  gone: "It was not found. This is how it was last seen.",
};

/** @param {End} end */
function endDetail(end) {
  const [port, { node }] = [portAt(end), end];
  // Such a GUID stands in for a node that is only in the cabling plan, so nothing else is known of it.
  if (node.guid.startsWith("0xffff")) return element("div", {}, element("h3", {}, endName(end)), element("p", {}, "It is known only from the plan."));
  const [sent, received] = port?.load ?? [];
  /** @type {[string, string][]} */
  const physical = port?.physical.flatMap((name, index) => (index % 2 ? [] : [[name, port.physical[index + 1]]])) ?? [];
  return element("div", {},
    element("h3", {}, endName(end)),
    factList([
      ["Node", [`${node.type} "${node.description || node.name}"`, node.device, `node GUID ${node.guid}`]],
      ["Port", port && `port GUID ${port.guid}, LID ${port.lid}`],
      ["State", port?.read !== "gone" && port?.link],
      ["Data", typeof sent === "number" && `sends ${sent} Gb/s, receives ${received} Gb/s`],
      ...physical,
    ]),
    port?.read === "ok" ? counterTable(port) : element("p", {}, WITHOUT_COUNTERS[port?.read ?? ""] ?? "Its counters are not in this scan."));
}

/** Whether two switches stay joined while this link is out. @param {Port} port @param {End | null} far */
function parallelLinks(port, far) {
  if (port.node.type !== "switch" || far?.node.type !== "switch" || scan.is_partial) return false;
  const others = portsOf(port.node).filter((it) => it !== port && it.peer?.node === far.node && !it.link.includes(",")).length;
  return `${others ? count(others, "other link") : "no other link"} ${others > 1 ? "join" : "joins"} ${port.node.name} and ${far.node.name}`;
}

/** @param {Port} port */
function sharedModule(port) {
  const cage = (/** @type {Port} */ it) => /^(\d+)\//.exec(it.moduleLabel)?.[1];
  const others = [...port.node.ports.values()].filter((it) => it !== port && cage(it) && cage(it) === cage(port));
  const cables = others.flatMap((it) => (it.peer ? `${endName(it)} to ${endName(it.peer)}` : []));
  return cables.length ? `The same module carries ${cables.join(", and ")}. Pulling it takes that down too.` : "";
}

/** Lines for a shell, which hold no name from the fabric. @param {Port[]} ends */
function commands(ends) {
  const [evidence, disable, enable, ownCable, planesNote, keys] = scan.comments.map((text) => `# ${text}`);
  const present = ends.filter((port) => port.read !== "gone" && port.mlxlink && port.lid > 0 && port.lid < 0xc000);
  if (!present.length) return "";
  const { device = "", own = null } = scan.origins[present[0].subnet] ?? {};
  const lines = [evidence, ...present.map((port) => `mlxlink -d lid-${port.lid}${device}${port.mlxlink}`)];
  // The end nearer to the scanning host can still be reached once the link is down.
  const [near] = present.filter((port) => port.node.type === "switch").sort((a, b) => (a.node.hops ?? 999) - (b.node.hops ?? 999));
  const chips = near?.node.isPlane ? scan.nodes.filter((node) => node.isPlane && node.chassis === near.node.chassis) : [near?.node];
  const planes = chips.flatMap((chip) => chip?.ports.get(near.number) ?? []);
  const each = (/** @type {string} */ verb) => planes.map((port) => `ibportstate${scan.origins[port.subnet]?.flags ?? ""} -G ${port.guid} ${port.number} ${verb}`);
  if (own && planes.some((port) => port.peer && addressOf(port.peer) === addressOf(own))) lines.push(ownCable);
  else if (near) lines.push(...(near.node.isPlane ? [planesNote] : []), disable, ...each("disable"), enable, ...each("enable"));
  return [...lines, keys].join("\n");
}

/** @param {Finding} finding */
const findingDetail = ({ status, kind, summary, cause, action, remark, evidence }) => element("div", { class: "found" },
  element("p", {}, badge(status), ` ${kind}: ${summary}`),
  factList([["Evidence", evidence], [status === "known" ? "Known" : "Status", remark], ["Likely cause", cause], ["Next step", action]]));

/** @param {Port} port */
function workOrder(port) {
  const far = farEnd(port);
  const ends = far && portAt(far) !== port ? [port, far] : [port];
  const known = portsAt(ends);
  return element("div", { id: "order" },
    element("h2", {}, ends.map(endName).join(" \u2194 ")),
    [...new Set(known.flatMap((it) => it.findings))].map(findingDetail),
    factList([
      ["Plan", known.find((it) => it.plan)?.plan],
      ["Links", parallelLinks(port, far)],
      ["Careful", known.map(sharedModule)],
      ["History", [...new Set(known.flatMap((it) => it.history))]],
    ]),
    element("div", { class: "both" }, ends.map(endDetail)),
    element("pre", {}, commands(known)),
    element("p", { class: "muted" }, scan.summary));
}

/** @param {MouseEvent} event */
async function copyOrder({ target }) {
  const button = /** @type {HTMLElement} */ (target);
  // A page that is served without TLS has no clipboard of its own, so the text is selected for Ctrl+C.
  const copied = navigator.clipboard?.writeText(byId("order").innerText).then(() => true, () => false);
  if (!await copied) getSelection()?.selectAllChildren(byId("order"));
  button.textContent = await copied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
}

function closeDialog() {
  if (history.state?.opensCable) history.back();
  else go({ link: "" });
}

function drawDialog() {
  if (!viewed("link")) return dialog.close();
  const port = viewedPort();
  const order = port ? workOrder(port) : element("p", { id: "order" }, `This scan has no port ${viewed("link")}.`);
  if (dialog.open) {
    // Text that has not changed stays in place, and so does a selection in it.
    const shown = [...byId("order").childNodes];
    if (shown.length !== order.childNodes.length) return byId("order").replaceWith(order);
    return [...order.childNodes].forEach((part, index) => part.isEqualNode(shown[index]) || shown[index].replaceWith(part));
  }
  dialog.replaceChildren(element("div", {},
    element("p", { class: "buttons" },
      element("button", { click: copyOrder }, "Copy for a ticket"),
      element("button", { click: ({ detail }) => detail <= 1 && closeDialog() }, "Close")),
    order,
    element("p", { class: "muted" }, "Bold is above its limit, and \u2265 has stopped at its maximum. Error counters at zero are left out.")));
  dialog.showModal();
}

// Neither the second click of a double click nor the end of a drag is meant to close it.
let wasPressedOutside = false;
dialog.addEventListener("mousedown", ({ target, detail }) => { wasPressedOutside = target === dialog && detail === 1; });
dialog.addEventListener("click", ({ target }) => target === dialog && wasPressedOutside && closeDialog());
dialog.addEventListener("close", () => viewed("link") && !dialog.open && closeDialog());
