// views.js: any view of `memprof report` as a table.

/** The keys whose rows add up. */
const SUMS = new RegExp(
  "^((waiting_|fault_)?percent|(\\w+_)?samples|stores|timed_accesses|tlb_misses|hitm|" +
    "calls|allocations|allocated_bytes|live_(bytes|blocks)|" +
    "switches|voluntary|preempted|estimated|(cpu|wait)_ns)$",
);

/** By a column's key, or else its title in text. @type {Record<string, string>} */
const TITLES = {
  mean_latency: "mean cycles",
  cpu_ns: "cpu",
  wait_ns: "wait",
  resolution: "address known",
  allocator: "allocated by",
  toucher: "first touched by",
  user: "used by",
};

/** Findings overlap, and the peaks of different rows need not coincide.
 * @param {View} view @param {string} key @returns {Column["total"]} */
function totalOf({ name }, key) {
  if (key.startsWith("peak_b") || (name === "objects" && (key === "bytes" || key === "blocks"))) {
    return "peak";
  }
  const isSum = SUMS.test(key) || (name === "allocations" && key === "bytes");
  return isSum && name !== "advice" ? "sum" : undefined;
}

/** Bars are left out, since a share draws its own, and so are times that have a key elsewhere.
 * @param {ViewColumn} column */
function titleOf({ key, title, type }) {
  const isRepeated = type === "bar" || (!key && title?.endsWith(" ms"));
  return isRepeated ? null : (TITLES[key ?? title ?? ""] ?? title);
}

/** @param {View} view @param {boolean} everyColumn those that JSON and CSV have
 * @returns {Column[]} */
function viewColumns(view, everyColumn) {
  return view.columns.flatMap((column) => {
    const { key, type, dropped } = column;
    const title = everyColumn ? (key?.replaceAll("_", " ") ?? null) : titleOf(column);
    const id = key ?? (title || "remark");
    if (title === null) {
      return [];
    }
    return {
      id,
      title,
      type: type === "count" && id.endsWith("_ns") ? "duration" : type,
      cell: (/** @type {number} */ row) => readCell(column, row),
      meaning: COLUMN_WORDS[`${view.name} ${id}`] ?? COLUMN_WORDS[id],
      total: totalOf(view, id),
      dropped,
    };
  });
}

/** @param {View} view @param {boolean} everyColumn @returns {TableData} */
function viewData(view, everyColumn) {
  const dropped = {
    count: view.dropped,
    inOrder: view.inOrder,
    sorted: view.sortable ? report.tables.sortedRows : 0,
    remedy: `To list them all, run this report's command with --view ${view.name} --top 0, and without -o.`,
  };
  return {
    columns: viewColumns(view, everyColumn),
    rows: indexes(view.rows),
    dropped: view.dropped > 0 ? dropped : null,
    whyEmpty: view.note,
  };
}

/** @param {View} view */
function viewTable(view) {
  const id = view.name.replace(" --by ", "-");
  const key = `${id}.columns`;
  const box = make("input", "");
  box.type = "checkbox";
  box.addEventListener("change", () => adjust({ [key]: box.checked ? "all" : null }));
  live(box, watchKeys([key]), () => (box.checked = state.has(key)));
  const tools = [make("label", "hint", box, "every column")];
  return new Table(id, () => viewData(view, state.has(key)), { keys: [key], tools }).element;
}

/** @param {string} name of a view @param {string} title @param {...Child} intro */
function viewCard(name, title, ...intro) {
  const view = findView(name);
  if (!view?.rows) {
    return card(title, "run", excuse(view?.note ?? "There is nothing to list."));
  }
  return card(title, "run", ...intro, viewTable(view), view.note && hint(view.note));
}

function schedulerPanel() {
  const intro = hint(
    "A row is a call stack at which threads stopped running, innermost call first: ",
    "either to wait for something, or because the kernel preempted them to run another.",
  );
  return viewCard("sched", "Where threads left the CPU", intro);
}

function tablesPanel() {
  const { views } = report.tables;
  const chosen = () => findView(state.get("view") ?? "") ?? findView("functions") ?? views[0];
  const choices = views.map((view) => {
    const choice = button(view.rows ? "" : "empty", view.name, () => navigate({ view: view.name }));
    return live(choice, watchKeys(["view"]), () => (choice.ariaCurrent = String(view === chosen())));
  });
  const table = liveBox("", ["view"], () => {
    const { name, summary } = chosen();
    const addresses = name === "samples" && hint(`Under “address known”: ${COLUMN_WORDS.resolution}.`);
    return [viewCard(name, capitalise(name), hint(`${capitalise(summary.split("; ")[0])}.`), addresses)];
  });
  return make("div", "cards", make("div", "choices", ...choices), table);
}
