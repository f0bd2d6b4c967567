// The one search. It takes whatever ibsweep prints or accepts for a node or a port, and any words.

/** The forms in which a port follows a node: `leaf02:4`, `leaf02 port 4 (1/2/2)` and `leaf02 1/2/2`. */
const NODE_AND_PORT = /^(.+?)(?::| port | (?=\d+\/))(\d+(?:\/\d+)*|sw\d+p\d+)(?: \(.*\))?$/;

/** Whether a name is in a Slurm host list, or fits a glob. @param {string} list */
function nameTest(list) {
  const tests = (list.match(/(?:[^,[]|\[[^\]]*\])+/g) ?? []).map((item) => {
    const parts = item.trim().split(/\[([\d,-]+)\]/);
    const literal = (/** @type {string} */ part) => part.replace(/[^\w*?]/g, "\\$&").replace(/\*+/g, ".*").replaceAll("?", ".");
    const pattern = new RegExp(`^${parts.map((part, index) => (index % 2 ? "(\\d+)" : literal(part))).join("")}$`);
    const isInRanges = (/** @type {string} */ number, /** @type {number} */ index) => parts[2 * index + 1].split(",").some((range) => {
      const [first, last = first] = range.split("-");
      return +first <= +number && +number <= +last && number === String(+number).padStart(first.length, "0");
    });
    return (/** @type {string} */ name) => pattern.exec(name)?.slice(1).every(isInRanges);
  });
  return (/** @type {string} */ name) => name === list || tests.some((test) => test(name));
}

/** The ports of the nodes that this text names, by name, first word, GUID or LID. @param {string} text */
function portsNamed(text) {
  const lid = /^lid[=: ](\d+)$/.exec(text)?.[1];
  const hex = /^(?:0x)?0*([\da-f]{1,16})$/.exec(text.replaceAll(":", ""))?.[1];
  const guid = hex && (text.startsWith("0x") || text.length >= 16) && `0x${hex.padStart(16, "0")}`;
  const test = nameTest(text);
  const named = new Set(scan.nodes.filter(({ name, description }) => (
    [name, description].flatMap((it) => [it, it.split(" ")[0], /^MF0;([^:]+):/.exec(it)?.[1]]).some((it) => it && test(it.toLowerCase()))
  )));
  return scan.ports.filter((port) => named.has(port.node) || [port.guid, port.node.guid].includes(guid || "") || lid && port.lid === +lid);
}

/** @param {string} query */
function exactPorts(query) {
  const [, node, port] = NODE_AND_PORT.exec(query) ?? [];
  const isIt = (/** @type {Port} */ it) => [String(it.number), it.label, it.moduleLabel.includes("/") && it.moduleLabel].includes(port);
  return [...portsNamed(query), ...(node ? portsNamed(node).filter(isIt) : [])];
}

/** @param {Port} port */
function searchText(port) {
  const { node } = port;
  const counted = port.values.filter((value) => Number(value.judged) > 0).map((value) => value.name);
  const found = port.findings.flatMap((finding) => [finding.kind, finding.status === "known" ? finding.remark : ""]);
  const read = port.read === "failed" ? "not read" : port.read === "gone" ? "gone" : "";
  const words = [node.name, node.description, node.guid, node.type, port.guid, port.label, port.link, port.status, port.plan, read];
  return [...words, farEnd(port)?.node.name, ...counted, ...found, ...port.physical].join(" ").toLowerCase();
}

/** @param {string} word @returns {(port: Port) => boolean} */
function wordTest(word) {
  const [, name, number] = /^(lid|port):(\d+)$/.exec(word) ?? [];
  if (name) return (port) => (name === "lid" ? port.lid : port.number) === Number(number);
  return (port) => (port.text ??= searchText(port)).includes(word);
}

/** The ports that a query names exactly, and all that it finds. `null` if it is empty. @param {string} typed */
function search(typed) {
  const query = typed.toLowerCase().replace(/\s+/g, " ").trim();
  if (!query) return null;
  const exact = new Set(query.split(/ (?:<->|\u2194) /).flatMap(exactPorts));
  const tests = (query.match(/not read|\S+/g) ?? []).map(wordTest);
  return { exact, all: new Set([...exact, ...scan.ports.filter((port) => tests.every((test) => test(port)))]) };
}

/** @typedef {ReturnType<typeof search>} Found */
