// Keyboard navigation. The items of a `[data-columns]` group share one tab stop, and the arrow keys move
// among them.

/** @param {Element} group */
const itemsOf = (group) => /** @type {HTMLElement[]} */ ([...group.children]);

/** Gives each group exactly one tab stop, since a drawing may have added or removed items. */
function mendTabStops() {
  for (const group of document.querySelectorAll("[data-columns]")) {
    if (!group.querySelector(":scope > [tabindex='0']")) group.firstElementChild?.setAttribute("tabindex", "0");
  }
}

/** Scrolls to a section, and lets the keyboard go on from there. @param {string} id */
function showSection(id) {
  const section = document.getElementById(id);
  section?.scrollIntoView();
  section?.querySelector("h2")?.focus({ preventScroll: true });
}

document.addEventListener("focusin", (event) => {
  const item = /** @type {HTMLElement} */ (event.target);
  if (item.parentElement?.hasAttribute("data-columns")) itemsOf(item.parentElement).forEach((it) => { it.tabIndex = it === item ? 0 : -1; });
});

document.addEventListener("keydown", (event) => {
  const item = /** @type {HTMLElement} */ (event.target);
  const columns = Number(item.parentElement?.getAttribute("data-columns"));
  if (!item.parentElement || !columns || event.altKey) return;
  const items = itemsOf(item.parentElement);
  /** @type {Record<string, number>} */
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -items.length, End: items.length };
  if (event.key in steps) {
    event.preventDefault();
    items[Math.max(0, Math.min(items.length - 1, items.indexOf(item) + steps[event.key]))].focus();
  } else if (item.matches("[role=button]") && ["Enter", " "].includes(event.key)) {
    event.preventDefault();
    item.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  }
});

/** Whatever is scrolled to must stop below the bar that stays at the top. @param {HTMLElement} bar @param {HTMLElement} scroller */
function keepClearOf(bar, scroller) {
  const measure = () => { scroller.style.scrollPaddingTop = `${bar.offsetHeight + 8}px`; };
  new ResizeObserver(measure).observe(bar);
  measure();
}
