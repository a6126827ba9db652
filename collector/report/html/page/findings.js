// findings.js: the advice, shown first in the report.

const FINDINGS_SHOWN = 3;

/** @param {Record<string, any>} advice a row of the advice view */
function drawFinding({ gain_percent, finding, object, other_objects, code, evidence, change, setting }) {
  const isUnique = siteNames.includes(object) && !duplicateNames.has(object);
  const link = objectLink(object, isUnique ? siteNames.indexOf(object) : null);
  const reasons = definitions([
    ["in", link],
    ["and", other_objects.join(", ") || null],
    ["at", code && make("code", "", code)],
    ["why", evidence],
    ["fix", change],
    ["or run with", setting && make("code", "", setting)],
  ]);
  const share = make("span", "share", `up to ${formatPercent(gain_percent)}`);
  return make("article", "finding", make("h3", "", share, finding), make("dl", "listing", ...reasons));
}

function findingsCard() {
  const findings = recordsOf("advice").map(drawFinding);
  const rest = findings.splice(FINDINGS_SHOWN);
  const more = make("summary", "", formatPlural(rest.length, "more finding"));
  const note = findView("advice")?.note;
  return card(
    "Findings",
    "run",
    findings.length > 0 && make("div", "findings", ...findings),
    rest.length > 0 && make("details", "", more, make("div", "findings", ...rest)),
    findings.length > 0 ? hint(note) : make("p", "", note),
  );
}
