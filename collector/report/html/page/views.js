// views.js: any view of `memprof report` as a table.

/** A terminal's bars are left out, since every share has one here. @param {Column} column */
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

/** @param {View} view @param {string} title @param {...Child} pictures shown above the table */
function viewCard(view, title, ...pictures) {
  const holder = make("div", "");
  const everyColumn = make("input", "");
  everyColumn.type = "checkbox";
  const toggle = make("label", "hint", everyColumn, "every column");
  const draw = () => {
    const table = viewTable(view, everyColumn.checked);
    table.status.after(toggle);
    fill(holder, view.rows.length > 0 && table.element);
  };
  everyColumn.addEventListener("change", () => {
    draw();
    everyColumn.focus();
  });
  draw();
  const more = `${spellMany(view.omitted, "more row")}: memprof report --view ${view.name} --top 0`;
  const subject = view.summary.split("; ")[0];
  const summary = hint(`${subject[0].toUpperCase()}${subject.slice(1)}.`);
  const note = view.note && make("p", "", view.note);
  return card(title, "run", summary, ...pictures, holder, view.omitted > 0 && hint(more), note);
}

/** Nothing if there is no such view. @param {string} name @param {string} title
 * @param {...Child} pictures */
function namedViewCard(name, title, ...pictures) {
  const view = findView(name);
  return view && viewCard(view, title, ...pictures);
}

/** A column chart of a view's shares, in the order of its rows. @param {string} name */
function shareChart(name) {
  const records = recordsOf(name);
  const most = peak(records.map((record) => record.percent));
  const columns = records.map((record) => {
    const bar = make("span", "column");
    bar.style.height = `${(140 * record.percent) / most}px`;
    return make("li", "", spellPercent(record.percent), bar, make("span", "hint", record.name));
  });
  return records.length > 0 && make("ol", "chart", ...columns);
}

function latencyPanel() {
  const measure = `Columns are shares of ${spellMeasure()}`;
  return make(
    "div",
    "cards",
    namedViewCard("latency", "Latency", shareChart("latency"), hint(`${measure}, by cycles.`)),
    namedViewCard("levels", "Levels", shareChart("levels"), hint(`${measure}, nearest first.`)),
  );
}

/** The view gives people its times as text, which would not sort as numbers do. */
function schedulerPanel() {
  const view = findView("sched");
  /** @param {Column} column */
  const retitle = (column) => {
    const isSpelled = !column.key && column.title?.endsWith(" ms");
    const title = column.key?.match(/^(cpu|wait)_ns$/)?.[1] ?? (isSpelled ? null : column.title);
    return { ...column, title };
  };
  return view
    ? viewCard({ ...view, columns: view.columns.map(retitle) }, "Scheduler stacks")
    : card("Scheduler stacks", "run", hint("There are none."));
}

function tablesPanel() {
  const holder = make("div", "");
  const choose = (/** @type {View} */ view) => {
    choices.forEach((choice, i) => (choice.ariaCurrent = String(report.views[i] === view)));
    fill(holder, viewCard(view, view.name));
    repaint(holder);
  };
  const choices = report.views.map((view) =>
    button(view.rows.length ? "" : "empty", view.name, () => choose(view)),
  );
  choose(findView("functions") ?? report.views[0]);
  return make("div", "cards", make("div", "choices", ...choices), holder);
}
