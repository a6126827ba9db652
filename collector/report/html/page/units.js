// units.js: formats numbers and words for display.

const COUNT_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} count */
function formatCount(count) {
  return COUNT_FORMAT.format(count);
}

/** @param {number} count @param {string} noun */
function formatPlural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} amount @param {number} factor @param {string[]} units */
function formatScaled(amount, factor, units) {
  let unit = 0;
  for (; amount >= factor && unit < units.length - 1; unit++) {
    amount /= factor;
  }
  return `${Number(amount.toFixed(amount < 100 ? 1 : 0))} ${units[unit]}`;
}

/** @param {number} bytes */
function formatBytes(bytes) {
  return formatScaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
}

/** @param {number} ns */
function formatDuration(ns) {
  return ns === 0 ? "0 s" : formatScaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/** @param {number} percent */
function formatPercent(percent) {
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {string | undefined} mark see Percentage */
function formatMark(mark) {
  return { u: "≤ ", l: "≥ ", e: "~" }[mark ?? ""] ?? "";
}

/** @param {Frame} frame */
function formatFrame([name, place]) {
  return place && !name.includes(place) ? `${name} (${place})` : name;
}

/** @param {string} text */
function capitalise(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {number} weight */
function formatWeight(weight) {
  return formatPlural(Math.round(weight), recording.byLatency ? "cycle" : "sample");
}

/** @param {number} from @param {number} to both bins */
function formatBins(from, to) {
  return `${binStart(from) / 1e9}–${binStart(to) / 1e9} s`;
}

/** The quantity that percentages refer to. */
function formatMeasure() {
  if (recording.byLatency) {
    return "summed latency";
  }
  const time = recording.inKernel > 0 ? "CPU time" : "user time";
  const measures = { time, accesses: "sampled accesses", faults: "page faults" };
  return recording.source === "event" ? "sampled events" : measures[recording.kind];
}
