// Makes elements and words. Text goes into the page only through element(), and so never as markup.

/** @typedef {Node | string | number | false | null | undefined} Child */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "line", "circle", "text", "title"]);

/** Empty children are left out. @param {(Child | Child[])[]} children @returns {Node[]} */
const asNodes = (children) => children.flat().flatMap((child) => (child ? [child instanceof Node ? child : new Text(String(child))] : []));

/**
 * An element with attributes and children. It takes no listeners, since patch() may keep an older one in its place.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Child | Child[])[]} children
 */
function element(tag, attributes, ...children) {
  const namespace = (SVG_TAGS.has(tag) ? byId("picture") : document.body).namespaceURI;
  const made = /** @type {HTMLElement} */ (document.createElementNS(namespace, tag));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  for (const child of asNodes(children)) made.append(child);
  return made;
}

/** @param {string} status */
const badge = (status, text = status === "unread" ? "not read" : status) => element("span", { class: `badge ${status}` }, text);

/** One of several buttons, each of which sets a part of the address. @param {string} name @param {string} address @param {boolean} isChosen */
const choice = (name, address, isChosen) => element("button", { "data-go": address, "aria-pressed": String(isChosen) }, name);

const digits = new Intl.NumberFormat("en");
/** @param {number | string | bigint} value A string stands for a number too large for a double. */
const grouped = (value) => digits.format(typeof value === "string" ? BigInt(value) : value);
/** @param {string} noun */
const plural = (noun) => `${noun.replace(/y$/, "ie").replace(/ch$/, "che")}s`;
/** @param {number} number @param {string} noun */
const count = (number, noun) => `${grouped(number)} ${number === 1 ? noun : plural(noun)}`;
/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((all, number) => all + number, 0);
/** @param {number} seconds */
const ageText = (seconds) => (seconds < 120 ? `${Math.round(seconds)} s` : seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`);

/** @param {number | string} words A data counter's value, in words of four bytes. */
function dataSize(words) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const bytes = Number(words) * 4;
  const step = Math.max(0, Math.floor(Math.log2(bytes) / 10));
  return `${(bytes / 1024 ** step).toFixed(step && 1)} ${units[step]}`;
}

/**
 * @template T, K
 * @param {Iterable<T>} items
 * @param {(item: T) => K} keyOf
 */
function groupedBy(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/**
 * Shows a long list a page at a time. Returns the function that sets the list, which stays as far
 * open as it was if its `topic` is the same.
 * @template T
 * @param {{into: Element, name: string, size: number, noun: string, draw: (item: T) => Element}} options
 */
function pager({ into, name, size, noun, draw }) {
  /** @type {T[]} */
  let items = [];
  let [lastTopic, limit] = ["", size];
  const show = () => {
    const shown = items.slice(0, limit);
    patch(into, shown.map(draw));
    patch(byId(`${name}-count`), (shown.length < items.length ? `${grouped(shown.length)} of ` : "") + count(items.length, noun));
    byId(`more-${name}`).hidden = shown.length === items.length;
    mendTabStops();
  };
  byId(`more-${name}`).addEventListener("click", () => {
    limit += size;
    show();
    // The "more" button may be hidden now, so move the focus to the first item that it added.
    /** @type {HTMLElement | null} */ (into.children[limit - size]?.querySelector("summary, a:not([tabindex]), [tabindex='0']"))?.focus({ preventScroll: true });
  });
  return (/** @type {T[]} */ list, /** @type {string} */ topic) => {
    [items, limit, lastTopic] = [list, topic === lastTopic ? limit : size, topic];
    show();
  };
}
