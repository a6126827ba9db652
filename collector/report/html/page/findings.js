// findings.js: what to change. Each finding opens its evidence in place.

const FINDINGS_SHOWN = 4;
const OTHERS_NAMED = 3;

/** The numbers, from 1, of the findings whose evidence is open. */
function openFindings() {
  return new Set(state.get("finding")?.split(",").map(Number));
}

/** @param {Finding} finding @param {Picture} picture @returns {Child[]} */
function pictureCards({ object, pattern }, picture) {
  const detail = detailOf(object);
  switch (picture) {
    case "pattern":
      return [pattern && patternCard(pattern)];
    case "sets":
      return [pattern && setsCard(pattern)];
    case "layout":
      return layoutCards(object);
    case "stack":
      return [stackCard(object)];
    case "map":
      return [detail && heatCard(detail, "run")];
    default:
      return [matrixCard(), detail && detail.pages.cells.length > 0 && pagesCard(detail)];
  }
}

/** @param {Finding} finding @returns {Child[]} */
function evidenceCards(finding) {
  const [, ...pictures] = FINDING_WORDS[finding.kind];
  const cards = make(
    "div",
    "pictures",
    findingCodeCard(finding),
    finding.sharedLine && contendedCard(finding.sharedLine),
    ...pictures.flatMap((picture) => pictureCards(finding, picture)),
  );
  const terms = make("span", "hint", explainTerms(`${finding.evidence} ${finding.change}`));
  cards.querySelectorAll("h2").forEach((heading) => (heading.ariaLevel = "4"));
  return [make("p", "measured", make("b", "", "Measured: "), `${finding.evidence}.`, terms), cards];
}

/** @param {Finding} finding @returns {[string, Child]} */
function describeTrial({ trial }) {
  if (!trial) {
    const command = mono("memprof diff before.memprof after.memprof");
    return ["Check", make("span", "", "This takes an edit. Record again after it, and run ", command, ".")];
  }
  const remark = {
    none: "times it, without an edit.",
    arguments: "times it. Add the program's arguments, which this page leaves out.",
    command: "times it. Add the command that starts the program.",
  }[trial.missing ?? "none"];
  return ["Try it", make("span", "", copyable(trial.command), make("span", "hint", ` ${remark}`))];
}

/** @param {string[]} others */
function describeOthers(others) {
  const listed = others.slice(0, OTHERS_NAMED).flatMap((name, i) => [i > 0 && "; ", objectLink(name)]);
  const more = others.length > OTHERS_NAMED && ` and ${formatCount(others.length - OTHERS_NAMED)} more`;
  return others.length > 0 && make("span", "", ...listed, more);
}

/** @param {Finding} finding @param {number} index */
function drawFinding(finding, index) {
  const isOpen = () => openFindings().has(index + 1);
  const toggle = button("toggle", "", () => {
    const open = openFindings();
    open[isOpen() ? "delete" : "add"](index + 1);
    navigate({ finding: [...open].join(",") });
  });
  const evidence = make("div", "evidence");
  const heading = make(
    "h3",
    "",
    make("span", "gain", `saves up to ${Math.round(finding.gain)}%`),
    capitalise(finding.kind),
    make("span", "meaning", FINDING_WORDS[finding.kind][0]),
  );
  const lines = definitions([
    ["Data", make("span", "", objectLabel(finding.object), ", used at ", mono(finding.code))],
    ["Also", describeOthers(finding.others)],
    ["Threads", finding.sharedLine && sharingSummary(finding.sharedLine)],
    ["Change", make("strong", "", `${capitalise(finding.change)}.`)],
    ["Or set", finding.setting && mono(finding.setting)],
    describeTrial(finding),
  ]);
  const article = make("article", "finding", heading, toggle, make("dl", "listing", ...lines), evidence);
  return live(
    article,
    () => [isOpen()],
    () => {
      toggle.textContent = isOpen() ? "Hide the evidence" : "Show the evidence";
      toggle.ariaExpanded = String(isOpen());
      setChildren(evidence, ...(isOpen() ? evidenceCards(finding) : []));
    },
  );
}

function findingsCard() {
  const { findings, whyNone } = report.advice;
  if (whyNone) {
    return card("What to change", "run", excuse(`No advice: ${whyNone}.`));
  }
  const shown = findings.map(drawFinding);
  const rest = shown.splice(FINDINGS_SHOWN);
  const more = make("details", "", make("summary", "", formatPlural(rest.length, "more finding")), ...rest);
  live(more, watchKeys(["finding"]), () => {
    more.open ||= [...openFindings()].some((number) => number > FINDINGS_SHOWN);
  });
  more.addEventListener("toggle", repaint);
  const caption = hint(
    "A saving is the most that the change can gain of all CPU time, user and system.",
    findings.length > new Set(findings.map(({ object }) => object)).size && " Those on one object overlap.",
  );
  return card("What to change", "run", ...shown, rest.length > 0 && more, caption);
}
