// table.js: a table that sorts and filters, and adds up the rows that it does not show.

const SHORT_TEXT = 24; // characters that are kept on one line
const FRAMES_SHOWN = 8;
const SORT_DIGITS = 20;

/**
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {string} type
 * @property {(row: number) => Cell} cell
 * @property {string} [meaning]
 * @property {"sum" | "peak"} [total] how its rows add up, if they do
 * @property {{sum: number, unknown: number}} [dropped] of the rows that are not in the page
 *
 * @typedef {object} Dropped the rows that are not in the page
 * @property {number | null} count
 * @property {number} inOrder how many of the table's rows come before any of them
 * @property {number} sorted the same, in each other order; 0 if there is no other
 * @property {string} remedy
 *
 * @typedef {object} TableData
 * @property {Column[]} columns
 * @property {number[]} rows in their own order
 * @property {Dropped | null} [dropped]
 * @property {Child} [whyEmpty]
 *
 * @typedef {{nameOf: (row: number) => string, chosen: () => string | undefined,
 *   choose: (name: string, isStep: boolean) => void}} Choice isStep: by an arrow key
 */

/** @param {string} type @param {Cell} cell */
function formatCell(type, { value, mark }) {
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
  const text = (formatters[type] ?? formatCount)(value);
  return text.startsWith("<") && mark === "e" ? text : formatMark(mark) + text;
}

/** @param {Column} column @param {Cell} cell @param {boolean} hasMeter */
function tableCell(column, cell, hasMeter) {
  const frames = Array.isArray(cell.value) ? cell.value : [];
  const outer = frames.length > FRAMES_SHOWN + 1 ? frames.slice(FRAMES_SHOWN) : null;
  const text = formatCell(column.type, outer ? { value: frames.slice(0, FRAMES_SHOWN) } : cell);
  const type = TEXT_TYPES.includes(column.type) ? column.type : "number";
  const colour = column.id === "waiting_percent" ? "--waiting" : "--unknown";
  return make(
    "td",
    type === "text" && text.length <= SHORT_TEXT ? "short" : type,
    text,
    outer && " ",
    outer && make("details", "", make("summary", "", `${outer.length} more`), outer.join(" ← ")),
    hasMeter && typeof cell.value === "number" && meter([colour, cell.value]),
    cell.aside && make("span", "aside", cell.aside),
  );
}

/** string_pool.c chooses the rows of a long table by the same key.
 * @param {Column} column @param {number} row @returns {string | number | bigint | null} */
function sortKey(column, row) {
  const { value } = column.cell(row);
  if (value === null || typeof value === "number") {
    return value;
  }
  const text = [value].flat().join("\0").toLowerCase();
  return column.type === "address"
    ? BigInt(text)
    : text.replace(/\d+/g, (digits) => digits.padStart(SORT_DIGITS, "0"));
}

/** What is not known comes last in both directions.
 * @param {number[]} rows @param {Column} column @param {number} direction */
function sortRows(rows, column, direction) {
  const keyed = rows.map((row) => ({ row, key: sortKey(column, row) }));
  keyed.sort(({ key: a }, { key: b }) =>
    a === null || b === null
      ? Number(a === null) - Number(b === null)
      : direction * (Number(a > b) - Number(a < b)),
  );
  return keyed.map(({ row }) => row);
}

/** @param {Column} column @param {number[]} rows @param {boolean} withDropped @returns {Cell} */
function addUp(column, rows, withDropped) {
  const dropped = withDropped ? column.dropped : { sum: 0, unknown: 0 };
  if (!column.total || !dropped) {
    return { value: null };
  }
  const values = rows.map((row) => column.cell(row).value);
  const value = dropped.sum + sum(values.map(Number));
  const isWhole = dropped.unknown === 0 && !values.includes(null);
  if (column.total === "peak") {
    return { value: isWhole ? value : null, mark: "u" };
  }
  return isWhole ? { value } : { value: value || null, mark: "l" };
}

class Table {
  head = make("tr", "");
  body = make("tbody", "");
  foot = make("tfoot", "");
  scroll = make("div", "scroll", make("table", "", make("thead", "", this.head), this.body, this.foot));
  status = make("span", "hint");
  notes = make("div", "notes");
  limit = report.tables.shownRows;

  /**
   * @param {string} id under which the state has its order and its filter
   * @param {() => TableData} read
   * @param {{keys?: string[], tools?: Child[], choice?: Choice}} options keys are the parts of the
   *   state on which the data depends. Without tools, there is no filter.
   */
  constructor(id, read, { keys = [], tools, choice } = {}) {
    this.id = id;
    this.read = read;
    this.choice = choice;
    this.sortKey = `${id}.sort`;
    this.filterKey = `${id}.filter`;
    this.status.ariaLive = "polite";
    const watchState = watchKeys([...keys, this.sortKey, this.filterKey]);
    const element = make(
      "div",
      choice ? "table choosable" : "table",
      tools && make("div", "tools", searchBox("Filter rows", this.filterKey), ...tools, this.status),
      this.scroll,
      this.notes,
    );
    this.element = live(
      element,
      () => [...watchState(), this.limit],
      () => this.draw(),
    );
    if (choice) {
      this.body.addEventListener("keydown", (event) => this.step(event, choice));
      live(
        this.body,
        () => [...watchState(), this.limit, choice.chosen()],
        () => this.mark(choice),
      );
    }
  }

  /** @param {Column} column @param {number} direction 0 unless it is sorted by
   * @param {boolean} canSort */
  heading(column, direction, canSort) {
    const isText = TEXT_TYPES.includes(column.type);
    const descends = direction ? direction > 0 : !isText;
    const sort = () => {
      adjust({ [this.sortKey]: `${descends ? "-" : ""}${column.id}` });
      this.scroll.scrollTop = 0;
    };
    const label = () => named(`${this.sortKey} ${column.id}`, button("", column.title, sort));
    const heading = make("th", isText ? "" : "number", canSort && column.title ? label() : column.title);
    heading.title = column.meaning ?? "";
    if (direction) {
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    }
    return heading;
  }

  draw() {
    const { columns, rows, dropped, whyEmpty } = this.read();
    const canSort = dropped?.sorted !== 0;
    const order = canSort ? (state.get(this.sortKey) ?? "") : "";
    const sortColumn = columns.find(({ id }) => id === order.replace(/^-/, ""));
    const direction = order.startsWith("-") ? -1 : 1;
    const query = searchText(this.filterKey);
    const hasText = (/** @type {Column} */ { type }, /** @type {Cell} */ cell) =>
      `${formatCell(type, cell)} ${cell.aside ?? ""}`.toLowerCase().includes(query);
    const matches = rows.filter((row) => !query || columns.some((c) => hasText(c, c.cell(row))));
    const ordered = sortColumn ? sortRows(matches, sortColumn, direction) : matches;
    // Beyond these, a row that is not in the page might come next.
    const sure = dropped && !query ? (sortColumn ? dropped.sorted : dropped.inOrder) : Infinity;
    const shown = ordered.slice(0, Math.min(this.limit, sure));

    const headings = columns.map((c) => this.heading(c, c === sortColumn ? direction : 0, canSort));
    const meterColumn = columns.find(({ id }) => id === "waiting_percent" || id === "percent");
    setChildren(this.head, ...headings);
    setChildren(this.body, ...shown.map((row) => this.line(columns, row, meterColumn)));
    const rest = ordered.slice(shown.length);
    setChildren(this.foot, this.restLine(columns, rest, query ? null : dropped, shown.length < sure));
    this.scroll.hidden = shown.length === 0;

    const all = formatPlural(rows.length + (query ? 0 : (dropped?.count ?? 0)), "row");
    this.status.textContent = query ? `${formatCount(matches.length)} of ${all} match` : all;
    const missing = dropped?.count ? formatPlural(dropped.count, "further row") : "Further rows";
    setChildren(
      this.notes,
      shown.length === 0 && excuse(rows.length > 0 ? `No row has “${query}”.` : whyEmpty),
      dropped &&
        query &&
        hint(`${missing} did not fit into this page, and went unsearched. `, dropped.remedy),
      dropped && !canSort && hint("There are too many rows to sort them here. ", dropped.remedy),
      shown.length > 0 && this.glossary(columns),
    );
  }

  /** @param {Column[]} columns */
  glossary(columns) {
    const terms = definitions(columns.map(({ title, meaning }) => [title, meaning]));
    const label = named(`${this.id} glossary`, make("summary", "hint", "What the columns mean"));
    const details = make("details", "", label, make("dl", "listing", ...terms));
    details.open = this.notes.querySelector("details")?.open ?? false;
    return terms.length > 0 && details;
  }

  /** @param {Column[]} columns @param {number} row @param {Column | undefined} meterColumn */
  line(columns, row, meterColumn) {
    const line = make("tr", "", ...columns.map((c) => tableCell(c, c.cell(row), c === meterColumn)));
    const name = this.choice?.nameOf(row);
    if (name !== undefined) {
      named(`${this.id} row ${name}`, line).dataset.row = name;
      line.addEventListener("click", () => this.choice?.choose(name, false));
    }
    return line;
  }

  /** @param {Column[]} columns @param {number[]} rows @param {Dropped | null | undefined} dropped
   * @param {boolean} mayGrow */
  restLine(columns, rows, dropped, mayGrow) {
    if (rows.length === 0 && !dropped) {
      return null;
    }
    const cells = columns.map((c) => tableCell(c, addUp(c, rows, Boolean(dropped)), false));
    const count = dropped?.count === null ? null : rows.length + (dropped?.count ?? 0);
    const more = button("link", "show more", () => {
      this.limit += Math.max(this.limit, report.tables.sortedRows);
      repaint();
    });
    const place = [["symbol", "symbols"], ["text"]]
      .map((types) => columns.findIndex(({ type }) => types.includes(type)))
      .find((index) => index >= 0);
    cells
      .at(place ?? -1)
      ?.append(
        count === null ? "the rest" : `the other ${formatPlural(count, "row")}`,
        " ",
        mayGrow && rows.length > 0 ? named(`${this.id} more`, more) : "",
      );
    return make("tr", "rest", ...cells);
  }

  /** Marks the chosen row, which is the one that Tab stops at. @param {Choice} choice */
  mark(choice) {
    const lines = [...this.body.rows];
    const name = choice.chosen();
    const chosen = lines.find((line) => line.dataset.row === name);
    for (const line of lines) {
      line.setAttribute("aria-current", String(line === chosen));
      line.tabIndex = line === (chosen ?? lines[0]) ? 0 : -1;
    }
  }

  /** @param {KeyboardEvent} event @param {Choice} choice */
  step(event, choice) {
    const line = /** @type {HTMLElement} */ (event.target);
    const next = {
      ArrowDown: line.nextElementSibling,
      ArrowUp: line.previousElementSibling,
      Enter: line,
    }[event.key];
    if (next instanceof HTMLElement) {
      event.preventDefault();
      next.focus();
      choice.choose(next.dataset.row ?? "", next !== line);
    }
  }
}

/** A column of a table that the page works out itself.
 * @param {string} id @param {string} title @param {string} type
 * @param {(row: number) => Value} valueOf @returns {Column} */
function plainColumn(id, title, type, valueOf) {
  return { id, title, type, cell: (row) => ({ value: valueOf(row) }) };
}
