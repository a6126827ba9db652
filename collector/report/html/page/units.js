// units.js: numbers as people read them.

const COUNT_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} count */
function spellCount(count) {
  return COUNT_FORMAT.format(count);
}

/** @param {number} count @param {string} noun */
function spellMany(count, noun) {
  return `${spellCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} amount @param {number} factor @param {string[]} units */
function spellScaled(amount, factor, units) {
  let unit = 0;
  for (; amount >= factor && unit < units.length - 1; unit++) {
    amount /= factor;
  }
  return `${Number(amount.toFixed(amount < 100 ? 1 : 0))} ${units[unit]}`;
}

/** @param {number} bytes */
function spellBytes(bytes) {
  return spellScaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
}

/** @param {number} ns */
function spellDuration(ns) {
  return spellScaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/** @param {number} percent */
function spellPercent(percent) {
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} weight */
function spellWeight(weight) {
  return spellMany(weight, recording.byLatency ? "cycle" : "sample");
}

/** @param {number} from @param {number} to both bins */
function spellBins(from, to) {
  return `${binStart(from) / 1e9}–${binStart(to) / 1e9} s`;
}

/** What a share is of. */
function spellMeasure() {
  if (recording.byLatency) {
    return "summed latency";
  }
  const time = recording.inKernel > 0 ? "CPU time" : "user time";
  const measures = { time, accesses: "sampled accesses", faults: "page faults" };
  return recording.source === "event" ? "sampled events" : measures[recording.kind];
}
