// sharing.js: each contended cache line, with the bytes that its threads access.

const VERDICTS = {
  false: ["False sharing", "The threads use different bytes of one cache line."],
  true: ["True sharing", "The threads use the same bytes."],
  waiting: ["Spin-wait", "The threads loop until another changes the value."],
};

/** @param {ContendedLine} line @param {LineUser} user */
function formatAccess(line, user) {
  if (line.verdict === "waiting") {
    return "spins";
  }
  return user.atomic ? "atomic" : user.writes ? "writes" : "reads";
}

/** @param {ContendedLine} line @param {LineUser} user */
function drawLineUser(line, user) {
  const threads = [...new Set(line.sides.map(({ thread }) => thread.id))];
  const rank = threads.indexOf(user.thread.id);
  const marker = user.byte !== null && byteBox("marker", user.byte, user.byte + 1, null);
  if (marker) {
    marker.style.background = `var(${threadColour(user.thread, rank)})`;
  }
  const where = user.field ?? (user.byte === null ? "" : `byte ${user.byte}`);
  const elsewhere = user.object !== line.sides[0].object && user.object;
  return [
    make("span", "", formatThread(user.thread), make("span", "aside", formatPlural(user.samples, "sample"))),
    make("div", "cache-line", marker),
    make(
      "span",
      "",
      `${formatAccess(line, user)} `,
      make("code", "", where, elsewhere && ` of ${elsewhere}`),
      make("code", "aside", user.code.filter(Boolean).join(" ")),
    ),
  ];
}

/** @param {ContendedLine} line */
function contendedCard(line) {
  const [title, meaning] = VERDICTS[line.verdict];
  const { object, site, type } = line.sides[0];
  const facts = [type, line.address && `line at ${line.address}`, formatPlural(line.threads, "thread")];
  const ruler = [make("span", "hint", "first byte accessed"), byteRuler(), make("span", "")];
  return card(
    `${title}: ${formatPercent(line.percent)} of ${formatMeasure()}`,
    "run",
    make("p", "", object && objectLink(object, site), " ", facts.filter(Boolean).join(", "), ". ", meaning),
    make("div", "layout sides", ...ruler, ...line.sides.flatMap((user) => drawLineUser(line, user))),
    line.omitted > 0 && hint(`And ${formatCount(line.omitted)} more.`),
  );
}

function sharingPanel() {
  const cards = report.contended.map(contendedCard);
  const isAll = cards.length > 0 && cards.length === findView("sharing")?.rows.length;
  return make("div", "cards", ...cards, !isAll && namedViewCard("sharing", "Contended cache lines"));
}
