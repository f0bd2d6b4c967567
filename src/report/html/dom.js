// Makes elements and words. Text goes into the page only through element(), and so never as markup.

/** @typedef {Node | string | number | false | null | undefined} Child */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

const SVG_TAGS = new Set(["g", "path", "rect", "text", "title"]);

/**
 * An element with attributes and children. A function is a listener, and an empty child is left out.
 * @param {string} tag
 * @param {Record<string, string | number | ((event: MouseEvent) => unknown)>} attributes
 * @param {(Child | Child[])[]} children
 */
function element(tag, attributes, ...children) {
  const namespace = (SVG_TAGS.has(tag) ? byId("picture") : document.body).namespaceURI;
  const made = /** @type {HTMLElement} */ (document.createElementNS(namespace, tag));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, /** @type {EventListener} */ (value));
    else made.setAttribute(name, String(value));
  }
  for (const child of children.flat()) if (child) made.append(typeof child === "number" ? String(child) : child);
  return made;
}

/** @param {string} status */
const badge = (status) => element("span", { class: `badge ${status}` }, status === "unread" ? "not read" : status);

const digits = new Intl.NumberFormat("en");
/** @param {number | string | bigint} value A string stands for a number too large for a double. */
const grouped = (value) => digits.format(typeof value === "string" ? BigInt(value) : value);
/** @param {number} number @param {string} noun */
const count = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : noun.endsWith("ch") ? "es" : "s"}`;

/** @param {number | string} words Of four bytes each. */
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
  let lastTopic = "";
  /** @param {number} end */
  const showUpTo = (end) => {
    into.append(...items.slice(into.children.length, end).map(draw));
    const shown = into.children.length;
    byId(`${name}-count`).textContent = (shown < items.length ? `${grouped(shown)} of ` : "") + count(items.length, noun);
    byId(`more-${name}`).hidden = shown === items.length;
  };
  byId(`more-${name}`).addEventListener("click", () => showUpTo(into.children.length + size));
  return (/** @type {T[]} */ list, /** @type {string} */ topic) => {
    const end = Math.max(size, topic === lastTopic ? into.children.length : 0);
    [items, lastTopic] = [list, topic];
    into.replaceChildren();
    showUpTo(end);
  };
}

/**
 * Makes many items one tab stop, among which the arrow keys move.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} items
 * @param {number} columns
 */
function oneTabStop(parent, items, columns) {
  items.forEach((item, index) => { item.tabIndex = index === 0 ? 0 : -1; });
  /** @type {Record<string, number>} */
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -items.length, End: items.length };
  parent.addEventListener("focusin", ({ target }) => items.forEach((item) => { item.tabIndex = item === target ? 0 : -1; }));
  parent.addEventListener("keydown", (event) => {
    if (!(event.key in steps) || event.altKey) return;
    event.preventDefault();
    const next = items.findIndex((item) => item === event.target) + steps[event.key];
    items[Math.max(0, Math.min(items.length - 1, next))].focus();
  });
  return parent;
}
