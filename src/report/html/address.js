// The state of the view is kept in the URL's fragment, called the address here, so that a view can be shared
// and reloaded, and Back works.

/** @typedef {"q" | "sort" | "only" | "colour" | "switch" | "show" | "link" | "scale" | "from" | "to" | "events"} ViewKey */

/** @param {ViewKey} key */
const viewed = (key) => new URLSearchParams(location.hash.slice(1)).get(key) ?? "";

/**
 * Changes the view. Opening a cable adds a history entry, so Back closes it.
 * @param {Partial<Record<ViewKey, string>>} changes
 */
function go(changes) {
  const view = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
  const opensCable = Boolean(changes.link && !viewed("link"));
  for (const [key, value] of Object.entries(changes)) {
    if (value) view.set(key, value);
    else view.delete(key);
  }
  const address = `#${view.toString().replaceAll("%3A", ":")}`;
  if (opensCable) history.pushState({ opensCable }, "", address);
  else history.replaceState(view.has("link") ? history.state : {}, "", address);
  draw();
}

/** One port for each cable that a part of the address names. @param {"link" | "show"} key */
function viewedPorts(key) {
  const named = viewed(key) ? exactPorts(normalised(viewed(key))) : [];
  // If an adapter was replaced by one with the same name, the new one is meant.
  const ports = new Set(named.some(isPresent) ? named.filter(isPresent) : named);
  for (const port of ports) if (portAt(port.peer) !== port) portsAt(port.peer ? [port.peer] : []).forEach((far) => ports.delete(far));
  return [...ports];
}

/** The switch that the address has picked. */
const viewedSwitch = () => (viewed("switch") ? switchNamed(normalised(viewed("switch"))) : undefined);

/**
 * An end's name, as a link if anything is known of that port.
 * @param {End} end @param {string} text @param {Record<string, string | number>} attributes
 */
const endLink = (end, text, attributes = {}) => (
  portAt(end) ? element("a", { class: "link", href: `#link=${addressOf(end)}`, ...attributes }, text) : text
);

/** Scrolls to what an address is about. @param {string} address Without its `#`. */
function showSubject(address) {
  const view = new URLSearchParams(address);
  const has = (/** @type {ViewKey[]} */ ...keys) => keys.some((key) => view.get(key));
  if (!address.includes("=")) showSection(address);
  else if (has("show", "switch")) showInPicture();
  else if (has("from", "to", "events")) showSection("timeline");
  else if (has("link")) linkOnPage(viewedPorts("link")[0])?.scrollIntoView({ block: "center" });
  else if (has("colour")) showSection("switches");
  else if (has("q", "sort", "only")) showSection("ports");
}

/** The first link to a port that is not folded away. @param {Port | undefined} port */
function linkOnPage(port) {
  const address = port && `link=${addressOf(port)}`;
  const links = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(`main [href="#${address}"], main [data-go="${address}"]`));
  return [...links].find((link) => link.checkVisibility());
}

/**
 * Draws the view after the browser has changed the address. One that was just typed or followed has no
 * history state yet, and the page then also scrolls to its subject.
 */
function followAddress() {
  draw();
  if (history.state) return;
  history.replaceState({}, "");
  showSubject(location.hash.slice(1));
}

// A link, or an element with `data-go`, changes only the parts of the view that it names.
document.addEventListener("click", (event) => {
  const control = /** @type {Element} */ (event.target).closest("a[href^='#'], [data-go]");
  const href = control?.getAttribute("href")?.slice(1);
  if (!control || (href && (event.ctrlKey || event.metaKey || event.shiftKey))) return;
  event.preventDefault();
  const address = href ?? control.getAttribute("data-go") ?? "";
  if (address.includes("=")) go(Object.fromEntries(new URLSearchParams(address)));
  if (href && !viewed("link")) showSubject(href);
});
