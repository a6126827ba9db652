// story.js: scenarios for what the report says: the summary, the findings and their evidence.
"use strict";

const assert = require("node:assert/strict");
const { OBJECT_ROWS, assertNear } = require("./visitor.js");

/** @typedef {import("./visitor.js").Visitor} Visitor */

/** @param {Visitor} visitor */
async function checkRanking(visitor) {
  const { rows } = visitor.json("objects");
  const names = rows.map(({ name }) => name);
  assert.deepEqual(await visitor.objectNames(), names);
  const [waits, shares] = await Promise.all(
    [1, 2].map((n) => visitor.texts(`${OBJECT_ROWS} td:nth-child(${n})`)),
  );
  rows.forEach(({ percent, waiting_percent }, i) => {
    assertNear(shares[i], percent, 0.1);
    assertNear(waits[i] || "-1", waiting_percent ?? -1, 0.1);
  });
}

/** @param {Visitor} visitor */
async function checkFirstScreen(visitor) {
  const { meta, rows } = visitor.json("objects");
  const [advice] = visitor.json("advice").rows;
  const headline = (await visitor.texts(".headline")).find((text) => text.includes("waits for memory"));
  const figures = headline?.match(/\d+/g) ?? [];
  const expected = figures.length === 2 ? [meta.waiting_low, meta.waiting_high] : [meta.waiting_percent];
  expected.forEach((percent, i) => assertNear(figures[i], percent, 0.5));
  assert.equal((await visitor.texts(".heaviest .link"))[0], rows[0].name);
  const finding = (await visitor.texts(".finding"))[0].toLowerCase();
  for (const part of [advice.finding, advice.object, advice.change, `${Math.round(advice.gain_percent)}%`]) {
    assert.ok(finding.includes(part.toLowerCase()), `"${part}" is not in ${finding}`);
  }
  const { y, height } = await visitor.box(".finding");
  assert.ok(y + height < 900, "the first finding is not on the first screen");
  assert.doesNotMatch(await visitor.text("body"), /\b(resolution|exact)\b/);
  return advice;
}

/** @param {Visitor} visitor @param {Record<string, any>} advice */
async function checkSourceEvidence(visitor, advice) {
  const { rows } = visitor.json("source");
  const row = rows.find(({ line, file }) => line === advice.line && file === advice.file) ?? {};
  const [share, waiting, line, text] = await visitor.texts(".evidence .marked td");
  assertNear(share, row.percent, 0.1);
  assertNear(waiting, row.waiting_percent, 0.1);
  assert.equal(line, String(advice.line));
  assert.ok(text.includes(row.text.trim()), text);
}

/** From the first screen to the evidence, the command, the object and back. @param {Visitor} visitor */
async function mainPath(visitor) {
  await checkRanking(visitor);
  const advice = await checkFirstScreen(visitor);
  assert.equal(await visitor.text(".evidence"), (await visitor.texts(".finding")).map(() => "").join("\n"));

  for (let presses = 0; (await visitor.focused()) !== "button Show the evidence"; presses++) {
    assert.ok(presses < 40, "Tab does not reach the finding");
    await visitor.press("Tab");
  }
  await visitor.press("Enter");
  assert.equal(await visitor.focused(), "button Hide the evidence");
  await checkSourceEvidence(visitor, advice);
  await visitor.sees(".evidence", /comes from the load before|follow no order/, /Layout of struct/);
  assert.ok((await visitor.colouredPixels(".evidence .sketch")) > 100, "the sketch is blank");

  await visitor.click(".finding .copyable button");
  await visitor.search("");
  await visitor.press("v", "Control");
  assert.equal(await visitor.inUrl("list.filter"), `${advice.try} -- scatters-a-list`);
  await visitor.search("");

  await visitor.click(".finding .link", advice.object);
  assert.ok((await visitor.colouredPixels(".detail canvas")) > 100, "the heat map is blank");
  await visitor.drag(0.5, 0.8);
  const time = await visitor.inUrl("time");
  await visitor.openTab("Latency");
  const levels = visitor.json("levels").rows;
  assert.ok(levels.length > 0);
  const shown = await visitor.texts(".levels tbody tr");
  for (const { name, percent } of levels) {
    assertNear(shown.find((row) => row.startsWith(name))?.match(/[\d.]+%/)?.[0] ?? "", percent, 0.1);
  }
  await visitor.page.reload();
  await visitor.sees("#tabs [aria-current=true]", /^Latency$/);
  await visitor.travel(-1);
  assert.equal(await visitor.text(".detail h2 code"), advice.object);
  assert.equal(await visitor.text(".split > .card .badge"), `${time?.replace("-", "–")} s`);
  await checkSourceEvidence(visitor, advice);
}

/** @param {Visitor} visitor */
async function largeStride(visitor) {
  const advice = await checkFirstScreen(visitor);
  await visitor.click(".toggle");
  await checkSourceEvidence(visitor, advice);
  await visitor.sees(".evidence", /Each access is 3,120 B after the last/);
  await visitor.sees(".finding", /This takes an edit/);
  await visitor.openTab("NUMA");
  await visitor.sees("main", /NUMA nodes/, /make_vectors/);
}

/** @param {Visitor} visitor */
async function falseSharing(visitor) {
  const tids = visitor.json("sharing").rows[0].threads.map((/** @type {string} */ t) => t.match(/\d+/)?.[0]);
  assert.equal(new Set(tids).size, 2);
  const named = tids.map((/** @type {string} */ tid) => new RegExp(`counters ${tid}`));
  await visitor.sees(".finding", /False sharing[^]*make_stats[^]*Change\s+\w/, ...named);
  await visitor.click(".toggle");
  await visitor.sees(".evidence .sides", /hits/, /misses/, ...named);
  await visitor.sees(".evidence", /Layout of struct stats/);

  await visitor.click(".finding .link", "Sharing");
  await visitor.sees("#tabs [aria-current=true]", /^Sharing$/);
  await visitor.sees(".linked", /^False sharing/, /hits/, /misses/, ...named);
  const places = await visitor.page.$$eval(".linked .marker", (all) =>
    all.map((e) => e.getBoundingClientRect().x),
  );
  assert.equal(new Set(places).size, 2);
  await visitor.click("main .link");
  await visitor.sees(".detail", /Layout of struct stats/, /Which thread uses which pages/);
}

/** @param {Visitor} visitor */
async function hardware(visitor) {
  await checkRanking(visitor);
  await visitor.sees(".headline", /^9\d%\s+of the time that loads take/);
  await visitor.openTab("Latency");
  await visitor.sees(".levels", /DRAM\s+main memory\s+90\.0%\s+360\s+far/);
  await visitor.sees(".latency", /32–63\s+10\.0%[^]*64–255\s+0\.0%\s+256–511\s+90\.0%/);
  await visitor.openTab("NUMA");
  assert.deepEqual(await visitor.texts(".matrix td"), ["10.0%", "90.0%", "0.0%", "0.0%"]);
}

/** @param {Visitor} visitor */
async function hostile(visitor) {
  const seen = await visitor.visitEverything();
  assert.ok(seen.includes("Warning: </script><img src=x onerror=alert(1)><!--<script>"));
  assert.ok(seen.includes("\\x1b[2J"));
  await visitor.press("1");
  await visitor.click(OBJECT_ROWS);
  await visitor.page.reload();
  assert.match(await visitor.text(".detail h2 code"), /^<\/script>/);
  await visitor.sees(".detail", /Where in it/);

  const markup = encodeURIComponent("<img src=x onerror=alert(1)>");
  const keys = ["object", "tab", "time", "view", "zoom", "finding", "list.sort", "list.filter"];
  await visitor.follow(keys.map((key) => `${key}=${markup}`).join("&"));
  await visitor.sees(".detail", /^<img src=x[^]*no such object/m);
  assert.equal((await visitor.texts("img, script")).length, 2);
}

/** @param {Visitor} visitor */
async function hostileSource(visitor) {
  await visitor.openTab("Source");
  await visitor.sees(".source .hot", /\/\* <\/script><img src=x onerror=alert\(1\)> &lt; @@data@@ \\x1b/);
  assert.equal((await visitor.texts("img, script")).length, 2);
}

/** @param {Visitor} visitor */
async function empty(visitor) {
  for (const tab of ["Overview", "Flame graph", "Source", "Latency"]) {
    await visitor.openTab(tab);
    await visitor.sees("main", /No samples were taken/);
  }
  assert.deepEqual(await visitor.texts(".flame button"), []);
}

module.exports = { mainPath, largeStride, falseSharing, hardware, hostile, hostileSource, empty };
