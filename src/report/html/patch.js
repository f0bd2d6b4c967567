// Changes the page in place, so that a new round disturbs nobody who is reading it.

/** A key that identifies an element among its siblings across redraws. @param {Node} node */
const keyOf = (node) => `${node.nodeName} ${node instanceof Element ? node.id || (node.getAttribute("data-key") ?? "") : ""}`;

/** Whether the reader sets this attribute, and not the scan. @param {Element} shown @param {string} name */
const isReaders = (shown, name) => name === "open" || (name === "tabindex" && shown.hasAttribute(name));

/** Replaces only the characters that differ, so that a selection around them stays. @param {Text} shown @param {string} text */
function patchText(shown, text) {
  const old = shown.data;
  let [start, end] = [0, 0];
  const most = Math.min(old.length, text.length);
  while (start < most && old[start] === text[start]) start += 1;
  while (end < most - start && old.at(-1 - end) === text.at(-1 - end)) end += 1;
  shown.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

/**
 * Updates a node on the page to match a new one that has the same key.
 * @param {Node} shown @param {Node} wanted
 */
function patchNode(shown, wanted) {
  if (shown.isEqualNode(wanted)) return shown;
  if (shown instanceof Text) patchText(shown, wanted.textContent ?? "");
  if (shown instanceof Element && wanted instanceof Element) {
    for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
      const value = wanted.getAttribute(name);
      if (isReaders(shown, name) || value === shown.getAttribute(name)) continue;
      if (value === null) shown.removeAttribute(name);
      else shown.setAttribute(name, value);
    }
    patch(shown, [...wanted.childNodes]);
  }
  return shown;
}

/** Gives an element these children, and keeps those that it has already. @param {Element} parent @param {(Child | Child[])[]} children */
function patch(parent, ...children) {
  const shown = groupedBy(parent.childNodes, keyOf);
  const nodes = asNodes(children).map((wanted) => {
    const alike = shown.get(keyOf(wanted))?.shift();
    return alike ? patchNode(alike, wanted) : wanted;
  });
  [...shown.values()].flat().forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * The elements that are held in place during an update. Table rows are reordered in each round, so their
 * section is held instead.
 */
const ANCHORS = "#findings .finding, #events > li, main section";

/** @param {Element} part */
function isOnScreen(part) {
  const { top, bottom } = part.getBoundingClientRect();
  return part.checkVisibility() && bottom > byId("toolbar").getBoundingClientRect().bottom && top < innerHeight;
}

/** The parts on the screen, those first that the reader is most likely looking at. */
function partsBeingRead() {
  const selected = getSelection()?.isCollapsed ? null : getSelection()?.anchorNode?.parentElement;
  const inUse = [selected, document.activeElement].flatMap((it) => it?.closest(ANCHORS) ?? []);
  const distance = (/** @type {Element} */ part) => Math.abs(part.getBoundingClientRect().top - innerHeight / 3);
  // At the top of the page, the verdict is what must stay in view.
  const others = scrollY > 0 ? [...document.querySelectorAll(ANCHORS)].filter(isOnScreen) : [];
  const pointedAt = others.filter((part) => part.matches(":hover")).slice(-1);
  return [...inUse.filter(isOnScreen), ...pointedAt, ...others.sort((a, b) => distance(a) - distance(b))];
}

/** Returns the function that brings back the selection, which is lost when its node moves. */
function rememberSelection() {
  const selection = getSelection();
  if (!selection?.anchorNode || !selection.focusNode || selection.isCollapsed) return () => {};
  const { anchorNode, anchorOffset, focusNode, focusOffset } = selection;
  const within = (/** @type {Node} */ node, /** @type {number} */ offset) => Math.min(offset, node instanceof Text ? node.length : node.childNodes.length);
  return () => {
    const isKept = selection.anchorNode === anchorNode && selection.focusNode === focusNode && !selection.isCollapsed;
    if (isKept || !anchorNode.isConnected || !focusNode.isConnected) return;
    selection.setBaseAndExtent(anchorNode, within(anchorNode, anchorOffset), focusNode, within(focusNode, focusOffset));
  };
}

/** Runs an update, and keeps the focus, the selection and the place on the screen. @param {() => void} update */
function holdStill(update) {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const section = focused.closest("section");
  const places = partsBeingRead().map((part) => ({ part, top: part.getBoundingClientRect().top }));
  const restoreSelection = rememberSelection();
  update();
  const anchor = places.find(({ part }) => part.isConnected);
  // If the card being read has moved among the folded ones, unfold them so that it stays visible.
  anchor?.part.closest("details")?.setAttribute("open", "");
  if (document.activeElement !== focused) (focused.isConnected ? focused : section?.querySelector("h2"))?.focus({ preventScroll: true });
  restoreSelection();
  if (anchor) scrollBy(0, anchor.part.getBoundingClientRect().top - anchor.top);
}
