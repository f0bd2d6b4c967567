// What is on view lives in the address, so that it can be shared, reloaded and gone back to.

/** @typedef {"q" | "sort" | "only" | "colour" | "switch" | "link"} ViewKey */

/** @param {ViewKey} key */
const viewed = (key) => new URLSearchParams(location.hash.slice(1)).get(key) ?? "";

/** Changes the view. Opening a cable is a step that Back undoes. @param {Partial<Record<ViewKey, string>>} changes */
function go(changes) {
  const view = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
  const opensCable = Boolean(changes.link && !viewed("link"));
  for (const [key, value] of Object.entries(changes)) {
    if (value) view.set(key, value);
    else view.delete(key);
  }
  const address = `#${view.toString().replaceAll("%3A", ":")}`;
  if (opensCable) history.pushState({ opensCable }, "", address);
  else history.replaceState(history.state, "", address);
  draw();
}

/** The port whose cable is on view, known by its node's GUID or its own. */
function viewedPort() {
  const [guid, number] = viewed("link").toLowerCase().split(":");
  const padded = `0x${guid.replace(/^0x/, "").padStart(16, "0")}`;
  const ports = scan.nodes.flatMap((node) => (guid && node.ports.get(Number(number))) || []);
  return ports.find((port) => port.node.guid === padded) ?? ports.find((port) => port.guid === padded);
}

/** An end's name, as a button if anything is known of that port. @param {End} end @param {string} text */
const endLink = (end, text) => (
  portAt(end) ? element("button", { class: "link", click: () => go({ link: addressOf(end) }) }, text) : text
);
