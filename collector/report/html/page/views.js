// views.js: any view of `memprof report` as a table.

/** Bar columns are hidden, since each share draws its own bar. @param {Column} column */
function titleOf({ key, title, type }) {
  return type === "bar" ? null : key === "mean_latency" ? "mean cycles" : title;
}

/** @param {View} view @param {boolean} everyColumn also those that only JSON and CSV have */
function viewTable(view, everyColumn) {
  const columns = view.columns.map(({ key, title, type }) => ({
    type: type === "count" && key?.endsWith("_ns") ? "duration" : type,
    title: everyColumn ? (key?.replaceAll("_", " ") ?? null) : titleOf({ key, title, type }),
  }));
  return new Table(columns).show(view.rows.map((cells, id) => ({ id, cells })));
}

/** @param {View} view @param {string} title @param {...Child} charts shown above the table */
function viewCard(view, title, ...charts) {
  const container = make("div", "");
  const everyColumn = make("input", "");
  everyColumn.type = "checkbox";
  const toggle = make("label", "hint", everyColumn, "every column");
  const draw = () => {
    const table = viewTable(view, everyColumn.checked);
    table.status.after(toggle);
    setChildren(container, view.rows.length > 0 && table.element);
  };
  everyColumn.addEventListener("change", () => {
    draw();
    everyColumn.focus();
  });
  draw();
  const more = `${formatPlural(view.omitted, "more row")}: memprof report --view ${view.name} --top 0`;
  const subject = view.summary.split("; ")[0];
  const summary = hint(`${subject[0].toUpperCase()}${subject.slice(1)}.`);
  const note = view.note && make("p", "", view.note);
  return card(title, "run", summary, ...charts, container, view.omitted > 0 && hint(more), note);
}

/** Nothing if there is no such view. @param {string} name @param {string} title
 * @param {...Child} charts */
function namedViewCard(name, title, ...charts) {
  const view = findView(name);
  return view && viewCard(view, title, ...charts);
}

/** A column chart of a view's shares, in the order of its rows. @param {string} name */
function shareChart(name) {
  const records = recordsOf(name);
  const max = maxOrOne(records.map((record) => record.percent));
  const columns = records.map((record) => {
    const bar = make("span", "column");
    bar.style.height = `${(140 * record.percent) / max}px`;
    return make("li", "", formatPercent(record.percent), bar, make("span", "hint", record.name));
  });
  return records.length > 0 && make("ol", "chart", ...columns);
}

function latencyPanel() {
  const measure = `Columns are shares of ${formatMeasure()}`;
  return make(
    "div",
    "cards",
    namedViewCard("latency", "Latency", shareChart("latency"), hint(`${measure}, by cycles.`)),
    namedViewCard("levels", "Levels", shareChart("levels"), hint(`${measure}, nearest first.`)),
  );
}

/** Shows the view's numeric time columns, since its text ones would not sort correctly. */
function schedulerPanel() {
  const view = findView("sched");
  /** @param {Column} column */
  const retitle = (column) => {
    const isFormatted = !column.key && column.title?.endsWith(" ms");
    const title = column.key?.match(/^(cpu|wait)_ns$/)?.[1] ?? (isFormatted ? null : column.title);
    return { ...column, title };
  };
  return view
    ? viewCard({ ...view, columns: view.columns.map(retitle) }, "Scheduler stacks")
    : card("Scheduler stacks", "run", hint("There are none."));
}

function tablesPanel() {
  const container = make("div", "");
  const choose = (/** @type {View} */ view) => {
    choices.forEach((choice, i) => (choice.ariaCurrent = String(report.views[i] === view)));
    setChildren(container, viewCard(view, view.name));
    repaint(container);
  };
  const choices = report.views.map((view) =>
    button(view.rows.length ? "" : "empty", view.name, () => choose(view)),
  );
  choose(findView("functions") ?? report.views[0]);
  return make("div", "cards", make("div", "choices", ...choices), container);
}
