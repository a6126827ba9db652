// table.js: a table that sorts and filters.

const TEXT_TYPES = ["text", "symbol", "symbols"];
const SHORT_TEXT = 24; // characters that are kept on one line

/** @param {Column} column @param {Value} value */
function formatValue(column, value) {
  if (typeof value !== "number") {
    return Array.isArray(value) ? value.join(" ← ") : (value ?? "");
  }
  /** @type {Record<string, (number: number) => string>} */
  const formatters = {
    id: String,
    bytes: formatBytes,
    duration: formatDuration,
    percent: formatPercent,
    flag: (flag) => (flag ? "yes" : "no"),
    instant: (ns) => `${((ns - recording.startNs) / 1e9).toFixed(6)} s`,
  };
  return (formatters[column.type] ?? formatCount)(value);
}

/** @param {Column} column @param {Cell} cell */
function tableCell(column, cell) {
  const { value, aside, atMost } = cellParts(cell);
  const text = (atMost ? "≤ " : "") + formatValue(column, value);
  const type = TEXT_TYPES.includes(column.type) ? column.type : "number";
  return make(
    "td",
    type === "text" && text.length <= SHORT_TEXT ? "short" : type,
    text,
    column.title === "share" && typeof value === "number" && meter(value),
    aside && make("span", "aside", aside),
  );
}

/** @param {Column} column @param {Value} a @param {Value} b */
function compareValues(column, a, b) {
  if (TEXT_TYPES.includes(column.type)) {
    return String(a ?? "").localeCompare(String(b ?? ""), "en", { numeric: true });
  }
  return Number(a ?? -1) - Number(b ?? -1);
}

/** @typedef {{id: number, cells: Cell[]}} Row */

class Table {
  /** @type {Row[]} */
  rows = [];
  sortColumn = -1;
  descending = true;
  chosenId = -1;
  head = make("tr", "");
  body = make("tbody", "");
  status = make("span", "hint");
  filter = searchBox("Filter rows", () => this.draw());

  /**
   * @param {Column[]} columns those without a title are not shown
   * @param {{choose?: (id: number) => void, filters?: boolean}} options
   */
  constructor(columns, { choose, filters = true } = {}) {
    this.columns = columns;
    this.choose = choose;
    this.headings = columns.map((column, index) => this.heading(column, index));
    this.body.addEventListener("keydown", (event) => this.step(event));
    this.element = make(
      "div",
      choose ? "table choosable" : "table",
      filters && make("div", "tools", this.filter, this.status),
      make("div", "scroll", make("table", "", make("thead", "", this.head), this.body)),
    );
  }

  /** @param {Column} column @param {number} index */
  heading(column, index) {
    const isText = TEXT_TYPES.includes(column.type);
    const sort = () => {
      this.descending = this.sortColumn === index ? !this.descending : !isText;
      this.sortColumn = index;
      this.headings.forEach((heading) => heading.removeAttribute("aria-sort"));
      this.headings[index].setAttribute("aria-sort", this.descending ? "descending" : "ascending");
      this.draw();
    };
    return make("th", isText ? "" : "number", column.title && button("", column.title, sort));
  }

  /** Columns in which nothing is known are left out. @param {Row[]} rows */
  show(rows) {
    this.rows = rows;
    this.shown = [...this.columns.keys()].filter(
      (i) => this.columns[i].title !== null && rows.some((row) => row.cells[i] !== null),
    );
    setChildren(this.head, ...this.shown.map((i) => this.headings[i]));
    this.draw();
    return this;
  }

  /** @param {Row} row @param {string} query */
  matches(row, query) {
    return this.shown?.some((i) => {
      const { value, aside } = cellParts(row.cells[i]);
      return `${formatValue(this.columns[i], value)} ${aside ?? ""}`.toLowerCase().includes(query);
    });
  }

  draw() {
    const query = this.filter.value.trim().toLowerCase();
    const rows = this.rows.filter((row) => !query || this.matches(row, query));
    if (this.sortColumn >= 0) {
      const column = this.columns[this.sortColumn];
      const valueOf = (/** @type {Row} */ row) => cellParts(row.cells[this.sortColumn]).value;
      rows.sort((a, b) => (this.descending ? -1 : 1) * compareValues(column, valueOf(a), valueOf(b)));
    }
    setChildren(this.body, ...rows.map((row) => this.line(row)));
    this.mark(this.chosenId);
    const all = formatPlural(this.rows.length, "row");
    this.status.textContent = query ? `${formatCount(rows.length)} of ${all}` : all;
  }

  /** @param {Row} row */
  line(row) {
    const cells = (this.shown ?? []).map((i) => tableCell(this.columns[i], row.cells[i]));
    const line = make("tr", "", ...cells);
    line.dataset.id = String(row.id);
    line.addEventListener("click", () => this.choose?.(row.id));
    return line;
  }

  /** Marks the chosen row, which is the one that Tab stops at. @param {number} id */
  mark(id) {
    this.chosenId = id;
    if (!this.choose) {
      return;
    }
    const lines = [...this.body.rows];
    const chosen = lines.find((line) => line.dataset.id === String(id));
    for (const line of lines) {
      line.setAttribute("aria-current", String(line === chosen));
      line.tabIndex = line === (chosen ?? lines[0]) ? 0 : -1;
    }
  }

  /** @param {KeyboardEvent} event */
  step(event) {
    const line = /** @type {HTMLElement} */ (event.target);
    const next = {
      ArrowDown: line.nextElementSibling,
      ArrowUp: line.previousElementSibling,
      Enter: line,
    }[event.key];
    if (next instanceof HTMLElement) {
      event.preventDefault();
      next.focus();
      next.click();
    }
  }
}
