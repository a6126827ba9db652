// tables.js: scenarios for sorting and filtering, on MANY_SITES in html_test.c.
"use strict";

const assert = require("node:assert/strict");
const { assertNear } = require("./visitor.js");

/** @typedef {import("./visitor.js").Visitor} Visitor */

const TOP = 10;

/** Its cells in the body, then that in the row for the rest.
 * @param {Visitor} visitor @param {string} title */
async function readColumn(visitor, title) {
  const index = (await visitor.texts("main th")).indexOf(title);
  assert.ok(index >= 0, `there is no column "${title}"`);
  return (await visitor.texts(`main td:nth-child(${index + 1})`)).map((text) => text.split("\n")[0]);
}

/** @param {string} text */
function readNumber(text) {
  /** @type {Record<string, number>} */
  const units = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, µs: 1e3, ms: 1e6, s: 1e9 };
  const [number, unit] = text.replace(/^[≤≥] |,/g, "").split(" ");
  return Number(number) * (units[unit] ?? 1);
}

/**
 * Both directions must begin as all the rows of the JSON would, and leave nothing uncounted.
 * @param {Visitor} visitor @param {Record<string, any>[]} rows
 * @param {string} title @param {string} key @param {number} error of a shown number, as a part of it
 */
async function checkOrders(visitor, rows, title, key, error) {
  const values = rows.map((row) => row[key]).sort((a, b) => b - a);
  const total = values.reduce((sum, value) => sum + value);
  for (const expected of [values, [...values].reverse()]) {
    await visitor.click("main th button", title);
    const shown = (await readColumn(visitor, title)).map(readNumber);
    expected.slice(0, TOP).forEach((value, i) => assertNear(String(shown[i]), value, error * value));
    assertNear(String(shown.reduce((sum, value) => sum + value)), total, error * total);
    await visitor.sees(".rest", new RegExp(`the other ${(rows.length - 200).toLocaleString("en")} rows`));
  }
}

/** @param {Visitor} visitor */
async function useAllocations(visitor) {
  const { rows } = visitor.json("allocations");
  await visitor.follow("tab=tables&view=allocations");
  await visitor.click(".rest button");
  assert.equal((await visitor.texts("main tbody tr")).length, 400);
  await visitor.page.reload();
  await checkOrders(visitor, rows, "calls", "calls", 0);
  assert.deepEqual(await visitor.texts(".rest button"), [], "beyond these, the order is not known");
  await checkOrders(visitor, rows, "not freed", "live_bytes", 0.05);
  await checkOrders(visitor, rows, "peak", "peak_bytes", 0.05);

  const names = rows.map(({ name }) => name).sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  for (const expected of [names, [...names].reverse()]) {
    await visitor.click("main th button", "site");
    assert.deepEqual((await readColumn(visitor, "site")).slice(0, TOP), expected.slice(0, TOP));
  }

  const deep = rows[9000].name;
  await visitor.search(deep);
  assert.deepEqual(await readColumn(visitor, "site"), [deep]);
  await visitor.sees("main .notes", /[\d,]+ further rows did not fit into this page, and went unsearched/);
  await visitor.click("main label", "every column");
  assert.deepEqual(await readColumn(visitor, "name"), [deep]);
  assert.equal(await visitor.page.$eval("main input", (input) => input.value), deep);
  assert.deepEqual((await readColumn(visitor, "peak blocks")).length, 1);
}

/** @param {Visitor} visitor */
async function longTables(visitor) {
  await useAllocations(visitor);

  await visitor.openTab("Scheduler");
  await checkOrders(visitor, visitor.json("sched").rows, "wait", "wait_ns", 0.05);

  await visitor.follow("tab=tables&view=footprint");
  await visitor.click("main th button", "touched");
  const texts = (await readColumn(visitor, "touched")).filter(Boolean);
  const sizes = texts.map(readNumber);
  assert.ok(sizes.length >= 3);
  assert.deepEqual(
    sizes,
    [...sizes].sort((a, b) => b - a),
  );
  assert.notDeepEqual(
    texts,
    [...texts].sort((a, b) => b.localeCompare(a, "en", { numeric: true })),
  );

  await visitor.click(".choices button", "samples");
  await visitor.sees("main", /too many rows to sort them here/, /“exact” if the very address is known/);
  assert.deepEqual(await visitor.texts("main th button"), []);
}

module.exports = { longTables };
