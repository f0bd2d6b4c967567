// The timeline: what the store's record has of the last week.

/** More events than this that are of one kind and begin together, as when a switch dies, are folded into one entry. */
const MOST_ALIKE = 3;
const STRIP_COLUMNS = 84;
const STRIP_HEIGHT = 28;
/** @type {Record<string, number>} */
const AGE_UNITS = { s: 1, min: MINUTE, h: HOUR, d: DAY };

/** A time of the address, which is an age such as `2h`, or a date and a time in UTC. @param {"from" | "to"} key @param {Past} past */
function viewedTime(key, past) {
  const [, number, unit] = /^(\d+)(s|min|h|d)$/.exec(viewed(key)) ?? [];
  if (unit) return past.window[1] - Number(number) * AGE_UNITS[unit];
  return Date.parse(viewed(key).replace(" ", "T").replace(/T[\d:]+$/, "$&Z")) / 1000;
}

/** @param {PastEvent} event */
const isGap = (event) => event.status === "unread";

/** @param {PastEvent} event @param {Child | Child[]} place @param {string} summary */
const eventLine = (event, place, summary) => [
  element("time", {}, utcText(event.start).slice(5)),
  element("span", {}, event.kind === "no-scan" ? badge("unread", "no scan") : badge(event.status)),
  element("span", { class: "what" }, place && element("span", { class: "ends" }, place), place && " ", element("span", {}, summary)),
  element("span", { class: "length muted" }, event.length),
];

/** @param {PastEvent} event @param {boolean} namesPlace */
function eventItem(event, namesPlace = true) {
  const place = namesPlace && event.ends.length > 0 && endLink(event.ends[0], event.place.replace(" <-> ", " \u2194 "));
  return element("li", { class: "event", "data-key": `${event.start} ${event.kind} ${event.place}` }, eventLine(event, place, `${event.kind}: ${event.summary}`));
}

/** @param {PastEvent[]} alike */
function entryItem(alike) {
  const [first] = alike;
  if (alike.length === 1) return eventItem(first);
  const byNode = [...groupedBy(alike.flatMap((event) => event.ends), (end) => end.node)].sort((a, b) => b[1].length - a[1].length);
  const [node, shared = []] = byNode[0] ?? [];
  const where = shared.length > 1 ? `, ${shared.length < alike.length ? `${grouped(shared.length)} of them` : "all"} at ${node.name}` : "";
  const length = alike.every((event) => event.length === first.length) ? first.length : "";
  const status = alike.map((event) => event.status).reduce(worse);
  return element("li", { "data-key": `${first.start} ${first.kind}` }, element("details", {},
    element("summary", { class: "event" }, eventLine({ ...first, length, status }, count(alike.length, "link") + where, first.kind)),
    element("ol", {}, alike.map((event) => eventItem(event)))));
}

/**
 * An overview strip of the time window. Each column has the colour of its worst event, and a click zooms in
 * to its time.
 * @param {PastEvent[]} events @param {TimeWindow} window
 */
function strip(events, window) {
  const [from, to] = window;
  const step = (to - from) / STRIP_COLUMNS;
  const columns = Array.from({ length: STRIP_COLUMNS }, (_, index) => {
    const [start, end] = [Math.floor(from + index * step), Math.ceil(from + (index + 1) * step)];
    const within = events.filter((event) => event.start <= end && (event.end ?? to) >= start);
    const seen = within.filter((event) => event.kind !== "no-scan");
    const status = seen.map((event) => event.status).reduce(worse, "") || (within.length ? "gap" : "");
    const times = [start, end].map((time) => utcText(time).replace(" ", "T"));
    return status && element("rect", { class: `column ${status}`, ...across(window, start, end), y: 0, height: STRIP_HEIGHT, "data-go": `from=${times[0]}&to=${times[1]}` },
      element("title", {}, `${utcText(start)} UTC: ${seen.length ? count(seen.length, "event") : "no scan"}`));
  });
  return timeChart(window, STRIP_HEIGHT, `${count(events.length, "event")} over time`, element("g", {}, columns));
}

/**
 * Whether an event matches the search. A time without scans always does, since it may hide events of any
 * cable.
 * @param {PastEvent} event @param {Found} found
 */
function isFound(event, found) {
  if (!found || event.kind === "no-scan") return true;
  const ports = portsAt(event.ends);
  if (found.exact.size) return ports.some((port) => found.exact.has(port));
  const text = `${event.status} ${event.kind} ${event.place} ${event.summary}`.toLowerCase();
  return found.words.every((word) => text.includes(word)) || ports.some((port) => found.all.has(port));
}

const showEntries = pager({ into: byId("events"), name: "events", size: 15, noun: "entry", draw: entryItem });

/** @param {Found} found */
function drawTimeline(found) {
  const { past } = scan;
  byId("timeline").hidden = !past;
  if (!past) return;
  const [first, last] = past.window;
  const from = Math.max(first, Math.min(last - 1, viewedTime("from", past) || first));
  const to = Math.max(from + 1, Math.min(last, viewedTime("to", past) || last));
  const onlyTrouble = field("only-trouble").checked = Boolean(viewed("events"));
  const events = past.events.filter((event) => (
    event.start <= to && (event.end ?? last) >= from && isFound(event, found) && (!onlyTrouble || event.isTrouble || isGap(event))
  ));
  patch(byId("spans"), [["Hour", "1h"], ["Day", "1d"], ["Week", ""]].map(([name, age]) => choice(name, `from=${age}&to=`, viewed("from") === age && !viewed("to"))));
  for (const [id, time] of Object.entries({ from, to })) {
    if (document.activeElement !== field(id)) field(id).value = utcText(time).slice(0, 16);
  }
  patch(byId("strip"), strip(events, [from, to]));
  const alike = groupedBy(events, (event) => `${event.start} ${event.kind}`);
  const entries = [...alike.values()].flatMap((group) => (group.length > MOST_ALIKE ? [group] : group.map((event) => [event])));
  showEntries(entries, /** @type {ViewKey[]} */ (["q", "from", "to", "events"]).map(viewed).join());
  patch(byId("events-note"), past.leftOut > 0 && `The page leaves out ${count(past.leftOut, "more event")} of this week, which ibsweep history lists.`);
}

for (const id of ["from", "to"]) byId(id).addEventListener("change", () => go({ [id]: field(id).value }));
byId("only-trouble").addEventListener("change", () => go({ events: field("only-trouble").checked ? "trouble" : "" }));
