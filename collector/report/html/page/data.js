// data.js: the embedded data, and how to read it.
"use strict";

/** @type {ReportData} */
const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
const recording = report.recording;

const WEIGHT_SCALE = 100; // the grids of waiting and of activities are in hundredths
const TEXT_TYPES = ["text", "symbol", "symbols"];
const NOT_SAMPLED = "[not sampled]";

/** @typedef {{from: number, to: number}} Span bins: `from` is included, and `to` is not */
/** @typedef {string | number | string[] | null} Value */
/** @typedef {{value: Value, mark?: string, aside?: string | null}} Cell */

/** @type {Span} */
const WHOLE_RUN = { from: 0, to: recording.bins };

/** @param {number} bin @returns {number} nanoseconds from the start of the recording */
function binStart(bin) {
  return recording.firstBinNs + bin * recording.binNs;
}

/** @param {number[]} numbers */
function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

/** @param {number[]} numbers @returns {number} at least 1, so that it is safe to divide by */
function maxOrOne(numbers) {
  return numbers.reduce((max, number) => Math.max(max, number), 1);
}

/** @param {number} count @returns {number[]} from 0 */
function indexes(count) {
  return [...Array(count).keys()];
}

/** @param {PackedGrid} grid @returns {number[][]} */
function unpack(grid) {
  const rows = Array.from({ length: grid.rows }, () => new Array(grid.columns).fill(0));
  for (let i = 0, index = 0; i < grid.cells.length; i += 2) {
    index += grid.cells[i];
    rows[Math.floor(index / grid.columns)][index % grid.columns] = grid.cells[i + 1];
  }
  return rows;
}

/** @param {PackedGrid} grid whose columns are bins @param {Span} span @returns {number[]} by row */
function sumOver(grid, span) {
  const sums = new Array(grid.rows).fill(0);
  for (let i = 0, index = 0; i < grid.cells.length; i += 2) {
    index += grid.cells[i];
    const bin = index % grid.columns;
    if (bin >= span.from && bin < span.to) {
      sums[Math.floor(index / grid.columns)] += grid.cells[i + 1];
    }
  }
  return sums;
}

/** @param {Span} span */
function samplesIn(span) {
  return sumOver(report.objects.allSamples, span)[0];
}

/** @param {string} name */
function findView(name) {
  return report.tables.views.find((view) => view.name === name);
}

/** @param {number} pair */
function readList(pair) {
  const { strings, lists } = report.tables;
  const list = [];
  for (; pair > 0; pair += lists[2 * pair + 1]) {
    list.push(strings[lists[2 * pair]]);
  }
  return list;
}

/** @param {ViewColumn} column @param {number} row @returns {Cell} */
function readCell({ type, values, marks, asides }, row) {
  const { strings } = report.tables;
  const stored = values[row];
  const isIndex = typeof stored === "number" && TEXT_TYPES.includes(type);
  return {
    value: !isIndex ? stored : type === "symbols" ? readList(stored) : strings[stored],
    mark: marks[row],
    aside: asides && strings[asides[row]],
  };
}

/** A row with the keys that the view's JSON has. Those that are not known are missing.
 * @param {View} view @param {number} row @returns {Record<string, any>} */
function readRecord(view, row) {
  const pairs = view.columns.map((column) => [column.key, readCell(column, row).value]);
  return Object.fromEntries(pairs.filter(([key, value]) => key && value !== null));
}

/** @param {string} name of a view */
function recordsOf(name) {
  const view = findView(name);
  return view ? indexes(view.rows).map((row) => readRecord(view, row)) : [];
}
