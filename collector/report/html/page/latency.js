// latency.js: which caches served the loads, and how long those took.

/** @param {Child} label @param {Record<string, any>} row of the levels or latency view
 * @param {number} max percent @param {string} colour */
function latencyLine(label, { percent, mean_latency, object }, max, colour) {
  return make(
    "tr",
    "",
    make("td", "short", label),
    make("td", "number", formatPercent(percent)),
    make("td", "bar", meter([colour, (100 * percent) / max])),
    make("td", "number", mean_latency !== undefined && formatCount(mean_latency)),
    make("td", "subject", object && objectLabel(object)),
  );
}

/** @param {string} name of a view @param {string} title @param {string} subject of its rows
 * @param {HTMLElement[]} lines @param {Child} caption */
function latencyCard(name, title, subject, lines, caption) {
  if (lines.length === 0) {
    return viewCard(name, title);
  }
  const titles = [subject, "share", "", "mean cycles", "mostly on"];
  const head = make("tr", "", ...titles.map((text, i) => make("th", i % 2 ? "number" : "", text)));
  const table = make("table", name, make("thead", "", head), make("tbody", "", ...lines));
  return card(title, "run", make("div", "wide", table), hint(caption));
}

function levelsCard() {
  const rows = recordsOf("levels");
  const max = maxOrOne(rows.map(({ percent }) => percent));
  const lines = rows.map((row) => {
    const label = make("span", "", row.name, make("span", "aside", LEVEL_WORDS[row.name]));
    return latencyLine(label, row, max, row.name === "L1" ? "--memory" : "--waiting");
  });
  const caption = findView("levels")?.note ?? `Shares are of ${formatMeasure()}.`;
  return latencyCard("levels", "Where the data came from", "level", lines, caption + explainTerms(caption));
}

/** The view leaves out the bands without samples, but a histogram needs its gaps. */
function histogramCard() {
  const rows = recordsOf("latency");
  const max = maxOrOne(rows.map(({ percent }) => percent));
  const lines = rows.flatMap((row, i) => {
    const start = rows[i - 1]?.max_cycles + 1;
    const gap = start < row.min_cycles ? [{ name: `${start}-${row.min_cycles - 1}`, percent: 0 }] : [];
    return [...gap, row].map((band) => latencyLine(band.name.replace("-", "–"), band, max, "--waiting"));
  });
  const cycle = recording.facts.cycle_ps;
  const caption =
    `Shares are of ${formatMeasure()}, so a few slow loads outweigh many quick ones.` +
    (typeof cycle === "number" ? ` A cycle took ${(cycle / 1000).toFixed(2)} ns.` : "");
  return latencyCard("latency", "How long the loads took", "cycles", lines, caption);
}

function latencyPanel() {
  return make("div", "cards", levelsCard(), histogramCard());
}
