// controls.js: scenarios for the URL, the timeline, the flame graph, the keys and a narrow window.
"use strict";

const assert = require("node:assert/strict");
const { OBJECT_ROWS, assertNear } = require("./visitor.js");

/** @typedef {import("./visitor.js").Visitor} Visitor */

/** @param {Visitor} visitor */
async function useObjects(visitor) {
  await visitor.click(OBJECT_ROWS, "make_node");
  await visitor.sees(".detail", /walk_list/, /node = node->next/, /make_ring/, /Layout of struct node/);
  await visitor.sees(".member", /next/);

  await visitor.click(".choosable th button", "object");
  assert.equal(await visitor.focused(), "button object");
  const names = await visitor.objectNames();
  const known = names.filter((name) => /^(histogram|make_node|make_table)/.test(name));
  assert.deepEqual(known, [...known].sort());
  await visitor.click(OBJECT_ROWS);
  await visitor.press("ArrowDown");
  assert.equal(await visitor.text(".detail h2 code"), names[1]);

  await visitor.press("/");
  await visitor.page.keyboard.type("histo");
  assert.deepEqual(await visitor.objectNames(), ["histogram"]);
  await visitor.search("");
  assert.deepEqual(await visitor.objectNames(), names);
}

/** The program walks its list first, and fills its histogram later. @param {Visitor} visitor */
async function useTimeRange(visitor) {
  await visitor.follow("");
  const all = await visitor.objectNames();
  await visitor.drag(0.999, 0.98);
  assert.ok(!(await visitor.objectNames()).some((name) => name.includes("make_node")));
  await visitor.sees(".split > .card > h2", /[\d.]+–[\d.]+ s/);
  await visitor.sees(".summary", /whole run/);
  await visitor.press("2");
  assert.ok(!(await visitor.texts(".flame button")).includes("walk_list"));
  await visitor.click(".timeline button");
  await visitor.press("1");
  assert.deepEqual(await visitor.objectNames(), all);

  const { meta, rows } = visitor.json("samples");
  const filling = rows.filter((row) => row.function === "fill_histogram");
  await visitor.follow(`time=${(filling[filling.length >> 1].time_ns - meta.start_ns) / 1e9}-`);
  assert.equal((await visitor.objectNames())[0], "histogram");
  assert.equal(await visitor.text(".detail h2 code"), "histogram");
  await visitor.sees(`${OBJECT_ROWS}:first-child td:first-child`, /^[~<]/);
  await visitor.sees(".split > .card", /In a range, waiting is an estimate/);
  await visitor.follow("");
}

/** @param {Visitor} visitor */
async function useFlameGraph(visitor) {
  await visitor.press("2");
  const widthOf = async (/** @type {string} */ name) => (await visitor.box(".flame button", name)).width;
  const whole = await widthOf("all");
  assert.ok((await widthOf("walk_list")) < 0.9 * whole);
  await visitor.click(".flame button", "walk_list");
  assert.equal(await widthOf("walk_list"), whole);
  await visitor.sees(".flame-readout", /^walk_list.*% waiting for memory/);
  await visitor.press("ArrowUp");
  await visitor.sees(".flame-readout", /^main/);
  await visitor.press("Escape");
  assert.ok((await widthOf("walk_list")) < 0.9 * whole);
  assert.equal(await visitor.focused(), "button main");
}

/** @param {Visitor} visitor */
async function useTheme(visitor) {
  const background = () => visitor.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await visitor.click("#theme");
  const dark = await background();
  assert.notEqual(dark, light);
  await visitor.press("Enter");
  assert.equal(await background(), light);
  await visitor.page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
  await visitor.page.reload();
  assert.equal(await background(), dark);
}

/** @param {Visitor} visitor */
async function usePhone(visitor) {
  await visitor.page.setViewport({ width: 375, height: 667 });
  await visitor.follow("");
  await visitor.click(`${OBJECT_ROWS} .symbol`, "make_table");
  const { y } = await visitor.box(".detail h2 code", "make_table");
  assert.ok(y >= 0 && y < 200, `the details begin at ${y}`);
  await visitor.click(".back");
  const row = await visitor.box(OBJECT_ROWS, "make_table");
  assert.ok(row.y >= 0 && row.y < 667, `the row is at ${row.y}`);
  assert.match(await visitor.focused(), /^tr [^]*make_table/);
}

/** @param {Visitor} visitor */
async function mouseAndKeys(visitor) {
  for (const use of [useObjects, useTimeRange, useFlameGraph, useTheme, usePhone]) {
    await use(visitor);
  }
}

// The rest use TWO_PHASES in html_test.c, whose timeline has 100 bins of 10 ms.

/** @param {Visitor} visitor */
async function useHistory(visitor) {
  const look = async () => ({
    tab: await visitor.text("#tabs [aria-current=true]"),
    range: (await visitor.text(".timeline .status")).match(/^[\d.]+–[\d.]+ s/)?.[0],
    object: await visitor.text(".detail h2 code"),
  });
  const first = await look();
  await visitor.click(OBJECT_ROWS, "far");
  await visitor.drag(0.105, 0.195);
  await visitor.openTab("Flame graph");
  const last = { tab: "Flame graph", range: "0.1–0.2 s", object: "" };
  await visitor.page.reload();
  assert.deepEqual(await look(), last);
  for (const earlier of [
    { tab: "Overview", range: "0.1–0.2 s", object: "far" },
    { tab: "Overview", range: undefined, object: "far" },
    first,
  ]) {
    await visitor.travel(-1);
    assert.deepEqual(await look(), earlier);
  }
  await visitor.travel(3);
  await visitor.follow(await visitor.page.evaluate(() => location.hash.slice(1)));
  assert.deepEqual(await look(), last);
  await visitor.openTab("Overview");
  assert.equal((await look()).object, "far");
  assert.deepEqual(await visitor.objectNames(), ["near", "far"]);
}

/** @param {Visitor} visitor */
async function useBack(visitor) {
  await visitor.follow("");
  await (await visitor.find(OBJECT_ROWS)).focus();
  await visitor.press("ArrowDown");
  await visitor.press("ArrowUp");
  await visitor.press("ArrowDown");
  await visitor.travel(-1);
  assert.equal(await visitor.page.evaluate(() => location.hash), "");

  await visitor.page.setViewport({ width: 1360, height: 200 });
  await visitor.follow("tab=source");
  await (await visitor.find(".remark .link")).focus();
  const scrolled = await visitor.page.evaluate(() => scrollY);
  const link = await visitor.focused();
  assert.ok(scrolled > 0);
  await visitor.press("Enter");
  await visitor.travel(-1);
  await visitor.page.waitForFunction((y) => scrollY === y, { timeout: 20000 }, scrolled);
  assert.equal(await visitor.focused(), link);
  await visitor.page.setViewport({ width: 1360, height: 900 });
}

/** @param {Visitor} visitor */
async function useTimeline(visitor) {
  await visitor.follow("");
  const shiftClick = (/** @type {number} */ at) => visitor.holding("Shift", () => visitor.drag(at, at));
  await visitor.drag(0.105, 0.105, 1);
  assert.equal(await visitor.inUrl("time"), null);
  await visitor.sees(".timeline .status", /Shift-click to select from 0.1 s/);
  await shiftClick(0.295);
  assert.equal(await visitor.inUrl("time"), "0.1-0.3");
  await visitor.press("Escape");
  assert.equal(await visitor.inUrl("time"), null);
  assert.equal(await visitor.focused(), "canvas");

  await shiftClick(0.805);
  assert.equal(await visitor.inUrl("time"), null);
  await shiftClick(0.895);
  assert.equal(await visitor.inUrl("time"), "0.8-0.9");
  await visitor.click(".timeline button");
  assert.equal(await visitor.focused(), "button Whole run");

  await visitor.click(".timeline canvas");
  await visitor.press("Escape");
  await visitor.drag(0.505, 0.505);
  await visitor.press("ArrowRight");
  await visitor.press("ArrowRight", "Shift");
  await visitor.press("ArrowRight", "Shift");
  assert.equal(await visitor.inUrl("time"), "0.51-0.54");

  await visitor.follow("time=0-0.1");
  await visitor.click(OBJECT_ROWS, "far");
  await visitor.press("Escape");
  assert.match(await visitor.focused(), /^tr [^]*far/);
}

/** @param {Visitor} visitor */
async function useEmptyRanges(visitor) {
  await visitor.follow("time=0.5-0.7");
  const asleep = /There are no samples in 0.5–0.7 s: the program was asleep/;
  await visitor.sees(".split > .card", asleep);
  assert.equal((await visitor.texts(".detail .excuse")).filter((text) => asleep.test(text)).length, 2);
  await visitor.openTab("Flame graph");
  await visitor.sees(".flame", asleep);
  assert.deepEqual(await visitor.texts(".flame button"), []);

  await visitor.follow("time=0.9-1&object=near");
  await visitor.sees(".split > .card", /No sample fell on an object in 0.9–1 s. The 100 samples there/);
  await visitor.sees(".detail", /No sample fell on this object in 0.9–1 s/);
}

/** @param {Visitor} visitor */
async function useUnknownOffsets(visitor) {
  await visitor.follow("object=far");
  await visitor.sees(".unplaced", /has 95 of the 100 samples/);
  assert.ok((await visitor.colouredPixels(".detail .plot + .plot canvas")) > 1000);
  await visitor.follow("object=far&time=0.1-0.2");
  await visitor.sees(".unplaced", /has 50 of the 50 samples/);
  await visitor.follow("object=near");
  assert.deepEqual(await visitor.texts(".unplaced"), []);
}

/** @param {Visitor} visitor */
async function searchFlameGraph(visitor) {
  await visitor.follow("tab=flame");
  await visitor.search("WORK");
  const text = await visitor.text(".matches");
  assert.match(text, /^2 matches in 2 functions: /);
  const whole = visitor.json("functions").rows.filter(({ name }) => name.includes("work"));
  assertNear(text.split(": ")[1], whole[0].percent + whole[1].percent, 0.1);
  await visitor.drag(0.905, 0.995);
  await visitor.sees(".matches", /: 100.0% of/);
  await visitor.search("rework");
  await visitor.page.reload();
  await visitor.sees(".matches", /^1 match in 1 function: 100.0%/);
  await visitor.search("all");
  await visitor.sees(".matches", /^No match/);
}

/** @param {Visitor} visitor */
async function timeAndLinks(visitor) {
  for (const use of [useHistory, useBack, useTimeline, useEmptyRanges, useUnknownOffsets, searchFlameGraph]) {
    await use(visitor);
  }
}

module.exports = { mouseAndKeys, timeAndLinks };
