// data.js: the embedded data, and the selected time range.
"use strict";

/** @type {ReportData} */
const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
const recording = report.recording;

/** The selected bins: `from` is included, and `to` is not. */
const range = { from: 0, to: recording.bins };

function isWholeRun() {
  return range.from === 0 && range.to === recording.bins;
}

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

/** @param {PackedGrid} grid @returns {number[][]} */
function unpack(grid) {
  const rows = Array.from({ length: grid.rows }, () => new Array(grid.columns).fill(0));
  for (let i = 0, index = 0; i < grid.cells.length; i += 2) {
    index += grid.cells[i];
    rows[Math.floor(index / grid.columns)][index % grid.columns] = grid.cells[i + 1];
  }
  return rows;
}

/** @param {PackedGrid} grid whose columns are bins @returns {number[]} by row */
function sumInRange(grid) {
  const sums = new Array(grid.rows).fill(0);
  for (let i = 0, index = 0; i < grid.cells.length; i += 2) {
    index += grid.cells[i];
    const bin = index % grid.columns;
    if (bin >= range.from && bin < range.to) {
      sums[Math.floor(index / grid.columns)] += grid.cells[i + 1];
    }
  }
  return sums;
}

/** The weight that counts as 100%. */
function totalWeight() {
  return Math.max(1, isWholeRun() ? recording.totalWeight : sum(sumInRange(report.objects.activity)));
}

/** @param {string} name */
function findView(name) {
  return report.views.find((view) => view.name === name);
}

/** @param {Cell} cell */
function cellParts(cell) {
  const plain = cell === null || typeof cell !== "object" || Array.isArray(cell);
  return plain ? { value: cell, aside: null, atMost: false } : cell;
}

/**
 * A view's rows, with the keys that its JSON has. Empty if there is no such view.
 * @param {string} name
 * @returns {Record<string, any>[]}
 */
function recordsOf(name) {
  const view = findView(name);
  return (view?.rows ?? []).map((cells) =>
    Object.fromEntries(cells.map((cell, i) => [view?.columns[i].key, cellParts(cell).value])),
  );
}
