// timeline.js: the samples over time, on which a range is selected.

const DRAG_PIXELS = 4; // a pointer that moves less has only slipped in a click

const ACTIVITY_COLOURS = ["--waiting", "--memory", "--compute", "--unknown", "--kernel"];
const ACTIVITY_NAMES = [
  recording.kind === "time" ? "waiting for memory" : "latency beyond the nearest cache's",
  {
    time: recording.waiting ? "other memory accesses" : "at memory accesses",
    accesses: recording.waiting ? "other latency" : "accesses",
    faults: "page faults",
  }[recording.kind],
  "computing",
  "unknown",
  "in the kernel",
];

/** @param {number[]} weights by activity */
function formatActivities(weights) {
  const format = (/** @type {number} */ weight, /** @type {number} */ i) =>
    weight ? [`${Math.round((100 * weight) / sum(weights))}% ${ACTIVITY_NAMES[i]}`] : [];
  const split = recording.kind === "time" || recording.waiting ? weights.flatMap(format) : [];
  return [formatWeight(sum(weights) / WEIGHT_SCALE), ...split].join(", ");
}

/** @param {string[]} colours by activity */
function activityLegend(colours) {
  const totals = sumOver(report.objects.activity, WHOLE_RUN);
  return legend(colours.flatMap((colour, i) => (totals[i] ? [[colour, ACTIVITY_NAMES[i]]] : [])));
}

/** Why a panel that follows the range is empty. @param {string} subject as in "no sample fell ..." */
function whyEmptyRange(subject) {
  const [when, samples] = [formatBins(range.from, range.to), samplesIn(range)];
  if (samples > 0) {
    const where = isWholeRun() ? "" : ` in ${when}`;
    return `No sample fell ${subject}${where}. The ${formatPlural(samples, "sample")} there fell elsewhere.`;
  }
  if (isWholeRun()) {
    return findView("functions")?.note;
  }
  const cause =
    recording.kind === "faults" ? "caused no page faults" : "was asleep, blocked or in the kernel";
  const filters = recording.filters ? ", or the filters leave its samples out" : "";
  return `There are no samples in ${when}: the program ${cause} then${filters}.`;
}

function explainBlur() {
  return (
    isWaitingBlurred() &&
    " In a range, waiting is an estimate that also draws on loads timed before and after it." +
      " A report made with --time uses only those inside."
  );
}

function clearRange() {
  range.anchor = null;
  navigate({ time: null });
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

/** @param {number} one @param {number} other both bins, which are included */
function changeBetween(one, other) {
  return timeChange(Math.min(one, other), Math.max(one, other) + 1);
}

/** A drag selects a range. A click sets the anchor, and a Shift-click selects from it.
 * @param {Plot} plot */
function selectByPointer(plot) {
  const canvas = plot.canvas;
  let press = { x: 0, bin: 0, isDrag: false };
  canvas.addEventListener("pointerdown", (event) => {
    press = { x: event.clientX, bin: plot.columnAt(event), isDrag: false };
    if (event.button === 0) {
      canvas.setPointerCapture(event.pointerId);
    }
  });
  canvas.addEventListener("pointermove", (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) {
      press.isDrag ||= Math.abs(event.clientX - press.x) > DRAG_PIXELS;
      preview(press.isDrag ? changeBetween(press.bin, plot.columnAt(event)) : {});
    }
  });
  canvas.addEventListener("pointercancel", () => navigate({}));
  canvas.addEventListener("pointerup", (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) {
      return;
    }
    if (event.shiftKey && !press.isDrag && range.anchor !== null) {
      navigate(changeBetween(range.anchor, press.bin));
    } else {
      range.anchor = press.isDrag && isWholeRun() ? null : press.bin;
      navigate({});
    }
  });
}

/** Shift and the arrow keys select from where the cursor was. @param {Plot} plot */
function selectByKeys(plot) {
  const isArrow = (/** @type {KeyboardEvent} */ { key }) => key === "ArrowLeft" || key === "ArrowRight";
  const beforeMove = (/** @type {KeyboardEvent} */ event) => {
    if (isArrow(event)) {
      range.anchor = event.shiftKey ? (range.anchor ?? plot.column) : null;
    }
  };
  plot.element.addEventListener("keydown", beforeMove, true);
  plot.element.addEventListener("keydown", (event) => {
    if (isArrow(event)) {
      (isWholeRun() ? navigate : adjust)(
        range.anchor === null ? {} : changeBetween(range.anchor, plot.column),
      );
    }
  });
}

function describeSelection() {
  if (!isWholeRun()) {
    const samples = formatPlural(samplesIn(range), "sample");
    return `${formatBins(range.from, range.to)}, ${samples}. Panels marked “whole run” do not follow it.`;
  }
  return range.anchor === null
    ? "Drag, or use Shift and the arrow keys, to select a time range."
    : `Drag to select a range, or Shift-click to select from ${binStart(range.anchor) / 1e9} s.`;
}

function timelineCard() {
  if (samplesIn(WHOLE_RUN) === 0) {
    return null;
  }
  const plot = new Plot("Samples over time", timelineScene);
  selectByPointer(plot);
  selectByKeys(plot);
  const [status, marker] = [make("span", "hint status"), make("div", "anchor")];
  const reset = button("", "Whole run", clearRange);
  plot.element.append(marker);
  const tools = make(
    "div",
    "tools",
    make("h2", "", "Over time"),
    activityLegend(ACTIVITY_COLOURS),
    status,
    reset,
  );
  return live(
    make("section", "card timeline", tools, plot.element),
    () => [range],
    () => {
      reset.ariaDisabled = String(isWholeRun()); // a disabled button would lose the focus
      status.textContent = describeSelection();
      marker.hidden = range.anchor === null;
      marker.style.left = `${(100 * ((range.anchor ?? 0) + 0.5)) / recording.bins}%`;
    },
  );
}
