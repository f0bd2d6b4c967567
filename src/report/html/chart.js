// Charts over time. Their widths are percentages, so they fit any window and their text keeps its size.

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const TICK_STEPS = [10, MINUTE, 2 * MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 2 * DAY, 7 * DAY];
/** More ticks than this would overlap on a phone's screen. */
const MOST_TICKS = 5;
/** In pixels. Link-downs and repairs are marked above the plot. */
const [PLOT_TOP, BARS_BOTTOM, LINES_BOTTOM] = [20, 130, 84];

/** @typedef {[number, number]} TimeWindow From and to. */

/** Such as `2026-01-31 08:00:00`. @param {number} time */
const utcText = (time) => new Date(time * 1000).toISOString().slice(0, 19).replace("T", " ");

/** How far across a window a time is, in percent. @param {TimeWindow} window @param {number} time */
const shareOf = ([from, to], time) => Math.max(0, Math.min(100, 100 * (time - from) / (to - from)));

/** The `x` and the `width` of a time span. @param {TimeWindow} window @param {number} start @param {number} end */
function across(window, start, end) {
  const [left, right] = [shareOf(window, start), shareOf(window, end)];
  return { x: `${left.toFixed(2)}%`, width: `${(right - left).toFixed(2)}%` };
}

/** A chart with its axis of time. @param {TimeWindow} window @param {number} bottom @param {string} label @param {(Child | Child[])[]} parts */
function timeChart(window, bottom, label, ...parts) {
  const [from, to] = window;
  const step = TICK_STEPS.find((it) => (to - from) / it <= MOST_TICKS) ?? to - from;
  const first = Math.ceil(from / step) * step;
  const ticks = Array.from({ length: Math.floor((to - first) / step) + 1 }, (_, index) => first + index * step).flatMap((time) => {
    const { x } = across(window, time, time);
    const text = step >= DAY || time % DAY === 0 ? utcText(time).slice(5, 10) : utcText(time).slice(11, step < MINUTE ? 19 : 16);
    return [element("line", { class: "grid", x1: x, x2: x, y1: bottom, y2: bottom + 4 }), element("text", { class: "tick", x, y: bottom + 16 }, text)];
  });
  return element("svg", { class: "chart", height: bottom + 20, role: "img", "aria-label": label },
    ...parts, element("g", {}, element("line", { class: "axis", x1: 0, x2: "100%", y1: bottom, y2: bottom }), ticks));
}

/** @param {number} y @param {string} text */
const gridLine = (y, text) => [element("line", { class: "grid", x1: 0, x2: "100%", y1: y, y2: y }), element("text", { class: "level", x: -6, y }, text)];

/** @param {Repair[]} repairs @param {TimeWindow} window @param {number} bottom */
const repairMarks = (repairs, window, bottom) => element("g", {}, repairs.filter(({ time }) => time >= window[0]).map(({ time, text }) => {
  const { x } = across(window, time, time);
  return element("g", { class: "repair" }, element("title", {}, `${utcText(time)} UTC: ${text}`),
    element("line", { x1: x, x2: x, y1: 4, y2: bottom }), element("circle", { cx: x, cy: 4, r: 4 }));
}));

/** The bars of several cables' charts at one scale, added up. @param {BarRow[][][]} charts @param {number} scale */
function barsOf(charts, scale) {
  const bySteps = groupedBy(charts.flatMap((chart) => chart[scale]), ([steps]) => steps);
  return [...bySteps].map(([steps, rows]) => ({ steps, errors: sum(rows.map((row) => Number(row[1]))), linkDowns: sum(rows.map((row) => row[2])) }));
}

/** A cable's errors, with its link-downs and repairs. @param {Past} past @param {Port[]} ports */
function errorChart(past, ports) {
  const [charts, repairs] = [pastOf(ports, (it) => it.charts), pastOf(ports, (it) => it.repairs)];
  if (!charts.length && !repairs.length) return element("p", { id: "errors", class: "muted" }, "No errors or link-downs of this cable are recorded in the last 30 days.");
  const allBars = past.scales.map((_, index) => barsOf(charts, index));
  const totals = allBars.map((bars) => sum(bars.map((bar) => bar.errors + bar.linkDowns)));
  // Unless the reader has chosen a scale, use the shortest one that leaves nothing out.
  const isWhole = (/** @type {Scale} */ it, /** @type {number} */ index) => totals[index] >= Math.max(...totals) && repairs.every(({ time }) => time >= past.now - it.length);
  const scale = past.scales.find(({ name }) => name === viewed("scale")) ?? past.scales.find(isWhole) ?? past.scales[past.scales.length - 1];
  const [bars, last] = [allBars[past.scales.indexOf(scale)], Math.floor(past.now / scale.step) * scale.step];
  /** @type {TimeWindow} */
  const window = [last - scale.length, last + scale.step];
  const decades = Math.max(1, Math.ceil(Math.log10(Math.max(1, ...bars.map((bar) => bar.errors)))));
  // The axis starts below 1, so that a single error has a bar.
  const heightOf = (/** @type {number} */ errors) => (BARS_BOTTOM - PLOT_TOP) * (Math.log10(errors) + 0.5) / (decades + 0.5);
  const levels = Array.from({ length: decades + 1 }, (_, power) => power).filter((power) => (decades - power) % Math.ceil(decades / 4) === 0);
  const drawn = bars.map(({ steps, errors, linkDowns }) => {
    const start = last - steps * scale.step;
    const place = across(window, start, start + scale.step);
    return element("g", { "data-key": start },
      element("title", {}, `${utcText(start)} UTC: ${count(errors, "error")}${linkDowns ? `, ${count(linkDowns, "link-down")}` : ""}`),
      errors && element("rect", { class: "bar", ...place, y: BARS_BOTTOM - heightOf(errors), height: heightOf(errors) }),
      linkDowns && element("text", { class: "link-down", x: across(window, start + scale.step / 2, start).x, y: PLOT_TOP - 2 }, "\u25bc"));
  });
  const gaps = past.gaps.filter(([, end]) => end > window[0]).map(([start, end]) => (
    element("rect", { class: "gap", ...across(window, start, end), y: PLOT_TOP, height: BARS_BOTTOM - PLOT_TOP }, element("title", {}, "No scan covers this time."))
  ));
  const caption = `${count(sum(bars.map((bar) => bar.errors)), "error")} and ${count(sum(bars.map((bar) => bar.linkDowns)), "link-down")}`;
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  return element("figure", { id: "errors" },
    element("figcaption", {}, element("strong", {}, caption),
      element("span", { class: "choice", role: "group", "aria-label": "How far back" }, past.scales.map((it) => choice(it.name, `scale=${it.name}`, it === scale)))),
    timeChart(window, BARS_BOTTOM, caption, element("g", {}, gaps),
      element("g", {}, levels.flatMap((power) => gridLine(BARS_BOTTOM - heightOf(10 ** power), compact.format(10 ** power)))),
      element("g", {}, drawn), repairMarks(repairs, window, BARS_BOTTOM)),
    element("p", { class: "legend" },
      element("span", { class: "critical" }, `errors in ${ageText(scale.step)}`), element("span", { class: "triangle" }, "link-down"),
      element("span", { class: "clean round" }, "repair"), element("span", { class: "unscanned" }, "no scan"), element("span", { class: "plain" }, "Times are UTC.")));
}

/** One measure of the physical layer, with a line for each end. @param {Past} past @param {Series[]} ends @param {Port[]} ports */
function sampleChart(past, ends, ports) {
  const [{ name, unit, isRate }] = ends;
  const points = ends.flatMap((it) => it.points);
  /** @type {TimeWindow} */
  const window = [Math.min(past.now - 7 * DAY, ...points.map(([time]) => time)), past.now];
  // Error rates use a logarithmic scale. A rate of 0 has no logarithm, and is drawn on the axis.
  const levelOf = isRate ? Math.log10 : Number;
  const levels = points.map(([, value]) => levelOf(value)).filter(Number.isFinite);
  const [low, high] = [Math.ceil(Math.min(...levels)) - 1, Math.floor(Math.max(...levels)) + 1];
  const yOf = (/** @type {number} */ level) => Math.min(LINES_BOTTOM, LINES_BOTTOM - 8 - (LINES_BOTTOM - 20) * (level - low) / (high - low));
  const textOf = (/** @type {number} */ value) => (isRate && value ? value.toExponential(1) : value) + unit;
  const lines = ends.map(({ end, points: own }) => {
    const places = own.map(([time, value]) => ({ x: across(window, time, time).x, y: yOf(levelOf(value)).toFixed(1) }));
    return element("g", { class: `samples end-${ports.findIndex((port) => port === portAt(end))}` },
      places.slice(1).map(({ x, y }, index) => element("line", { x1: places[index].x, y1: places[index].y, x2: x, y2: y })),
      places.map(({ x, y }, index) => element("circle", { cx: x, cy: y, r: 2.5 },
        element("title", {}, `${endName(end)}, ${utcText(own[index][0]).slice(0, 10)}: ${textOf(own[index][1])}`))));
  });
  const latest = ends.map((it) => textOf(it.points[it.points.length - 1][1])).join(" and ");
  return element("figure", { "data-key": name },
    element("figcaption", {}, element("strong", {}, name), element("span", { class: "muted" }, `last ${latest}`)),
    timeChart(window, LINES_BOTTOM, `${name}, last ${latest}`,
      element("g", {}, [low, high].flatMap((level) => gridLine(yOf(level), isRate ? `1e${level}` : String(level)))),
      repairMarks(pastOf(ports, (it) => it.repairs), window, LINES_BOTTOM), lines));
}

/** The daily samples of both ends. A rate that has always been 0 needs no chart. @param {Past} past @param {Port[]} ports */
function sampleCharts(past, ports) {
  const measures = [...groupedBy(pastOf(ports, (it) => it.series), (series) => series.name).values()];
  const shown = measures.filter((ends) => ends.some(({ isRate, points }) => !isRate || points.some(([, value]) => value > 0)));
  return shown.length > 0 && element("div", { id: "samples" },
    element("div", { class: "small-charts" }, shown.map((ends) => sampleChart(past, ends, ports))),
    element("p", { class: "legend" }, ports.map((port, index) => element("span", { class: `round end-${index}` }, endName(port))),
      element("span", { class: "plain" }, "One sample a day. Optical power is that of the weakest lane.")));
}
