
// The dialog that shows both ends of one cable.

function counterTable(port) {
  const hasRises = port.values.some((value) => value.rise !== null);
  const amount = (value, figure) => (value.counter.name.endsWith("Data") ? dataSize(figure) : grouped(figure));
  const row = (value) => element("tr", { class: value.exceeded ? "exceeded" : "" },
    element("td", { title: value.counter.meaning }, value.counter.name),
    element("td", { class: "number" }, bounded(value, amount(value, value.total))),
    hasRises && element("td", { class: "number" }, value.rise !== null && `+${amount(value, value.rise)}`));
  const heading = element("tr", {},
    element("th", {}, "Counter"),
    element("th", { class: "number" }, "Total"),
    hasRises && element("th", { class: "number" }, "Increase"));
  return element("table", {}, heading, port.values.map(row));
}

function endDetail(end) {
  const port = portAt(end);
  const facts = [end.node.guid, end.node.description, port?.lid && `LID ${port.lid}`, port?.link];
  const unseen = { failed: "Its counters could not be read.", none: "Its counters were not asked for." };
  return element("div", {},
    element("h3", {}, endName(end)),
    element("p", { class: "muted" }, facts.filter(Boolean).join(" \u00b7 ")),
    port?.read === "ok" ? counterTable(port) : element("p", {}, unseen[port?.read] ?? "It is not in this scan."),
    element("dl", {}, port?.physical.map((text, index) => element(index % 2 ? "dd" : "dt", {}, text)) ?? []));
}

function showPort(port) {
  const dialog = byId("detail");
  const finding = ({ severity, kind, summary }) => element("p", {}, badge(severity), ` ${kind}: ${summary}`);
  dialog.replaceChildren(element("div", {},
    element("button", { class: "close", onclick: () => dialog.close() }, "Close"),
    element("h2", {}, endName(port)),
    port.findings.map(finding),
    element("div", { class: "both" }, [port, port.peer].filter(Boolean).map(endDetail)),
    port.read === "ok" && element("p", { class: "muted" },
      "Bold is above its limit, and \u2265 has stopped at its maximum. Error counters at zero are left out.")));
  dialog.showModal();
}

/** An end's name, as a button if the scan has that port. */
function endLink(end, text) {
  const port = portAt(end);
  return port ? element("button", { class: "link", onclick: () => showPort(port) }, text) : text;
}

byId("detail").addEventListener("click", ({ target }) => target === byId("detail") && target.close());

const nodesByGuid = new Map(nodes.map((node) => [node.guid, node]));
for (const name of document.querySelectorAll("[data-guid]")) {
  const node = nodesByGuid.get(name.dataset.guid);
  if (node) name.replaceChildren(endLink({ node, number: Number(name.dataset.port) }, name.textContent));
}
