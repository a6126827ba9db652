// timeline.js: the samples over time, on which a range is selected.

const ACTIVITY_COLOURS = ["--memory", "--compute", "--unknown", "--kernel"];
const ACTIVITY_NAMES = [
  { time: "at memory accesses", accesses: "accesses", faults: "page faults" }[recording.kind],
  "computing",
  "unknown",
  "in the kernel",
];

/** @param {number[]} weights by activity */
function formatActivities(weights) {
  const format = (/** @type {number} */ weight, /** @type {number} */ i) =>
    weight ? [`${Math.round((100 * weight) / sum(weights))}% ${ACTIVITY_NAMES[i]}`] : [];
  const split = recording.kind === "time" ? weights.flatMap(format) : [];
  return [formatWeight(sum(weights)), ...split].join(", ");
}

/** @param {string[]} colours by activity */
function activityLegend(colours) {
  const totals = unpack(report.objects.activity).map(sum);
  return legend(colours.flatMap((colour, i) => (totals[i] ? [[colour, ACTIVITY_NAMES[i]]] : [])));
}

/** @param {number} from @param {number} to */
function selectRange(from, to) {
  if (from !== range.from || to !== range.to) {
    Object.assign(range, { from, to });
    repaint();
  }
}

/** @returns {Scene} */
function timelineScene() {
  const activity = unpack(report.objects.activity);
  const bins = activity[0].map((_, bin) => activity.map((row) => row[bin]));
  const max = maxOrOne(bins.map(sum));
  return {
    rows: 1,
    columns: recording.bins,
    rowHeight: 44,
    margin: 0,
    rowLabel: () => null,
    columnLabel: timeTicks(0),
    stripes: (_, bin) => {
      const opacity = bin >= range.from && bin < range.to ? 1 : 0.22;
      return bins[bin].map((weight, i) => [ACTIVITY_COLOURS[i], opacity, weight / max]);
    },
    describe: (_, bin) => `${formatBins(bin, bin + 1)}: ${formatActivities(bins[bin])}`,
  };
}

/** Dragging selects a range, as do Shift and the arrow keys. @param {Plot} plot */
function makeSelectable(plot) {
  const canvas = plot.canvas;
  let anchor = 0;
  const extendTo = (/** @type {number} */ bin) =>
    selectRange(Math.min(anchor, bin), Math.max(anchor, bin) + 1);
  canvas.addEventListener("pointerdown", (event) => {
    anchor = plot.columnAt(event);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) {
      extendTo(plot.columnAt(event));
    }
  });
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      selectRange(0, recording.bins);
    } else if (event.key.startsWith("Arrow") && event.shiftKey) {
      extendTo(plot.column);
    } else if (event.key.startsWith("Arrow")) {
      anchor = plot.column;
    }
  });
}

function showTimeline() {
  const plot = new Plot("Samples over time", timelineScene);
  makeSelectable(plot);
  const status = make("span", "hint");
  const reset = button("", "Whole run", () => selectRange(0, recording.bins));
  const tools = autoRedraw(make("div", "tools", activityLegend(ACTIVITY_COLOURS), status, reset), () => {
    const samples = formatPlural(sumInRange(report.objects.allSamples)[0], "sample");
    reset.disabled = isWholeRun();
    status.textContent = isWholeRun()
      ? "Drag, or use Shift and the arrow keys, to select a time range."
      : `${formatBins(range.from, range.to)}, ${samples}. Panels marked “whole run” do not follow it.`;
  });
  setChildren(byId("timeline"), tools, plot.element);
  byId("timeline").hidden = report.objects.allSamples.cells.length === 0;
}
