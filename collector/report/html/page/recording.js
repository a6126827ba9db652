// recording.js: what was recorded, and how far to trust it.

const WARNINGS_SHOWN = 2;

/** @param {string} key */
function numberFact(key) {
  const value = recording.facts[key];
  return typeof value === "number" ? value : null;
}

/** @returns {[string, string | false][]} */
function runTimes() {
  const [start, end] = [numberFact("start_ns"), numberFact("end_ns")];
  const format = (/** @type {number | null} */ ns) => ns !== null && ns >= 0 && formatDuration(ns);
  return [
    ["wall", format(start !== null && end !== null ? end - start : null)],
    ["user", format(numberFact("user_ns"))],
    ["system", format(numberFact("system_ns"))],
  ];
}

function showHeader() {
  const { captures } = recording.facts;
  const command = String(recording.facts.command ?? (captures ? `${captures} captures` : "Report"));
  document.title = `${command} · memprof`;
  byId("command").textContent = byId("command").title = command;
  const figures = [
    ...runTimes().map(([name, time]) => time && `${time} ${name}`),
    formatPlural(recording.samples, "sample"),
    recording.lost > 0 && `${formatCount(recording.lost)} lost`,
    recording.lostRecords > 0 && `${formatPlural(recording.lostRecords, "allocation record")} lost`,
  ];
  byId("figures").textContent = figures.filter(Boolean).join(" · ");
  const warnings = recording.warnings.map((text) => make("p", "warning", make("b", "", "Warning: "), text));
  const rest = warnings.splice(warnings.length > WARNINGS_SHOWN + 1 ? WARNINGS_SHOWN : Infinity);
  setChildren(
    byId("warnings"),
    recording.filters && make("p", "warning", make("b", "", "Filtered by "), mono(recording.filters)),
    ...warnings,
    rest.length > 0 &&
      make("details", "", make("summary", "", formatPlural(rest.length, "more warning")), ...rest),
  );
}

function addressesCard() {
  const kinds = /** @type {[keyof Recording["resolution"], string][]} */ (Object.entries(ADDRESS_WORDS));
  const columns = [
    plainColumn("samples", "samples", "count", (row) => recording.resolution[kinds[row][0]]),
    plainColumn("meaning", "in which", "text", (row) => kinds[row][1]),
    plainColumn("name", "in tables and JSON", "text", (row) => kinds[row][0]),
  ];
  const table = new Table("addresses", () => ({ columns, rows: indexes(kinds.length) }));
  return card("How well the addresses are known", "run", table.element);
}

function recordingPanel() {
  const { facts, meaning, source, samples, lost } = recording;
  const { sections, omitted } = report.code;
  const hasSource = !omitted && sections.length > 0;
  const about = definitions([
    ["started", facts.started ? String(facts.started) : null],
    [
      "machine",
      [facts.host, facts.cpu_model, facts.kernel && `Linux ${facts.kernel}`].filter(Boolean).join(", "),
    ],
    ...runTimes().map(([name, time]) => /** @type {[string, Child]} */ ([`${name} time`, time])),
    ["samples", `${formatCount(samples)} from the source “${source}”, and ${formatCount(lost)} lost`],
    ["a sample is", meaning],
    ["shares are of", formatMeasure()],
    [
      "this page holds",
      hasSource ? "the text of the hot code, which --no-source leaves out" : "no text of the code",
    ],
  ]);
  const all = definitions(Object.entries(facts).map(([key, value]) => [key, String(value ?? "")]));
  const more = make(
    "details",
    "",
    make("summary", "", "All that the capture says"),
    make("dl", "listing", ...all),
  );
  return make(
    "div",
    "cards",
    card("Recording", "run", make("dl", "listing", ...about), more),
    addressesCard(),
  );
}
