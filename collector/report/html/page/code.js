// code.js: the hot source lines among their neighbours, or else the instructions.

const ROWS_AROUND_FINDING = 7;

/** The hottest row for each line. @type {Map<LineId, {section: CodeSection, index: number}>} */
const hotLines = new Map();
for (const section of report.code.sections) {
  section.rows.forEach((row, index) => {
    const known = row?.hot && hotLines.get(row.hot.line);
    if (row?.hot && (!known || (known.section.rows[known.index]?.hot?.share ?? 0) < row.hot.share)) {
      hotLines.set(row.hot.line, { section, index });
    }
  });
}

/** @param {LineId} line @returns {string | null} */
function sourceText(line) {
  const place = hotLines.get(line);
  return place && !place.section.excuse ? (place.section.rows[place.index]?.text?.trim() ?? null) : null;
}

/** @param {{pattern: string | null, stride: number}} hot */
function formatPattern({ pattern, stride }) {
  return {
    fixed: "one address",
    stride: `steps of ${formatCount(Math.abs(stride))} B`,
    chain: "each load leads to the next",
    gather: "scattered",
  }[pattern ?? ""];
}

/** A long line wraps to the right of its indent. @param {string} text */
function codeText(text) {
  const element = make("code", "text", text);
  element.style.setProperty("--hang", `${Math.min(Math.max(text.search(/\S/), 0) + 4, 24)}ch`);
  return element;
}

/** @param {CodeRow | null} row @param {number} indent to remove @param {boolean} isMarked */
function codeLine(row, indent, isMarked) {
  const hot = row?.hot?.share ? row.hot : null;
  const waiting = hot?.waiting;
  const pattern = hot && formatPattern(hot);
  const remark = hot && (hot.object || pattern) && [hot.object && objectLabel(hot.object), pattern];
  const line = make(
    "tr",
    [hot && "hot", isMarked && "marked"].filter(Boolean).join(" "),
    make("td", "number", hot && formatPercent(hot.share)),
    make(
      "td",
      "number",
      waiting && formatCell("percent", waiting),
      waiting?.aside && make("span", "aside", waiting.aside),
    ),
    make("td", "number label", row ? row.label : "⋮"),
    make("td", "", codeText(row?.text?.slice(indent) ?? ""), remark && make("span", "remark", ...remark)),
  );
  line.style.setProperty("--heat", `${Math.min(100, 10 * Math.sqrt(waiting?.value ?? 0))}%`);
  return line;
}

/** @param {CodeSection} section @param {(CodeRow | null)[]} rows @param {CodeRow | null} [marked] */
function codeListing(section, rows, marked) {
  const indents = rows.flatMap((row) => (row?.text ? [row.text.search(/\S/)] : []));
  const hasWaiting = rows.some((row) => row?.hot?.waiting);
  const titles = ["share", hasWaiting ? "waiting" : "", section.excuse ? "address" : "line"];
  const head = make("tr", "", ...titles.map((title) => make("th", "number", title)), make("th", ""));
  const lines = rows.map((row) => codeLine(row, Math.min(...indents), row !== null && row === marked));
  return [
    hint(mono(section.path), section.host && ", inlined into ", section.host && mono(section.host)),
    section.excuse && hint(`No source lines: ${section.excuse}.`),
    make("div", "wide", make("table", "source", make("thead", "", head), make("tbody", "", ...lines))),
  ];
}

function explainCode() {
  return hint(
    `A line's share is its part of all ${formatMeasure()}`,
    recording.waiting ? ", and waiting is what cached data would save of that. " : ". ",
    `Figures stand at the function's own lines, from ${report.code.leastPercent}% up.`,
    report.code.omitted && " The text of the code was left out of this report, with --no-source.",
  );
}

/** The rows around a finding's line. @param {Finding} finding */
function findingCodeCard({ line, code }) {
  const place = hotLines.get(line);
  if (!place) {
    return card("The code", "run", excuse("No source was found for ", mono(code), "."));
  }
  const { section, index } = place;
  const start = Math.max(index - ROWS_AROUND_FINDING, section.rows.lastIndexOf(null, index) + 1);
  const gap = section.rows.indexOf(null, index);
  const rows = section.rows.slice(start, Math.min(index + ROWS_AROUND_FINDING + 1, gap < 0 ? Infinity : gap));
  return card(
    `The code, in ${section.name}`,
    "run",
    ...codeListing(section, rows, section.rows[index]),
    explainCode(),
  );
}

function sourcePanel() {
  const cards = report.code.sections.map((section) =>
    card(`${section.name}: ${formatPercent(section.percent)}`, "run", ...codeListing(section, section.rows)),
  );
  const whyNone = () =>
    samplesIn(WHOLE_RUN) > 0
      ? `No single line has ${report.code.leastPercent}% of the ${formatMeasure()} and several samples.`
      : findView("lines")?.note;
  return cards.length > 0
    ? make("div", "cards", explainCode(), ...cards)
    : card("Source", "run", excuse(whyNone()));
}
