// pattern.js: a sketch of how a loop's accesses fall on cache lines, and on the cache's sets.

const SKETCH_HEIGHT = 104;
const SKETCH_TOP = 46; // of the lines, under the arrows
const SKETCH_LINE_HEIGHT = 26;
const SKETCH_LINES = 9;
const L1_SETS = PAGE_BYTES / LINE_BYTES;
/** The lines that a sketch of scattered accesses visits. It does not claim to be the real order. */
const SCATTERED_LINES = [1, 6, 3, 8];

/** @typedef {{line: number, byte: number}} Step where an access falls; lines are those drawn */
/** @typedef {{steps: Step[], lines: (string | null)[]}} Sketch a line's text stands for skipped ones */

/** @param {Pattern} pattern @returns {Sketch} */
function planSketch({ kind, stride }) {
  const size = Math.abs(stride);
  if (kind !== "stride") {
    const steps = SCATTERED_LINES.map((line) => ({ line, byte: 0 }));
    return { steps, lines: indexes(SKETCH_LINES).map(() => null) };
  }
  if (size <= 2 * LINE_BYTES) {
    const count = size < LINE_BYTES ? 4 : SKETCH_LINES;
    const addresses = indexes(Math.ceil((count * LINE_BYTES) / Math.max(size, 1))).map((i) => i * size);
    const steps = addresses.map((at) => ({ line: Math.floor(at / LINE_BYTES), byte: at % LINE_BYTES }));
    return { steps, lines: indexes(count).map(() => null) };
  }
  const lineOf = (/** @type {number} */ step) => Math.floor((step * size) / LINE_BYTES);
  const skipped = (/** @type {number} */ step) => formatPlural(lineOf(step + 1) - lineOf(step) - 1, "line");
  return {
    steps: indexes(4).map((i) => ({ line: 2 * i, byte: (i * size) % LINE_BYTES })),
    lines: indexes(7).map((i) => (i % 2 ? skipped((i - 1) / 2) : null)),
  };
}

/** @param {CanvasRenderingContext2D} context @param {number} from @param {number} to both x */
function drawArrow(context, from, to) {
  const [y, rise] = [SKETCH_TOP - 3, Math.min(54, 14 + Math.abs(to - from) / 7)];
  context.beginPath();
  context.moveTo(from, y);
  context.bezierCurveTo(from, y - rise, to, y - rise, to, y - 5);
  context.stroke();
  context.beginPath();
  context.moveTo(to, y + 2);
  context.lineTo(to - 4, y - 6);
  context.lineTo(to + 4, y - 6);
  context.fill();
}

/** @param {HTMLCanvasElement} canvas @param {Pattern} pattern */
function drawSketch(canvas, pattern) {
  const context = prepareCanvas(canvas, SKETCH_HEIGHT);
  const { steps, lines } = planSketch(pattern);
  const width = canvas.clientWidth / lines.length;
  const byteWidth = (width - 4) / LINE_BYTES;
  const isDense = pattern.kind === "stride" && Math.abs(pattern.stride) < LINE_BYTES;
  const used = (isDense ? pattern.bytes : pattern.usedBytes || pattern.bytes) || 8;
  context.textAlign = "center";
  lines.forEach((text, line) => {
    const isLoaded = steps.some((step) => step.line === line);
    context.fillStyle = styleOf(text ? "--muted" : isLoaded ? "--memory-tint" : "--line");
    if (text) {
      context.fillText(text, (line + 0.5) * width, SKETCH_TOP + SKETCH_LINE_HEIGHT / 2, width - 6);
    } else {
      context.fillRect(line * width, SKETCH_TOP, width - 4, SKETCH_LINE_HEIGHT);
    }
  });
  const middles = steps.map(({ line, byte }) => {
    const [left, extent] = [line * width + byte * byteWidth, Math.min(used, LINE_BYTES - byte) * byteWidth];
    context.fillStyle = styleOf("--waiting");
    context.fillRect(left, SKETCH_TOP, Math.max(1.5, extent - (isDense ? 1 : 0)), SKETCH_LINE_HEIGHT);
    return Math.max(5, left + extent / 2);
  });
  // In a sweep, only the first access to each line gets a number and an arrow.
  const firsts = middles.filter((_, i) => steps[i].line !== steps[i - 1]?.line);
  context.fillStyle = context.strokeStyle = styleOf("--text");
  firsts.forEach((x, i) => {
    context.fillText(String(i + 1), x, SKETCH_TOP + SKETCH_LINE_HEIGHT + 11);
    if (i > 0) {
      drawArrow(context, firsts[i - 1], x);
    }
  });
}

/** @param {Pattern} pattern */
function describePattern({ kind, stride, usedBytes, misses }) {
  const motion = {
    stride: `Each access is ${formatCount(Math.abs(stride))} B ${stride < 0 ? "before" : "after"} the last.`,
    chain: "Each address comes from the load before, so the waits cannot overlap.",
    gather: "The addresses follow no order that the CPU could fetch ahead for.",
  }[kind];
  const level = misses?.level && LEVEL_WORDS[misses.level];
  return [
    motion,
    usedBytes > 0 && `The code uses about ${usedBytes} B of each 64 B cache line that it loads.`,
    misses &&
      `${Math.round(misses.percent)}% of these accesses miss the two nearest caches, and then take ` +
        `about ${formatCount(misses.cycles)} cycles${level ? `; most of the waiting is for ${level}` : ""}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** @param {Pattern} pattern */
function patternCard(pattern) {
  const canvas = make("canvas", "sketch");
  const text = describePattern(pattern);
  canvas.role = "img";
  canvas.ariaLabel = `A sketch of the accesses. ${text}`;
  return card(
    "The access pattern",
    "run",
    live(
      canvas,
      () => looksOf(canvas),
      () => drawSketch(canvas, pattern),
    ),
    legend([
      ["--waiting", "bytes used"],
      ["--memory-tint", "loaded with them"],
    ]),
    make("p", "", text),
    hint("A sketch: a box is a cache line, and the arrows give the order in which they are loaded."),
  );
}

/** Nothing unless it is the stride that crowds the lines together. @param {Pattern} pattern */
function setsCard({ kind, stride }) {
  const setOf = (/** @type {number} */ step) => Math.floor((step * Math.abs(stride)) / LINE_BYTES) % L1_SETS;
  const used = new Set(indexes(PAGE_BYTES).map(setOf));
  if (kind !== "stride" || used.size > L1_SETS / 2) {
    return null;
  }
  return card(
    "The cache's slots",
    "run",
    make("div", "sets", ...indexes(L1_SETS).map((set) => make("span", used.has(set) ? "used" : ""))),
    make(
      "p",
      "",
      `The nearest cache has ${L1_SETS} sets of a few lines each, and an address decides its set. `,
      `Steps of ${formatCount(Math.abs(stride))} B reach only ${used.size} of them.`,
    ),
  );
}
