// summary.js: the top of the first screen: how much of the run waits, and on which data.

const DATA_SHOWN = 5;
const LEAST_SHOWN_PERCENT = 0.5;
const NOTABLE_KERNEL_PERCENT = 20;
const NOTABLE_GAIN_POINTS = 20;
const ALL_TIME = recording.filters ? "the whole run's CPU time" : "all CPU time";

/** @param {string} figure @param {string} claim */
function headline(figure, claim) {
  return make("h2", "headline", make("span", "figure", figure), ` ${claim}`);
}

/** @param {NonNullable<Recording["waiting"]>} waiting @returns {Child[]} */
function waitingStory({ percent, low, high, unknown, estimated, thin }) {
  const share = thin ? `${Math.round(low)}–${Math.round(high)}%` : `${Math.round(percent)}%`;
  const measure = `${recording.relative ? "the selected " : ""}${formatMeasure()}`;
  const where = recording.filters && !recording.relative ? " in the selected samples" : "";
  if (recording.kind !== "time") {
    return [
      headline(share, `of the time that loads take is spent waiting${where}`),
      make("p", "", `That part of ${measure} is more than the nearest cache would take.`),
    ];
  }
  return [
    headline(`${estimated ? "About " : ""}${share}`, `of ${measure} waits for memory${where}`),
    make(
      "p",
      "",
      recording.inKernel === 0 && "User time is what the program and its libraries take, in all threads. ",
      "Waiting is the delay that comes from fetching data which is not in the CPU's nearest cache.",
      unknown > 0 && ` A further ${Math.round(unknown)}% may wait too, but could not be judged.`,
      estimated && " It is an estimate, since the loads were not timed.",
      thin && " A longer run would narrow the range.",
    ),
  ];
}

/** @returns {Child[]} */
function unmeasuredStory() {
  const samples = samplesIn(WHOLE_RUN);
  const title = (/** @type {string} */ text) => make("h2", "headline", text);
  if (samples === 0) {
    return [title("There is nothing to show"), make("p", "", findView("functions")?.note)];
  }
  const isTime = recording.kind === "time";
  const reason = isTime
    ? `Its ${formatPlural(samples, "sample")} are too few, or too few of them show which data they were at.`
    : `A sample is ${recording.meaning ?? "one event"}, so shares are of ${formatMeasure()}.`;
  return [title("This recording does not tell how much the program waits"), make("p", "", reason)];
}

function splitBar() {
  const weights = sumOver(report.objects.activity, WHOLE_RUN).map((weight) => weight / WEIGHT_SCALE);
  // Each sample's waiting was rounded, so their sum may miss the headline by a point.
  const excess = weights[0] - ((recording.waiting?.percent ?? 0) * recording.totalWeight) / 100;
  weights.splice(0, 2, weights[0] - excess, weights[1] + excess);
  const parts = [...weights, recording.filters ? 0 : recording.unsampled]
    .map((weight, i) => ({
      colour: ACTIVITY_COLOURS[i] ?? "--line",
      name: (ACTIVITY_NAMES[i] ?? "not sampled") + (i === 0 && recording.waiting?.thin ? ", roughly" : ""),
      percent: (100 * weight) / recording.totalWeight,
    }))
    .filter(({ percent }) => percent >= LEAST_SHOWN_PERCENT);
  return [
    meter(...parts.map(({ colour, percent }) => /** @type {[string, number]} */ ([colour, percent]))),
    legend(parts.map(({ colour, name, percent }) => [colour, `${Math.round(percent)}% ${name}`])),
  ];
}

/** Shares of user time say nothing of the kernel's. */
function kernelRemark() {
  const { faults, inKernel, facts } = recording;
  const [user, system] = [Number(facts.user_ns), Number(facts.system_ns)];
  const percent = (100 * system) / (user + system);
  const isMore = inKernel === 0 && percent - (faults?.percent ?? 0) >= NOTABLE_KERNEL_PERCENT;
  return (
    isMore && make("p", "", `That leaves out the kernel, which has ${Math.round(percent)}% of ${ALL_TIME}.`)
  );
}

/** Little waiting must not read as an all-clear above a finding with a large gain. */
function gainRemark() {
  const [finding] = report.advice.findings;
  const explained = Math.max(recording.waiting?.percent ?? Infinity, recording.faults?.percent ?? 0);
  return (
    finding?.gain >= explained + NOTABLE_GAIN_POINTS &&
    make(
      "p",
      "",
      make("b", "", `The first change below may still save up to ${Math.round(finding.gain)}%`),
      ": that bound counts all the time of the code that it speeds up, and not only the measured waiting.",
    )
  );
}

/** @param {NonNullable<Recording["faults"]>} faults @param {boolean} leads @returns {Child[]} */
function faultStory({ percent, object }, leads) {
  const [share, claim] = [`${Math.round(percent)}%`, `of ${ALL_TIME} goes to page faults`];
  const meaning = "the kernel clears and maps memory when it is first used";
  return leads
    ? [headline(share, claim), make("p", "", `In a page fault, ${meaning}.`)]
    : [
        make(
          "p",
          "",
          make("b", "", `${share} ${claim}`),
          `, in which ${meaning}, led by `,
          objectLink(object),
          ".",
        ),
      ];
}

/** @param {string} title @param {string} key of the share in the objects view */
function heaviestData(title, key) {
  const shareOf = (/** @type {number} */ row) => Number(objectCell(key, row).value);
  const rows = indexes(objectsView.rows)
    .filter((row) => objectNames[row] !== NOT_SAMPLED && shareOf(row) >= LEAST_SHOWN_PERCENT)
    .sort((a, b) => shareOf(b) - shareOf(a));
  const items = rows.slice(0, DATA_SHOWN).flatMap((row) => {
    const { name, type, bytes, bytes_exact } = readRecord(objectsView, row);
    const about = [type, bytes && `${bytes_exact ? "" : "≤ "}${formatBytes(bytes)}`]
      .filter(Boolean)
      .join(", ");
    return [
      make("b", "number", formatCell("percent", objectCell(key, row))),
      meter([key === "percent" ? "--memory" : "--waiting", shareOf(row)]),
      make("span", "", objectLabel(name), " ", make("span", "hint", about)),
    ];
  });
  const none = `No single object accounts for ${LEAST_SHOWN_PERCENT}% of the ${formatMeasure()}.`;
  return make(
    "div",
    "stacked",
    make("h2", "", title),
    items.length > 0 ? make("div", "heaviest", ...items) : excuse(none),
    rows.length > DATA_SHOWN && hint(`And ${formatCount(rows.length - DATA_SHOWN)} more, in the list below.`),
  );
}

/** Page faults come first if they cost more than the waiting. */
function summaryCard() {
  const { waiting, faults, kind } = recording;
  const hasSamples = samplesIn(WHOLE_RUN) > 0;
  const faultsLead = faults !== null && faults.percent > (waiting?.percent ?? 0);
  const story = make(
    "div",
    "stacked story",
    ...(faultsLead ? faultStory(faults, true) : []),
    ...(waiting ? waitingStory(waiting) : unmeasuredStory()),
    ...(hasSamples && kind === "time" ? [...splitBar(), kernelRemark(), gainRemark()] : []),
    ...(faults && !faultsLead ? faultStory(faults, false) : []),
  );
  story.querySelector("h2")?.append(scopeBadge(false));
  const data = faultsLead
    ? heaviestData("The data with the page faults", "fault_percent")
    : waiting
      ? heaviestData("The data that it waits for", "waiting_percent")
      : hasSamples && heaviestData("The most sampled data", "percent");
  return make("section", "card summary", story, data);
}

function overviewPanel() {
  return make("div", "cards", summaryCard(), findingsCard(), timelineCard(), objectsPanel());
}
