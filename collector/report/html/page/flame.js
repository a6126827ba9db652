// flame.js: the call tree as a flame graph, drawn from the top down.

const FLAME_ROW_HEIGHT = 21;
const FLAME_MIN_PERCENT = 0.1;
const FLAME_COLOURS = ["--memory-tint", "--compute-tint", "--unknown-tint", "--kernel-tint"];

/**
 * @typedef {object} Call
 * @property {string} name
 * @property {string | null} module
 * @property {Call | undefined} caller
 * @property {Call[]} callees
 * @property {number[]} weights by activity, with those of the callees
 * @property {HTMLElement} [box] while it is drawn
 */

function buildCalls() {
  /** @type {Call[]} */
  const calls = [];
  for (const [caller, name, module] of report.flame.calls) {
    const call = { name, module, caller: calls[caller], callees: [], weights: [] };
    call.caller?.callees.push(call);
    calls.push(call);
  }
  return calls;
}

/** @param {Call[]} calls */
function sumCallWeights(calls) {
  const own = sumInRange(report.flame.weights);
  const count = FLAME_COLOURS.length;
  calls.forEach((call, i) => (call.weights = own.slice(i * count, (i + 1) * count)));
  for (const call of [...calls].reverse()) {
    call.callees.sort((a, b) => sum(b.weights) - sum(a.weights));
    call.weights.forEach((weight, i) => call.caller && (call.caller.weights[i] += weight));
  }
}

/** @param {number[]} weights */
function splitBackground(weights) {
  const edge = (/** @type {number} */ i) => (100 * sum(weights.slice(0, i))) / (sum(weights) || 1);
  const stops = FLAME_COLOURS.map((colour, i) => `var(${colour}) ${edge(i)}% ${edge(i + 1)}%`);
  return `linear-gradient(to right, ${stops.join(", ")})`;
}

class Flame {
  calls = buildCalls();
  zoomed = this.calls[0];
  whole = 1;
  graph = autoRedraw(make("div", "flame"), () => this.draw());
  readout = make("p", "flame-readout");
  search = searchBox("Find a function", () => this.draw());
  reset = button("", "Zoom out", () => this.zoom(this.calls[0]));

  /** @param {Call} call */
  describe(call) {
    const share = formatPercent((100 * sum(call.weights)) / this.whole);
    const facts = `${call.module ? ` in ${call.module}` : ""}: ${share}, ${formatActivities(call.weights)}`;
    setChildren(this.readout, make("code", "", call.name), facts);
  }

  /** @param {Call} call */
  zoom(call) {
    this.zoomed = call;
    this.draw();
    call.box?.focus();
  }

  /** @param {Call} call @param {KeyboardEvent} event */
  step(call, event) {
    const siblings = call.caller?.callees.filter((sibling) => sibling.box) ?? [];
    const next = {
      ArrowUp: call.caller,
      ArrowDown: call.callees.find((callee) => callee.box),
      ArrowLeft: siblings[siblings.indexOf(call) - 1],
      ArrowRight: siblings[siblings.indexOf(call) + 1],
    }[event.key];
    if (event.key === "Escape") {
      this.zoom(this.calls[0]);
    } else if (event.key.startsWith("Arrow")) {
      event.preventDefault();
      next?.box?.focus();
    }
  }

  /** @param {Call} call @param {number} depth @param {number} left @param {number} width */
  addBox(call, depth, left, width) {
    const query = this.search.value.trim().toLowerCase();
    const found = call.name.toLowerCase().includes(query) ? "found" : "faded";
    const box = button(query && found, call.name, () => this.zoom(call));
    box.tabIndex = call === this.zoomed ? 0 : -1;
    Object.assign(box.style, {
      top: `${depth * FLAME_ROW_HEIGHT}px`,
      left: `${left}%`,
      width: `${width}%`,
      backgroundImage: splitBackground(call.weights),
    });
    box.addEventListener("pointermove", () => this.describe(call));
    box.addEventListener("focus", () => this.describe(call));
    box.addEventListener("keydown", (event) => this.step(call, event));
    call.box = box;
    this.graph.append(box);
    return box;
  }

  /** @param {Call} call @param {number} depth @param {number} left @param {number} width
   * @returns {number} the depth of the deepest box */
  addTree(call, depth, left, width) {
    this.addBox(call, depth, left, width);
    let deepest = depth;
    for (const callee of call.callees) {
      const part = (width * sum(callee.weights)) / sum(call.weights);
      if (part >= FLAME_MIN_PERCENT) {
        deepest = Math.max(deepest, this.addTree(callee, depth + 1, left, part));
        left += part;
      }
    }
    return deepest;
  }

  draw() {
    sumCallWeights(this.calls);
    this.whole = totalWeight();
    this.calls.forEach((call) => (call.box = undefined));
    setChildren(this.graph);
    const callers = [];
    for (let call = this.zoomed.caller; call; call = call.caller) {
      callers.unshift(call);
    }
    callers.forEach((call, depth) => this.addBox(call, depth, 0, 100).classList.add("faded"));
    const deepest = this.addTree(this.zoomed, callers.length, 0, 100);
    this.graph.style.height = `${(deepest + 1) * FLAME_ROW_HEIGHT}px`;
    this.reset.disabled = callers.length === 0;
    this.describe(this.zoomed);
  }
}

function flamePanel() {
  const flame = new Flame();
  const threshold = report.flame.threshold;
  return card(
    "Flame graph",
    "range",
    make("div", "tools", flame.search, activityLegend(FLAME_COLOURS), flame.reset),
    flame.readout,
    flame.graph,
    hint(
      `Callers are above their callees, and width is ${formatMeasure()}. `,
      "Click or Enter zooms in, Escape zooms out, and the arrow keys move.",
      threshold > 0 && ` Calls of up to ${formatWeight(threshold)} are counted in their callers.`,
    ),
  );
}
