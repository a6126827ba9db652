// flame.js: the call tree as a flame graph, drawn from the top down.

const FLAME_ROW_HEIGHT = 21;
const FLAME_MIN_PERCENT = 0.1;
const FLAME_COLOURS = ACTIVITY_COLOURS.map((colour) => `${colour}-tint`);

/**
 * @typedef {object} Call
 * @property {number} id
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
    const call = { id: calls.length, name, module, caller: calls[caller], callees: [], weights: [] };
    call.caller?.callees.push(call);
    calls.push(call);
  }
  return calls;
}

/** @param {Call[]} calls */
function sumCallWeights(calls) {
  const own = sumOver(report.flame.weights, range);
  const count = FLAME_COLOURS.length;
  calls.forEach((call, i) => (call.weights = own.slice(i * count, (i + 1) * count)));
  for (const call of [...calls].reverse()) {
    call.callees.sort((a, b) => sum(b.weights) - sum(a.weights));
    call.weights.forEach((weight, i) => call.caller && (call.caller.weights[i] += weight));
  }
}

/** @param {number[]} weights */
function splitBackground(weights) {
  const edge = (/** @type {number} */ i) => (100 * sum(weights.slice(0, i))) / sum(weights);
  const stops = FLAME_COLOURS.map((colour, i) => `var(${colour}) ${edge(i)}% ${edge(i + 1)}%`);
  return `linear-gradient(to right, ${stops.join(", ")})`;
}

/** @param {Call} call */
function isFound(call) {
  return call.caller !== undefined && call.name.toLowerCase().includes(searchText("find"));
}

/** A match under another is not counted twice. @param {Call} call @returns {number} */
function foundWeight(call) {
  return isFound(call) ? sum(call.weights) : sum(call.callees.map(foundWeight));
}

class Flame {
  calls = buildCalls();
  whole = 1;
  graph = make("div", "flame");
  readout = make("p", "flame-readout");
  matches = make("span", "matches");
  reset = button("", "Zoom out", () => navigate({ zoom: null }));

  get zoomed() {
    return this.calls[Number(state.get("zoom"))] ?? this.calls[0];
  }

  /** @param {number} weight */
  formatShare(weight) {
    return formatPercent((100 * weight) / WEIGHT_SCALE / this.whole);
  }

  /** @param {Call} call */
  describe(call) {
    const share = this.formatShare(sum(call.weights));
    const facts = `${call.module ? ` in ${call.module}` : ""}: ${share}, ${formatActivities(call.weights)}`;
    setChildren(this.readout, mono(call.name), facts);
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
    if (event.key.startsWith("Arrow")) {
      event.preventDefault();
      next?.box?.focus();
    }
  }

  /** @param {Call} call @param {number} depth @param {number} left @param {number} width */
  addBox(call, depth, left, width) {
    const look = searchText("find") && (isFound(call) ? "found" : "faded");
    const box = button(look, call.name, () => navigate({ zoom: call.caller ? String(call.id) : null }));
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
    call.box = named(`call ${call.id}`, box);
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

  describeMatches() {
    const found = this.calls.filter((call) => isFound(call) && sum(call.weights) > 0);
    const isPartial = report.flame.threshold > 0;
    if (found.length === 0) {
      return isPartial ? "No match among the calls that are large enough to draw" : "No match";
    }
    const functions = formatPlural(new Set(found.map(({ name }) => name)).size, "function");
    const share = `${isPartial ? "at least " : ""}${this.formatShare(foundWeight(this.calls[0]))}`;
    const count = `${formatCount(found.length)} ${found.length === 1 ? "match" : "matches"}`;
    return `${count} in ${functions}: ${share} of ${formatMeasure()}`;
  }

  draw() {
    const zoomed = this.zoomed;
    sumCallWeights(this.calls);
    this.whole = totalWeight();
    this.calls.forEach((call) => (call.box = undefined));
    this.reset.ariaDisabled = String(!zoomed.caller);
    this.matches.textContent = searchText("find") && this.describeMatches();
    setChildren(this.graph);
    if (sum(zoomed.weights) === 0) {
      this.graph.style.height = this.readout.textContent = "";
      this.graph.append(excuse(whyEmptyRange(zoomed.caller ? `in ${zoomed.name}` : "on a load")));
      return;
    }
    const callers = [];
    for (let call = zoomed.caller; call; call = call.caller) {
      callers.unshift(call);
    }
    callers.forEach((call, depth) => this.addBox(call, depth, 0, 100).classList.add("faded"));
    const deepest = this.addTree(zoomed, callers.length, 0, 100);
    this.graph.style.height = `${(deepest + 1) * FLAME_ROW_HEIGHT}px`;
    this.describe(zoomed);
  }
}

function flamePanel() {
  const flame = new Flame();
  const threshold = report.flame.threshold;
  flame.matches.ariaLive = "polite";
  const search = searchBox("Find a function", "find");
  const graph = card(
    "Flame graph",
    "range",
    make("div", "tools", search, flame.matches, activityLegend(FLAME_COLOURS), flame.reset),
    flame.readout,
    live(flame.graph, watchKeys(["time", "zoom", "find"]), () => flame.draw()),
    hint(
      `Callers are above their callees, and width is ${formatMeasure()}. `,
      "Click or Enter zooms in, Escape zooms out, and the arrow keys move.",
      threshold > 0 && ` Calls of up to ${formatWeight(threshold)} are counted in their callers.`,
    ),
    liveBox("hint", ["time"], () => [explainBlur()]),
  );
  return make("div", "cards", timelineCard(), graph);
}
