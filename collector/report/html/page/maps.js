// maps.js: where in an object each thread worked, against time and by page.

const THREAD_COLOURS = 7;
const HEAT_SAMPLE = 256; // one sample in a heat cell, whose lower bits mark its threads
const PAGE_BYTES = 4096;

/** Threads keep their colour from one object to the next, if there are enough colours. */
const mappedThreads = [
  ...new Set([
    ...report.details.flatMap((detail) => detail.threads.map(({ id }) => id)),
    ...report.contended.flatMap((line) => line.sides.map(({ thread }) => thread.id)),
  ]),
];

/** @param {Thread} thread @param {number} rank among those in the plot */
function threadColour(thread, rank) {
  if (rank >= THREAD_COLOURS) {
    return "--unknown";
  }
  return `--thread-${mappedThreads.length <= THREAD_COLOURS ? mappedThreads.indexOf(thread.id) : rank}`;
}

/** @param {Thread | undefined} thread */
function formatThread(thread) {
  return thread ? `${thread.name} ${thread.tid}` : "other threads";
}

/** @param {Axis} axis */
function formatGaps(axis) {
  return axis.spans > 1 ? ` Gaps between ${formatCount(axis.spans)} address ranges are closed.` : "";
}

/** @param {Detail} detail @param {number} rank */
function formatRankedThread(detail, rank) {
  return formatThread(rank < THREAD_COLOURS ? detail.threads[rank] : undefined);
}

/** The samples in the fullest cell. @param {number[][]} cells of a heat map */
function mostHeat(cells) {
  return Math.floor(maxOrOne(cells.flat()) / HEAT_SAMPLE);
}

/** @param {number[][]} cells of a heat map @param {Span} span */
function countHeat(cells, { from, to }) {
  return sum(cells.flatMap((row) => row.slice(from, to)).map((cell) => Math.floor(cell / HEAT_SAMPLE)));
}

/**
 * @param {Detail} detail
 * @param {number[][]} cells
 * @param {Axis | null} axis null for the row of samples whose offset is not known
 * @param {Span} span
 * @returns {Scene}
 */
function heatScene(detail, cells, axis, { from, to }) {
  const max = mostHeat(cells);
  const rowHeight = Math.min(28, Math.floor(256 / cells.length));
  const stride = roundStride(26 / rowHeight, [2]);
  const read = (/** @type {number} */ row, /** @type {number} */ column) => {
    const cell = cells[row][from + column];
    const ranks = indexes(THREAD_COLOURS + 1).filter((i) => (cell % HEAT_SAMPLE) & (1 << i));
    return { samples: Math.floor(cell / HEAT_SAMPLE), ranks };
  };
  return {
    rows: cells.length,
    columns: to - from,
    rowHeight,
    margin: 112,
    rowLabel: (row) => (!axis ? "place unknown" : row % stride === 0 ? axis.addresses[row] : null),
    columnLabel: timeTicks(from),
    stripes: (row, column) => {
      const { samples, ranks } = read(row, column);
      const opacity = shade(samples, max);
      return ranks.map((i) => [threadColour(detail.threads[i], i), opacity, 1 / ranks.length]);
    },
    describe: (row, column) => {
      const { samples, ranks } = read(row, column);
      const names = ranks.map((i) => formatRankedThread(detail, i));
      const when = formatBins(from + column, from + column + 1);
      const where = axis ? `${formatBytes(axis.stepBytes)} at ${axis.addresses[row]}` : "Place unknown";
      return [`${where}, ${when}: ${formatPlural(samples, "sample")}`, ...names].join(", ");
    },
  };
}

/** @param {Detail} detail @param {Span} span @returns {Child[]} */
function heatMaps(detail, span) {
  const cells = unpack(detail.heat);
  const strip = cells.splice(-1);
  const [placed, unplaced] = [countHeat(cells, span), countHeat(strip, span)];
  if (placed + unplaced === 0) {
    return [excuse(whyEmptyRange("on this object"))];
  }
  const max = mostHeat(cells);
  const threads = detail.threads.slice(0, THREAD_COLOURS + 1);
  const map = () =>
    new Plot("Heat map of address by time", () => heatScene(detail, cells, detail.heatAxis, span));
  const row = () =>
    new Plot("Samples at an unknown place, by time", () => heatScene(detail, strip, null, span));
  return [
    make(
      "div",
      "tools",
      legend(threads.map((thread, i) => [threadColour(thread, i), formatRankedThread(detail, i)])),
      placed > 0 && max > 1 && rampLegend("--text", formatPlural(max, "sample")),
    ),
    placed > 0 && map().element,
    unplaced > 0 && row().element,
    unplaced > 0 &&
      make(
        "p",
        "unplaced",
        `The row “place unknown” has ${formatCount(unplaced)} of the `,
        `${formatPlural(placed + unplaced, "sample")}. `,
        "They fell on this object, but the code had overwritten its index, as in ",
        mono("i = table[i]"),
        ".",
      ),
    placed > 0 &&
      hint(
        `A cell is ${formatBytes(detail.heatAxis.stepBytes)} by ${formatDuration(recording.binNs)}`,
        threads.length > 1 ? ", striped if several threads were there." : ".",
        formatGaps(detail.heatAxis),
        detail.estimated > 0 &&
          ` For ${formatPlural(detail.estimated, "sample")} of the whole run, ${ADDRESS_WORDS.estimated}.`,
      ),
  ];
}

/** @param {Detail} detail @param {"range" | "run"} scope */
function heatCard(detail, scope) {
  const contents = () => heatMaps(detail, scope === "range" ? { ...range } : WHOLE_RUN);
  return card(
    "Where in it, and when",
    scope,
    liveBox("stacked", scope === "range" ? ["time"] : [], contents),
  );
}

/** @param {Detail} detail */
function pagesCard(detail) {
  const { addresses, stepBytes } = detail.pageAxis;
  const cells = unpack(detail.pages).filter((row, i) => i < detail.threads.length || sum(row) > 0);
  const unplaced = countHeat(unpack(detail.heat).slice(-1), WHOLE_RUN);
  const max = maxOrOne(cells.flat());
  const pages = stepBytes === PAGE_BYTES ? "one 4 KiB page" : `${formatBytes(stepBytes)} of pages`;
  const plot = new Plot("Map of thread by page", () => ({
    rows: cells.length,
    columns: addresses.length,
    rowHeight: cells.length > 8 ? 14 : 22,
    margin: 150,
    rowLabel: (row) => formatThread(detail.threads[row]),
    columnLabel: (column, width) => (column % roundStride(120 / width, [2]) === 0 ? addresses[column] : null),
    stripes: (row, column) => {
      const samples = cells[row][column];
      return samples ? [[threadColour(detail.threads[row], row), shade(samples, max), 1]] : [];
    },
    describe: (row, column) =>
      `${formatBytes(stepBytes)} at ${addresses[column]}: ` +
      `${formatPlural(cells[row][column], "sample")} from ${formatThread(detail.threads[row])}`,
  }));
  const caption = hint(
    `A column is ${pages}.`,
    formatGaps(detail.pageAxis),
    unplaced > 0 && ` Not on it, since their place is unknown: ${formatPlural(unplaced, "sample")}.`,
  );
  const ramp = max > 1 && rampLegend("--text", formatPlural(max, "sample"));
  return card("Which thread uses which pages", "run", plot.element, make("div", "tools", caption, ramp));
}
