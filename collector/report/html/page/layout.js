// layout.js: a struct drawn one cache line to a row, with its members shaded by their samples.

const LINE_BYTES = 64;
const MAX_DRAWN_LINES = 12;

/** A box over some bytes of a cache line.
 * @param {string} classes @param {number} first @param {number} end @param {Child} label */
function byteBox(classes, first, end, label) {
  const box = make("span", classes, label);
  box.style.left = `${(100 * first) / LINE_BYTES}%`;
  box.style.width = `${(100 * (end - first)) / LINE_BYTES}%`;
  return box;
}

function byteRuler() {
  const starts = Array.from({ length: LINE_BYTES / 8 }, (_, i) => 8 * i);
  return make("div", "ruler", ...starts.map((byte) => byteBox("", byte, byte + 8, String(byte))));
}

/** @param {Field} field */
function formatField(field) {
  return field.name ?? `+${field.offset}`;
}

/** An array is drawn as one box for all its elements. @param {Layout} layout @returns {Field[]} */
function drawnMembers(layout) {
  const members = layout.fields.filter((field) => field.member);
  let arrayEnd = 0;
  return members.flatMap((field, i) => {
    if (!field.array || field.offset < arrayEnd) {
      return [field];
    }
    arrayEnd = field.offset + field.array;
    const whole = { ...field, bytes: field.array };
    return members[i + 1]?.offset < arrayEnd ? [{ ...whole, name: "", samples: 0 }, field] : [whole];
  });
}

/** @param {Layout} layout @param {number} line @param {number} max samples in a field */
function drawLine(layout, line, max) {
  const start = line * LINE_BYTES;
  const boxes = drawnMembers(layout).flatMap((field) => {
    const first = Math.max(field.offset - start, 0);
    const end = Math.min((field.bytes ? field.offset + field.bytes : Infinity) - start, LINE_BYTES);
    if (first >= end) {
      return [];
    }
    const box = byteBox("member", first, end, formatField(field));
    const samples = formatPlural(field.samples, "sample");
    box.title = field.name ? `${field.name}: ${samples}` : "further elements, counted in the first";
    box.style.setProperty("--heat", `${field.samples ? 15 + (85 * field.samples) / max : 0}%`);
    return [box];
  });
  const used = Math.max(0, Math.min(layout.bytes - start, LINE_BYTES));
  return make("div", "cache-line", byteBox("padding", 0, used, null), ...boxes);
}

/** All lines of a small type; of a large one, those where its hottest members begin.
 * @param {Layout} layout */
function linesToDraw(layout) {
  const count = Math.max(1, Math.ceil(layout.bytes / LINE_BYTES));
  const all = count <= MAX_DRAWN_LINES ? indexes(count) : [];
  const hottest = [...layout.fields]
    .sort((a, b) => b.samples - a.samples)
    .map((field) => Math.floor(field.offset / LINE_BYTES));
  return [...new Set([...all, ...hottest])].slice(0, MAX_DRAWN_LINES).sort((a, b) => a - b);
}

/** @param {Layout} layout @returns {TableData} */
function fieldData({ fields }) {
  const name = (/** @type {number} */ row) => ({
    value: formatField(fields[row]),
    aside: fields[row].member ? null : "a wider access, not drawn",
  });
  return {
    columns: [
      plainColumn("percent", `share of ${formatMeasure()}`, "percent", (row) => fields[row].percent),
      { id: "field", title: "field", type: "symbol", cell: name },
      plainColumn("offset", "offset", "id", (row) => fields[row].offset),
      plainColumn("size", "size", "bytes", (row) => fields[row].bytes || null),
      plainColumn("samples", "samples", "count", (row) => fields[row].samples),
    ],
    rows: indexes(fields.length)
      .filter((row) => fields[row].samples > 0)
      .sort((a, b) => fields[b].percent - fields[a].percent),
    whyEmpty: "No sample shows which field it was at.",
  };
}

/** @param {Layout} layout */
function layoutCard(layout) {
  const max = maxOrOne(layout.fields.map((field) => field.samples));
  const lines = linesToDraw(layout);
  const picture = lines.flatMap((line) => [
    make("span", "hint", `line ${line}`),
    drawLine(layout, line, max),
  ]);
  const caption = hint(
    `${formatBytes(layout.bytes)}. A row is a cache line, the 64 bytes that memory delivers at once,`,
    " if the struct begins at one. Padding is hatched.",
    lines.length * LINE_BYTES < layout.bytes && " Only the hottest lines are drawn.",
    layout.fields.some((field) => field.array) && " An array's elements are counted together.",
    layout.omitted > 0 && ` Left out, and so hatched too: ${formatPlural(layout.omitted, "colder member")}.`,
    layout.unplaced > 0 && ` At an unknown place in it: ${formatPlural(layout.unplaced, "sample")}.`,
  );
  return card(
    `Layout of ${layout.type}`,
    "run",
    make("div", "layout", make("span", "hint", "byte"), byteRuler(), ...picture),
    make("div", "tools", caption, rampLegend("--waiting-tint", formatPlural(max, "sample"))),
    new Table(`layout${report.layouts.indexOf(layout)}`, () => fieldData(layout)).element,
  );
}

/** @param {string} name of an object */
function layoutCards(name) {
  return report.layouts.filter(({ object }) => object === name).map(layoutCard);
}
