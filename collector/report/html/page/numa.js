// numa.js: which CPU nodes accessed which memory nodes, overall and by object and thread.

/** The matrix view has a column for each memory node, or a row on a large machine.
 * @returns {{cpu: number | null, memory: number | null, percent: number}[]} */
function nodeTraffic() {
  const view = findView("numa --by matrix");
  return recordsOf("numa --by matrix").flatMap((record, row) => {
    const cpu = record.cpu_node;
    const wide = (view?.columns ?? []).flatMap(({ key, title }, column) => {
      const percent = view?.rows[row][column];
      const node = title?.match(/^memory (\d+)$/);
      const isShare = !key && typeof percent === "number";
      return isShare ? [{ cpu, memory: node ? Number(node[1]) : null, percent }] : [];
    });
    return wide.length ? wide : [{ cpu, memory: record.memory_node, percent: record.percent }];
  });
}

function matrixCard() {
  const traffic = nodeTraffic();
  const max = maxOrOne(traffic.map(({ percent }) => percent));
  const nodes = [...new Set(traffic.flatMap(({ cpu, memory }) => [cpu, memory]))];
  nodes.sort((a, b) => (a ?? Infinity) - (b ?? Infinity));
  const cell = (/** @type {number | null} */ cpu, /** @type {number | null} */ memory) => {
    const percent = traffic.find((t) => t.cpu === cpu && t.memory === memory)?.percent ?? 0;
    const colour = cpu === null || memory === null ? "unknown" : cpu === memory ? "compute" : "memory";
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
    "CPU node by memory node",
    "run",
    legend([
      ["--compute-tint", "local"],
      ["--memory-tint", "remote"],
    ]),
    traffic.length > 0 && make("div", "scroll", make("table", "matrix", head, ...rows)),
    hint(`Shares are of ${formatMeasure()}. `, findView("numa --by matrix")?.note),
  );
}

function numaPanel() {
  const tables = [namedViewCard("numa", "Objects"), namedViewCard("numa --by thread", "Threads")];
  return make("div", "cards", matrixCard(), ...tables);
}
