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
      mono(where, elsewhere && ` of ${elsewhere}`),
      make("code", "aside", formatFrame(user.code)),
    ),
  ];
}

/** @param {ContendedLine} line */
function contendedCard(line) {
  const [title, meaning] = VERDICTS[line.verdict];
  const { object, type } = line.sides[0];
  const facts = [type, line.address && `line at ${line.address}`, formatPlural(line.threads, "thread")];
  const ruler = [make("span", "hint", "thread, and its byte"), byteRuler(), make("span", "")];
  return card(
    `${title}: ${formatPercent(line.percent)} of ${formatMeasure()}`,
    "run",
    make("p", "", object && objectLink(object), " ", facts.filter(Boolean).join(", "), ". ", meaning),
    make("div", "layout sides", ...ruler, ...line.sides.flatMap((user) => drawLineUser(line, user))),
    line.omitted > 0 && hint(`And ${formatCount(line.omitted)} more, with fewer samples.`),
  );
}

/** The threads on a finding's line, and the way to all such lines. @param {ContendedLine} line */
function sharingSummary(line) {
  const names = [...new Set(line.sides.map(({ thread }) => formatThread(thread)))];
  const more = line.threads > names.length ? ` and ${formatCount(line.threads - names.length)} more` : "";
  const reveal = () => (findNamed(`line ${line.address}`) ?? byId("content")).focus();
  const way = link("See them in Sharing", { tab: "sharing", line: line.address }, reveal);
  return make("span", "", `${names.join(", ")}${more}. `, way);
}

function sharingPanel() {
  const cards = report.contended.map((line) => {
    const element = named(`line ${line.address}`, contendedCard(line));
    element.tabIndex = -1;
    const isLinked = () => line.address !== null && state.get("line") === line.address;
    return live(element, watchKeys(["line"]), () => element.classList.toggle("linked", isLinked()));
  });
  const isAll = cards.length > 0 && cards.length === findView("sharing")?.rows;
  const intro = hint(
    "Memory moves between cores in cache lines of 64 bytes. ",
    "While one thread writes to a line, all others that use it have to wait.",
  );
  return make(
    "div",
    "cards",
    intro,
    ...cards,
    !isAll && viewCard("sharing", "Cache lines that threads contend for"),
  );
}
