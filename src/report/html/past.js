// Unpacks the rows of past.rs, and gives each port its share of them. Times are seconds since 1970.

/**
 * @typedef {object} PastRows
 * @property {[number, number]} window
 * @property {[number, number | null, number[], EndRow[], boolean][]} events
 * @property {number} left_out
 * @property {number} now
 * @property {[string, number, number][]} scales
 * @property {[number, number][]} gaps
 * @property {[EndRow[], BarRow[][]][]} charts
 * @property {[EndRow, number, string, boolean, [number, number][]][]} series
 * @property {[EndRow[], number, number][]} repairs
 *
 * @typedef {[number, number | string, number]} BarRow Its steps before the last, its errors and its link-downs.
 * @typedef {{ name: string, length: number, step: number }} Scale
 * @typedef {{ end: End, name: string, unit: string, isRate: boolean, points: [number, number][] }} Series
 * @typedef {{ time: number, text: string }} Repair
 * @typedef {ReturnType<typeof unpackPast>} Past
 *
 * @typedef {object} PastEvent
 * @property {number} start
 * @property {number | null} end Null while it goes on.
 * @property {string} status
 * @property {string} kind
 * @property {string} summary
 * @property {string} length
 * @property {string} place
 * @property {End[]} ends
 * @property {boolean} isTrouble
 *
 * @typedef {{ events: PastEvent[], charts: BarRow[][][], series: Series[], repairs: Repair[] }} PortPast
 */

/** @param {PastRows} rows @param {(index: number) => string} text @param {(row: EndRow) => End} toEnd */
function unpackPast(rows, text, toEnd) {
  /** @param {End[]} ends */
  const pastsOf = (ends) => portsAt(ends).map((port) => (port.past ??= { events: [], charts: [], series: [], repairs: [] }));
  /** @type {PastEvent[]} */
  const events = rows.events.map(([start, end, texts, ends, isTrouble]) => {
    const [status, kind, summary, length, place] = texts.map(text);
    return { start, end, status, kind, summary, length, place, ends: ends.map(toEnd), isTrouble };
  });
  for (const event of events) pastsOf(event.ends).forEach((past) => past.events.push(event));
  for (const [ends, chart] of rows.charts) pastsOf(ends.map(toEnd)).forEach((past) => past.charts.push(chart));
  for (const [row, name, unit, isRate, points] of rows.series) {
    pastsOf([toEnd(row)]).forEach((past) => past.series.push({ end: toEnd(row), name: text(name), unit, isRate, points }));
  }
  for (const [ends, time, words] of rows.repairs) {
    const repair = { time, text: text(words) };
    pastsOf(ends.map(toEnd)).forEach((past) => past.repairs.push(repair));
  }
  const scales = rows.scales.map(([name, length, step]) => ({ name, length, step }));
  return { window: rows.window, now: rows.now, gaps: rows.gaps, leftOut: rows.left_out, events, scales };
}

/**
 * The history of one kind, such as charts or repairs, for these ports, whichever cables they had.
 * @template T
 * @param {Port[]} ports
 * @param {(past: PortPast) => T[]} kind
 */
const pastOf = (ports, kind) => [...new Set(ports.flatMap((port) => (port.past ? kind(port.past) : [])))];
