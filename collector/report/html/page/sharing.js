// sharing.js: each contended cache line, with the bytes at which its threads work.

const VERDICTS = {
  false: ["False sharing", "The threads use different bytes of one cache line."],
  true: ["True sharing", "The threads use the same bytes."],
  waiting: ["Spin-wait", "The threads loop until another changes the value."],
};

/** @param {ContendedLine} line @param {Side} side */
function spellAccess(line, side) {
  if (line.verdict === "waiting") {
    return "spins";
  }
  return side.atomic ? "atomic" : side.writes ? "writes" : "reads";
}

/** @param {ContendedLine} line @param {Side} side */
function drawSide(line, side) {
  const threads = [...new Set(line.sides.map(({ thread }) => thread.id))];
  const rank = threads.indexOf(side.thread.id);
  const marker = side.byte !== null && byteBox("marker", side.byte, side.byte + 1, null);
  if (marker) {
    marker.style.background = `var(${threadColour(side.thread, rank)})`;
  }
  const where = side.field ?? (side.byte === null ? "" : `byte ${side.byte}`);
  const elsewhere = side.object !== line.sides[0].object && side.object;
  return [
    make("span", "", spellThread(side.thread), make("span", "aside", spellMany(side.samples, "sample"))),
    make("div", "cache-line", marker),
    make(
      "span",
      "",
      `${spellAccess(line, side)} `,
      make("code", "", where, elsewhere && ` of ${elsewhere}`),
      make("code", "aside", side.code.filter(Boolean).join(" ")),
    ),
  ];
}

/** @param {ContendedLine} line */
function contendedCard(line) {
  const [title, meaning] = VERDICTS[line.verdict];
  const { object, site, type } = line.sides[0];
  const facts = [type, line.address && `line at ${line.address}`, spellMany(line.threads, "thread")];
  const ruler = [make("span", "hint", "first byte accessed"), byteRuler(), make("span", "")];
  return card(
    `${title}: ${spellPercent(line.percent)} of ${spellMeasure()}`,
    "run",
    make("p", "", object && objectLink(object, site), " ", facts.filter(Boolean).join(", "), ". ", meaning),
    make("div", "layout sides", ...ruler, ...line.sides.flatMap((side) => drawSide(line, side))),
    line.omitted > 0 && hint(`And ${spellCount(line.omitted)} more.`),
  );
}

function sharingPanel() {
  const cards = report.contended.map(contendedCard);
  const isAll = cards.length > 0 && cards.length === findView("sharing")?.rows.length;
  return make("div", "cards", ...cards, !isAll && namedViewCard("sharing", "Contended cache lines"));
}
