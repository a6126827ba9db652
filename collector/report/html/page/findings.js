// findings.js: the advice, on which the report opens.

const FINDINGS_IN_VIEW = 3;

/** @param {Record<string, any>} advice a row of the advice view */
function drawFinding({ percent, finding, object, code, evidence, change }) {
  const isUnique = siteNames.includes(object) && !namesakes.has(object);
  const link = objectLink(object, isUnique ? siteNames.indexOf(object) : null);
  const reasons = definitions([
    ["in", link],
    ["at", code && make("code", "", code)],
    ["why", evidence],
    ["fix", change],
  ]);
  const stake = make("span", "stake", spellPercent(percent));
  return make("article", "finding", make("h3", "", stake, finding), make("dl", "listing", ...reasons));
}

function findingsCard() {
  const findings = recordsOf("advice").map(drawFinding);
  const rest = findings.splice(FINDINGS_IN_VIEW);
  const more = make("summary", "", spellMany(rest.length, "more finding"));
  const note = findView("advice")?.note;
  return card(
    "Findings",
    "run",
    findings.length > 0 && make("div", "findings", ...findings),
    rest.length > 0 && make("details", "", more, make("div", "findings", ...rest)),
    findings.length > 0 ? hint(note) : make("p", "", note),
  );
}
