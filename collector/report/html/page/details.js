// details.js: all that the report has on one object.

/** @param {string} name */
function detailOf(name) {
  const detail = report.details[report.objects.names.indexOf(name)];
  return detail?.threads.length ? detail : null;
}

/** Nothing for an object that has no stack in the page. @param {string} name */
function stackCard(name) {
  const stack = report.objects.stacks[report.objects.names.indexOf(name)] ?? [];
  const { stacks } = findObject(name);
  const frames = stack.map((frame) =>
    frame ? make("li", "", mono(formatFrame(frame))) : make("li", "hint", "further callers are not shown"),
  );
  const several = stacks > 1 && `The most sampled of its ${formatCount(stacks)} stacks. `;
  const list = make("ol", "stack scroll", ...frames);
  return (
    stack.length > 0 && card("Where it is allocated", "run", list, hint(several, "Innermost call first."))
  );
}

/** @param {Detail} detail @param {Cell} waitingCell of the whole object @returns {TableData} */
function accessorData({ places, code, waiting }, waitingCell) {
  const [weights, waits] = [sumOver(code, range), sumOver(waiting, range)];
  const scale = 100 / totalWeight();
  const codeCell = (/** @type {number} */ row) => {
    const { own, inner, line } = places[row] ?? { own: ["(other lines)", null], inner: null, line: "" };
    const inside = inner && `inside ${formatFrame(inner)}`;
    return {
      value: formatFrame(own),
      aside: [sourceText(line), inside].filter(Boolean).join("\n"),
    };
  };
  const waitCell = (/** @type {number} */ row) => ({
    value: (waits[row] * scale) / WEIGHT_SCALE,
    mark: isWaitingBlurred() ? "e" : waitingCell.mark,
  });
  const isJudged = recording.waiting && waitingCell.value !== null;
  return {
    columns: [
      ...(isJudged ? [{ id: "waiting_percent", title: "waiting", type: "percent", cell: waitCell }] : []),
      plainColumn("percent", "share", "percent", (row) => weights[row] * scale),
      { id: "code", title: "code", type: "symbol", cell: codeCell },
    ],
    rows: indexes(weights.length)
      .filter((row) => weights[row] > 0)
      .sort((a, b) => waits[b] - waits[a] || weights[b] - weights[a]),
    whyEmpty: whyEmptyRange("on this object"),
  };
}

/** @param {Detail} detail @param {number} row in the objects view */
function accessorsCard(detail, row) {
  const waitingCell = objectCell("waiting_percent", row);
  const table = new Table("accessors", () => accessorData(detail, waitingCell), { keys: ["time"] });
  return card("The code that uses it", "range", table.element);
}

/** @param {string} name @param {...Child} children */
function objectHeading(name, ...children) {
  const back = button("link back", "↑ Back to the list", () => {
    const row = findNamed(`list row ${name}`) ?? document.querySelector(".choosable input");
    row?.scrollIntoView({ block: "center" });
    row?.focus();
  });
  const title = named("details", make("h2", "", mono(name), scopeBadge(false)));
  title.tabIndex = -1;
  return make("section", "card", back, title, ...children);
}

/** @param {Record<string, any>} object a row of the objects view */
function objectFacts(object) {
  const bound = object.bytes_exact ? "" : "at most ";
  const touched = object.touched_is_lower_bound ? "at least" : "about";
  const facts = definitions([
    ["size", "bytes" in object && bound + formatBytes(object.bytes)],
    ["used", "touched_bytes" in object && `${touched} ${formatBytes(object.touched_bytes)}`],
    ["blocks at once", "blocks" in object && bound + formatCount(object.blocks)],
    ["allocations", "allocations" in object && formatCount(object.allocations)],
    ["samples", formatCount(object.samples)],
    ["page faults", "fault_percent" in object && `${formatPercent(object.fault_percent)} of CPU time`],
    ["module", object.module?.split("/").pop()],
  ]);
  return [hint(formatOrigin(object)), make("dl", "facts", ...facts)];
}

/** @param {string} name @returns {Child[]} */
function objectCards(name) {
  const row = objectRows.get(name);
  if (row === undefined || name === NOT_SAMPLED) {
    const unsampled =
      "This is user time that no sample stands for, such as that of the loader or of lost samples.";
    return [objectHeading(name, excuse(row === undefined ? "This report has no such object." : unsampled))];
  }
  const object = readRecord(objectsView, row);
  const detail = detailOf(name);
  const limit =
    `Only ${report.details.length} objects have their code and maps here. ` +
    "For this one, make a report with --object.";
  const whyNoDetail =
    object.samples > 0 ? limit : "No sample fell on it: its cost is in the kernel's page faults.";
  return [
    objectHeading(name, ...objectFacts(object), !detail && excuse(whyNoDetail)),
    detail && accessorsCard(detail, row),
    detail && heatCard(detail, "range"),
    ...layoutCards(name),
    detail && detail.threads.length > 1 && detail.pages.cells.length > 0 && pagesCard(detail),
    stackCard(name),
  ];
}
