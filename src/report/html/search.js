// The search box. It takes any name that ibsweep prints or accepts for a node or a port, and free words.

/** The forms in which a port follows a node: `leaf02:4`, `leaf02 port 4 (1/2/2)`, `leaf02 1/2/2` and `leaf02/U1/P4`. */
const NODE_AND_PORT = /^(.+?)(?::| port | (?=\d+\/)|\/p)(\d+(?:\/\d+)*|sw\d+p\d+)(?: \(.*\))?$/;

/** @param {string} typed */
const normalised = (typed) => typed.toLowerCase().replace(/\s+/g, " ").trim();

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

/** The hexadecimal digits of the GUID that a text stands for, if it stands for one. @param {string} text */
function guidDigits(text) {
  const groups = text.split(":");
  if (text.includes("::") || groups.length === 8) {
    // A GID ends with the GUID of its port, and `::` stands for the groups that are zero.
    const [head, tail = []] = text.split("::").map((half) => half.split(":").filter(Boolean));
    const all = [...head, ...Array(Math.max(0, 8 - head.length - tail.length)).fill("0"), ...tail];
    return all.slice(-4).map((group) => group.padStart(4, "0")).join("");
  }
  // ibdiagnet names an unnamed node by `S` and its system GUID, followed by `/N` and its node GUID.
  const unnamed = /\/n([\da-f]{12,})$/.exec(text) ?? /^s([\da-f]{12,})\//.exec(text);
  if (unnamed) return unnamed[1];
  if (/^[1-9]\d*$/.test(text)) return BigInt(text).toString(16);
  return text.startsWith("0x") || text.length >= 12 ? /^(?:0x)?([\da-f]+)$/.exec(groups.join(""))?.[1] : undefined;
}

/** What a node may be called by, ibdiagnet's `host/mlx5_0` and `switch/U1` included. @param {FabricNode} node */
function namesOf(node) {
  node.names ??= [node.name, node.description].filter(Boolean).map(normalised).flatMap((name) => {
    const [, host, chip] = /^mf0;([^:]+):[^/]*(\/.*)?/.exec(name) ?? [];
    if (host) return [name, host, host + (chip ?? "")];
    return [name, name.split(" ")[0], node.type === "switch" ? `${name}/u1` : name.replace(" hca-", "/u"), name.replace(" ", "/")];
  });
  return node.names;
}

/** The ports that a text names by their node's name, or by GUID, GID, LID or serial number. @param {string} text */
function portsNamed(text) {
  const serial = /^serial=(.+)$/.exec(text)?.[1];
  if (serial) return scan.known.filter(({ physical }) => physical.some((name, at) => name === "serial number" && normalised(physical[at + 1]) === serial));
  const lid = Number(/^lid[=: ](\d+|0x[\da-f]+)$/.exec(text)?.[1]);
  const digits = guidDigits(text);
  const guid = digits && `0x${digits.replace(/^0+/, "").padStart(16, "0")}`;
  const test = nameTest(text);
  // A real address wins over names, so a node cannot pose as another by putting that GUID in its description.
  const byAddress = scan.known.filter((port) => port.node.guid === guid || port.guid === guid || (lid > 0 && port.lid === lid));
  if (byAddress.length) return byAddress;
  return scan.nodes.filter((node) => namesOf(node).some(test)).flatMap((node) => [...node.ports.values()]);
}

/** The ports of `NODE` or `NODE:PORT`, those that the table leaves out included. @param {string} query */
function exactPorts(query) {
  const [, node, port] = NODE_AND_PORT.exec(query) ?? [];
  const isIt = (/** @type {Port} */ it) => [String(it.number), /\D/.test(it.label) && it.label, it.moduleLabel.includes("/") && it.moduleLabel].includes(port);
  return [...new Set([...portsNamed(query), ...(node ? portsNamed(node).filter(isIt) : [])])];
}

/** The one switch that a text names as a whole. @param {string} text */
function switchNamed(text) {
  const [node, ...others] = new Set(text.startsWith("serial=") ? [] : portsNamed(text).map((port) => port.node));
  return node?.type === "switch" && !others.length ? node : undefined;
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

/**
 * Searches for a query. Returns the ports that it names exactly, all the table's ports that match it, and its
 * words, or `null` if it is empty.
 * @param {string} typed
 */
function search(typed) {
  const query = normalised(typed);
  if (!query) return null;
  const exact = new Set(query.split(/ (?:<->|\u2194) /).flatMap(exactPorts));
  const words = query.match(/not read|\S+/g) ?? [];
  const tests = words.map(wordTest);
  return { exact, words, all: new Set(scan.ports.filter((port) => exact.has(port) || tests.every((test) => test(port)))) };
}

/** @typedef {ReturnType<typeof search>} Found */
