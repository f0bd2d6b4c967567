// Magnifies and moves the picture, by hand or to follow what is marked.

/** The font sizes are in pixels on the screen. */
const SMALLEST_FONT = 6.5;
const READABLE_FONT = 10;
const MOST_ZOOM = 32;

/** The top left corner of what is shown, the magnification, and the one that the reader chose last. */
const zoom = { x: 0, y: 0, scale: 1, chosen: 1 };

/** Applies `zoom`, after clamping it to the picture's bounds. */
function applyZoom() {
  const { scale } = zoom;
  const within = (/** @type {number} */ corner, /** @type {number} */ size) => Math.max(0, Math.min(size - size / scale, corner));
  Object.assign(zoom, { x: within(zoom.x, pictureWidth), y: within(zoom.y, pictureHeight) });
  picture.setAttribute("viewBox", `${zoom.x} ${zoom.y} ${pictureWidth / scale} ${pictureHeight / scale}`);
  picture.classList.toggle("zoomed", scale > 1);
  picture.style.setProperty("--zoom", String(scale));
  const pixels = scale * picture.clientWidth / pictureWidth;
  for (const { drawn, font } of boxes.values()) drawn?.toggleAttribute("data-named", font * pixels >= SMALLEST_FONT);
}

/**
 * Magnifies about a point, which is given as shares of the picture's width and height.
 * @param {number} factor @param {number[]} point */
function zoomBy(factor, [across, down] = [0.5, 0.5]) {
  const scale = Math.max(1, Math.min(MOST_ZOOM, zoom.scale * factor));
  const shift = 1 / zoom.scale - 1 / scale;
  Object.assign(zoom, { x: zoom.x + across * pictureWidth * shift, y: zoom.y + down * pictureHeight * shift, scale, chosen: scale });
  applyZoom();
}

/** Brings these switches to the middle, magnified as `wanted` or as far as they all fit. @param {FabricNode[]} nodes @param {number} wanted */
function zoomTo(nodes, wanted) {
  const all = nodes.flatMap((node) => boxes.get(node) ?? []);
  if (!all.length) return;
  const [left, right] = [Math.min(...all.map((box) => box.x - box.width)), Math.max(...all.map((box) => box.x + box.width))];
  const [top, bottom] = [Math.min(...all.map((box) => box.y - box.height)), Math.max(...all.map((box) => box.y + 2 * box.height))];
  const scale = Math.max(1, Math.min(MOST_ZOOM, wanted, pictureWidth / (right - left), pictureHeight / (bottom - top)));
  Object.assign(zoom, { x: (left + right - pictureWidth / scale) / 2, y: (top + bottom - pictureHeight / scale) / 2, scale });
  applyZoom();
}

/** Scrolls to the cable or the switch that the address names, and magnifies it until names can be read. */
function showInPicture() {
  const nodes = viewed("show") ? switchesAt(viewedPorts("show")) : [viewedSwitch() ?? []].flat();
  const all = nodes.flatMap((node) => boxes.get(node) ?? []);
  const pixels = Math.min(...all.map((box) => box.font)) * picture.clientWidth / pictureWidth;
  zoomTo(nodes, Math.max(zoom.chosen, pixels < SMALLEST_FONT ? READABLE_FONT / pixels : 1));
  zoom.chosen = Math.max(zoom.chosen, zoom.scale);
  showSection("fabric");
  all[0]?.drawn?.focus({ preventScroll: true });
}

/** @param {MouseEvent} event */
function sharesOf({ clientX, clientY }) {
  const { left, top, width, height } = picture.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

/** The middle of the first marked switch, as shares of what is shown. */
function pointOfInterest() {
  const box = [...boxes.values()].find(({ drawn }) => drawn?.classList.contains("pointed"));
  return box ? [(box.x - zoom.x) * zoom.scale / pictureWidth, (box.y - zoom.y) * zoom.scale / pictureHeight] : [0.5, 0.5];
}

let dragged = 0;
picture.addEventListener("pointerdown", () => { dragged = 0; });
picture.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
  if (buttons !== 1) return;
  const units = pictureWidth / zoom.scale / picture.clientWidth;
  dragged += Math.abs(movementX) + Math.abs(movementY);
  Object.assign(zoom, { x: zoom.x - movementX * units, y: zoom.y - movementY * units });
  applyZoom();
});
// Ignore the click that ends a drag. A click from the keyboard has a `detail` of 0, and is let through.
picture.addEventListener("click", (event) => event.detail > 0 && dragged > 5 && event.stopPropagation(), { capture: true });
picture.addEventListener("wheel", (event) => {
  // Until the reader has zoomed in, the wheel is for scrolling the page.
  if (!event.ctrlKey && zoom.scale === 1) return;
  event.preventDefault();
  zoomBy(2 ** (-event.deltaY / 300), sharesOf(event));
});
// The arrow keys may lead to a switch that is out of sight.
picture.addEventListener("keyup", ({ key, target }) => {
  if (/^(Arrow|Home|End|Tab)/.test(key)) zoomTo([...boxes.keys()].filter((node) => boxes.get(node)?.drawn === target), zoom.scale);
});
byId("zoom-in").addEventListener("click", () => zoomBy(2, pointOfInterest()));
byId("zoom-out").addEventListener("click", () => zoomBy(0.5));
byId("zoom-all").addEventListener("click", () => zoomBy(0));
