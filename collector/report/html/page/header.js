// header.js: what was recorded, and how far to trust it.

/** @param {string} key */
function numberFact(key) {
  const value = recording.facts[key];
  return typeof value === "number" ? value : null;
}

/** @param {number | null} ns */
function formatKnownDuration(ns) {
  return ns !== null && ns >= 0 && formatDuration(ns);
}

function timeSplit() {
  const { exact, object, estimated, compute, unknown } = recording.resolution;
  const counts = [exact + object + estimated, compute, unknown - recording.inKernel];
  if (recording.inKernel > 0) {
    counts.push(recording.inKernel);
  }
  const isKnown = recording.kind === "time" && sum(counts) > 0;
  return counts.map(
    (count, i) =>
      /** @type {[string, Child]} */ ([
        ACTIVITY_NAMES[i],
        isKnown && `${Math.round((100 * count) / recording.totalWeight)}%`,
      ]),
  );
}

function showHeader() {
  const command = String(recording.facts.command ?? "Report");
  const [start, end] = [numberFact("start_ns"), numberFact("end_ns")];
  document.title = `${command} · memprof`;
  byId("command").textContent = byId("command").title = command;
  const figures = definitions([
    ...timeSplit(),
    [
      "not sampled",
      recording.unsampled > 0 && `${Math.round((100 * recording.unsampled) / recording.totalWeight)}%`,
    ],
    ["wall", formatKnownDuration(start !== null && end !== null ? end - start : null)],
    ["user", formatKnownDuration(numberFact("user_ns"))],
    ["system", formatKnownDuration(numberFact("system_ns"))],
    ["source", recording.source],
    ["samples", formatCount(recording.samples)],
    ["lost", formatCount(recording.lost)],
    ["allocation records lost", recording.lostRecords > 0 && formatCount(recording.lostRecords)],
  ]);
  setChildren(byId("figures"), ...figures);
  setChildren(
    byId("meaning"),
    recording.meaning && `A sample is ${recording.meaning}. `,
    `Shares are of ${formatMeasure()}.`,
    recording.filters && make("strong", "", ` Filtered by ${recording.filters}.`),
  );
  const warnings = recording.warnings.map((text) => make("li", "", make("b", "", "Warning: "), text));
  setChildren(byId("warnings"), ...warnings);
}

function recordingPanel() {
  const meanings = {
    exact: "the address is that of the access",
    object: "the block is known, but not the offset",
    estimated: "the address is from another run of the same instruction",
    compute: "the instruction does not access memory",
    unknown: "the access or its object could not be worked out, or the kernel was running",
  };
  const resolution = new Table(
    [
      { title: "samples", type: "count" },
      { title: "resolution", type: "text" },
      { title: "meaning", type: "text" },
    ],
    { filters: false },
  ).show(
    Object.entries(meanings).map(([name, meaning], id) => ({
      id,
      cells: [recording.resolution[/** @type {keyof meanings} */ (name)], name, meaning],
    })),
  );
  const facts = definitions(
    Object.entries(recording.facts).map(([key, value]) => [key, String(value ?? "")]),
  );
  return make(
    "div",
    "cards",
    card("How well the samples are known", "run", resolution.element),
    card("Recording", "run", make("dl", "listing", ...facts)),
  );
}
