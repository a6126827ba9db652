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

/** @param {Detail} detail @param {number[][]} cells @param {number} max @returns {Scene} */
function heatScene(detail, cells, max) {
  const { addresses, stepBytes } = detail.heatAxis;
  const rowHeight = Math.min(28, Math.floor(256 / cells.length));
  const stride = roundStride(26 / rowHeight, [2]);
  const from = range.from;
  const read = (/** @type {number} */ row, /** @type {number} */ column) => {
    const cell = cells[row][from + column];
    const ranks = [...Array(THREAD_COLOURS + 1).keys()].filter((i) => (cell % HEAT_SAMPLE) & (1 << i));
    return { samples: Math.floor(cell / HEAT_SAMPLE), ranks };
  };
  return {
    rows: cells.length,
    columns: range.to - from,
    rowHeight,
    margin: 112,
    rowLabel: (row) => (row % stride === 0 ? addresses[row] : null),
    columnLabel: timeTicks(from),
    stripes: (row, column) => {
      const { samples, ranks } = read(row, column);
      const opacity = shade(samples, max);
      return ranks.map((i) => [threadColour(detail.threads[i], i), opacity, 1 / ranks.length]);
    },
    describe: (row, column) => {
      const { samples, ranks } = read(row, column);
      const names = ranks.map((i) => formatThread(i < THREAD_COLOURS ? detail.threads[i] : undefined));
      const when = formatBins(from + column, from + column + 1);
      const where = `${formatBytes(stepBytes)} at ${addresses[row]}`;
      return [`${where}, ${when}: ${formatPlural(samples, "sample")}`, ...names].join(", ");
    },
  };
}

/** @param {Detail} detail */
function heatCard(detail) {
  const cells = unpack(detail.heat);
  const max = Math.floor(maxOrOne(cells.flat()) / HEAT_SAMPLE);
  const threads = detail.threads.slice(0, THREAD_COLOURS + 1);
  const name = (/** @type {number} */ i) => formatThread(i < THREAD_COLOURS ? threads[i] : undefined);
  return card(
    "Address by time",
    "range",
    make(
      "div",
      "tools",
      legend(threads.map((thread, i) => [threadColour(thread, i), name(i)])),
      max > 1 && rampLegend("--text", formatPlural(max, "sample")),
    ),
    new Plot("Heat map of address by time", () => heatScene(detail, cells, max)).element,
    hint(
      `A cell is ${formatBytes(detail.heatAxis.stepBytes)} by ${formatDuration(recording.binNs)}`,
      threads.length > 1 ? ", striped if several threads were there." : ".",
      formatGaps(detail.heatAxis),
      detail.estimated > 0 &&
        ` Addresses from another run of the same instruction: ${formatCount(detail.estimated)}.`,
      detail.unplaced > 0 && ` Left out, with no known offset: ${formatPlural(detail.unplaced, "sample")}.`,
    ),
  );
}

/** @param {Detail} detail */
function pagesCard(detail) {
  const { addresses, stepBytes } = detail.pageAxis;
  const cells = unpack(detail.pages).filter((row) => sum(row) > 0);
  const max = maxOrOne(cells.flat());
  const pages = stepBytes === PAGE_BYTES ? "one 4 KiB page" : `${formatBytes(stepBytes)} of pages`;
  const plot = new Plot("Map of thread by page", () => ({
    rows: cells.length,
    columns: addresses.length,
    rowHeight: cells.length > 8 ? 14 : 22,
    margin: 150,
    rowLabel: (row) => formatThread(detail.threads[row]),
    columnLabel: (column, width) =>
      column % roundStride(120 / width, [2]) === 0 ? addresses[column] : null,
    stripes: (row, column) => {
      const samples = cells[row][column];
      return samples ? [[threadColour(detail.threads[row], row), shade(samples, max), 1]] : [];
    },
    describe: (row, column) =>
      `${formatBytes(stepBytes)} at ${addresses[column]}: ` +
      `${formatPlural(cells[row][column], "sample")} from ${formatThread(detail.threads[row])}`,
  }));
  const caption = hint(`A column is ${pages}.`, formatGaps(detail.pageAxis));
  const ramp = max > 1 && rampLegend("--text", formatPlural(max, "sample"));
  return card("Thread by page", "run", plot.element, make("div", "tools", caption, ramp));
}
