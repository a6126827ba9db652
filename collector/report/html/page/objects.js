// objects.js: the ranked objects, and the details of the selected one.

/** @type {Column[]} */
const OBJECT_COLUMNS = [
  { title: "share", type: "percent" },
  { title: "object", type: "symbol" },
  { title: "size", type: "bytes" },
  { title: "blocks", type: "count" },
  { title: "samples", type: "count" },
];

/** @type {Column[]} */
const CODE_COLUMNS = [
  { title: "share", type: "percent" },
  { title: "function", type: "symbol" },
  { title: "where", type: "text" },
  { title: "inside", type: "symbol" },
];

const siteNames = report.objects.sites.map((site) => site.name);
const duplicateNames = new Set(siteNames.filter((name, id) => siteNames.indexOf(name) !== id));

/** @param {Value} value @param {string | null} aside @returns {Cell} */
function cellWithAside(value, aside, atMost = false) {
  return value === null ? null : { value, aside, atMost };
}

/** Details that tell similar sites apart. @param {Site} site */
function formatOrigin(site) {
  const inLibrary = site.stacks === 0 && site.module?.includes(".so");
  const module = inLibrary && site.module?.split("/").pop();
  const parts = [
    [site.variable, site.type].filter(Boolean).join(": "),
    site.kind,
    site.via,
    site.file && `maps ${site.file}`,
    module && !site.name.includes(module) && `in ${module}`,
  ];
  return parts.filter(Boolean).join(", ");
}

function objectWeights() {
  return sumInRange(report.objects.weights ?? report.objects.samples);
}

/** @returns {Row[]} */
function objectRows() {
  const samples = sumInRange(report.objects.samples);
  const weights = objectWeights();
  const whole = totalWeight();
  return report.objects.sites
    .map((site, id) => ({
      id,
      cells: [
        (100 * weights[id]) / whole,
        cellWithAside(site.name, formatOrigin(site)),
        cellWithAside(site.bytes, null, !site.exact),
        cellWithAside(site.blocks, null, !site.exact),
        samples[id],
      ],
    }))
    .filter(({ id }) => samples[id] > 0)
    .sort((a, b) => weights[b.id] - weights[a.id]);
}

function explainObjectShares() {
  const others = (100 * objectWeights()[report.objects.sites.length]) / totalWeight();
  const part = recording.filters ? " in the range that passes the filters" : " in the range";
  return [
    `Shares are of ${formatMeasure()}${isWholeRun() ? "" : part}.`,
    "Size and blocks are the peak of the whole run.",
    report.objects.sites.some((site) => !site.exact) && "≤ marks a sum of separate peaks.",
    others > 0 && `Objects too light to list have ${formatPercent(others)} in all.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** @param {Site} site */
function stackCard(site) {
  const frames = site.stack.map((frame) =>
    frame
      ? make("li", "", make("code", "", frame[0]), make("span", "hint", frame[1]))
      : make("li", "hint", "further callers are not shown"),
  );
  const several = site.stacks > 1 && `The most sampled of its ${formatCount(site.stacks)} stacks. `;
  const list = make("ol", "stack scroll", ...frames);
  return card("Allocation stack", "run", list, hint(several, "Innermost call first."));
}

/** @param {Detail} detail */
function codeCard(detail) {
  const table = new Table(CODE_COLUMNS, { filters: false });
  autoRedraw(table.element, () => {
    const weights = sumInRange(detail.code);
    const rows = weights.map((weight, id) => {
      const { own, inner } = detail.places[id] ?? { own: ["(other lines)", null], inner: null };
      const share = (100 * weight) / sum(weights);
      return { id, cells: [share, ...own, inner && cellWithAside(inner[0], inner[1])] };
    });
    table.show(rows.filter(({ id }) => weights[id]).sort((a, b) => weights[b.id] - weights[a.id]));
  });
  return card("Accessed by", "range", table.element, hint("Shares are of this object alone."));
}

/** The footprint in the objects view, if exactly one row matches. @param {Site} site */
function formatTouched(site) {
  const [row, other] = recordsOf("objects").filter(({ name }) => name === site.name);
  if (other || !row?.touched_bytes) {
    return null;
  }
  return `${row.touched_is_lower_bound ? "at least" : "about"} ${formatBytes(row.touched_bytes)}`;
}

/** @param {Site} site */
function siteHeading(site) {
  const bound = site.exact ? "" : "≤ ";
  const facts = definitions([
    ["size", site.bytes !== null && bound + formatBytes(site.bytes)],
    ["touched", formatTouched(site)],
    ["blocks", site.blocks !== null && bound + formatCount(site.blocks)],
    ["allocations", site.allocations !== null && formatCount(site.allocations)],
    ["module", site.module?.split("/").pop()],
  ]);
  const origin = make("span", "hint", formatOrigin(site));
  const title = make("h2", "", make("code", "", site.name), origin);
  return make("section", "card", title, make("dl", "facts", ...facts));
}

/** @param {number} id @returns {Child[]} */
function objectCards(id) {
  const site = report.objects.sites[id];
  const detail = report.details.at(id);
  const isMapped = detail && detail.threads.length > 0;
  const limit = `Only the ${report.details.length} heaviest objects have their code and maps here. `;
  return [
    siteHeading(site),
    !detail && hint(limit, "For this one, make a report with --object."),
    isMapped && heatCard(detail),
    detail && !isMapped && hint("No sample has a known offset in this object, so it has no maps."),
    ...layoutCards(id),
    detail && codeCard(detail),
    isMapped && pagesCard(detail),
    site.stack.length > 0 && stackCard(site),
  ];
}

const objectDetail = make("div", "detail");
const objectTable = new Table(OBJECT_COLUMNS, { choose: chooseObject });

/** @param {number} id */
function chooseObject(id) {
  objectTable.mark(id);
  setChildren(objectDetail, ...objectCards(id));
  repaint(objectDetail);
}

/** A name that opens its object, if that is listed. @param {string} name @param {number | null} id */
function objectLink(name, id) {
  const label = make("code", "", name);
  const open = () => {
    showTab(0);
    chooseObject(Number(id));
    objectDetail.scrollIntoView();
  };
  return id === null ? label : button("link", label, open);
}

function objectsPanel() {
  if (report.objects.sites.length === 0) {
    return card("Objects", "run", hint(findView("objects")?.note));
  }
  const caption = hint();
  autoRedraw(objectTable.element, () => {
    objectTable.show(objectRows());
    caption.textContent = explainObjectShares();
  });
  chooseObject(0);
  return make("div", "split", card("Objects", "range", objectTable.element, caption), objectDetail);
}
