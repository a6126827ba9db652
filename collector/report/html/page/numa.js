// numa.js: which CPU nodes accessed which memory nodes, overall and by object and thread.

/** The matrix view has a column for each memory node, or a row on a large machine.
 * @returns {{cpu: number | null, memory: number | null, percent: number}[]} */
function nodeTraffic() {
  const view = findView("numa --by matrix");
  return recordsOf("numa --by matrix").flatMap((record, row) => {
    const cpu = record.cpu_node ?? null;
    const wide = (view?.columns ?? []).flatMap(({ key, title, values }) => {
      const percent = values[row];
      const node = title?.match(/^memory (\d+)$/);
      const isShare = !key && typeof percent === "number";
      return isShare ? [{ cpu, memory: node ? Number(node[1]) : null, percent }] : [];
    });
    return wide.length ? wide : [{ cpu, memory: record.memory_node ?? null, percent: record.percent }];
  });
}

function matrixCard() {
  const traffic = nodeTraffic();
  const max = maxOrOne(traffic.map(({ percent }) => percent));
  const nodes = [...new Set(traffic.flatMap(({ cpu, memory }) => [cpu, memory]))];
  nodes.sort((a, b) => (a ?? Infinity) - (b ?? Infinity));
  const cell = (/** @type {number | null} */ cpu, /** @type {number | null} */ memory) => {
    const percent = traffic.find((t) => t.cpu === cpu && t.memory === memory)?.percent ?? 0;
    const colour = cpu === null || memory === null ? "unknown" : cpu === memory ? "compute" : "waiting";
    const element = make("td", "", formatPercent(percent));
    element.style.setProperty("--colour", `var(--${colour}-tint)`);
    element.style.setProperty("--heat", `${percent ? 20 + (80 * percent) / max : 0}%`);
    return element;
  };
  const heading = (/** @type {string} */ kind, /** @type {number | null} */ node) =>
    make("th", "", node === null ? `${kind} unknown` : `${kind} node ${node}`);
  const rows = nodes
    .filter((cpu) => cpu !== null || traffic.some((t) => t.cpu === null))
    .map((cpu) => make("tr", "", heading("CPU", cpu), ...nodes.map((memory) => cell(cpu, memory))));
  const head = make("tr", "", make("th", ""), ...nodes.map((node) => heading("memory", node)));
  return card(
    "Which node uses which memory",
    "run",
    legend([
      ["--compute-tint", "local"],
      ["--waiting-tint", "remote"],
    ]),
    traffic.length > 0 && make("div", "scroll", make("table", "matrix", head, ...rows)),
    hint(`Shares are of ${formatMeasure()}. `, findView("numa --by matrix")?.note),
  );
}

/** Only those that the objects have. */
function placementGlossary() {
  const patterns = new Set(recordsOf("numa").map(({ pattern }) => pattern));
  const terms = Object.entries(PLACEMENT_WORDS).filter(([pattern]) => patterns.has(pattern));
  return make("dl", "listing", ...definitions(terms));
}

function numaPanel() {
  const hasOneNode = findView("numa")?.columns.some(({ title }) => title === "prediction");
  const intro = hint(
    "A machine with several NUMA nodes has memory beside each group of cores, and another node's is slower. ",
    hasOneNode && "This one has a single node, so the table only predicts what a larger machine would see.",
  );
  return make(
    "div",
    "cards",
    intro,
    !hasOneNode && matrixCard(),
    viewCard("numa", "Objects", placementGlossary()),
    !hasOneNode && viewCard("numa --by thread", "Threads"),
  );
}
