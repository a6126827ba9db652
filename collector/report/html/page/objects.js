// objects.js: the ranked objects, one of which is chosen.

const OBJECT_COLUMNS = ["waiting_percent", "percent", "name", "fault_percent", "bytes", "blocks"];

const objectsView = /** @type {View} */ (findView("objects"));
const objectNames = indexes(objectsView.rows).map((row) => String(objectCell("name", row).value));
/** In the objects view, by name. */
const objectRows = new Map(objectNames.map((name, row) => [name, row]));

/** @param {string} key of the objects view @param {number} row @returns {Cell} */
function objectCell(key, row) {
  const column = objectsView.columns.find((c) => c.key === key);
  return column ? readCell(column, row) : { value: null };
}

/** Its row of the objects view, which is empty if it is not listed.
 * @param {string} name @returns {Record<string, any>} */
function findObject(name) {
  const row = objectRows.get(name);
  return row === undefined ? {} : readRecord(objectsView, row);
}

/** Every repaint asks for the chosen object, so the list is worked out once for each range. */
const listedObjects = (() => {
  /** @type {{time: string | null, data: TableData} | undefined} */
  let last;
  return () => {
    const time = state.get("time");
    if (!last || last.time !== time) {
      last = { time, data: isWholeRun() ? wholeRunObjects() : rangeObjects() };
    }
    return last.data;
  };
})();

/** Until the user chooses one, it is the first in the range. */
function chosenObject() {
  const first = () => (isWholeRun() ? undefined : objectNames[listedObjects().rows[0]]);
  return state.get("object") ?? first() ?? objectNames.find((name) => name !== NOT_SAMPLED);
}

/** Details that tell similar objects apart. @param {Record<string, any>} object */
function formatOrigin({ name, variable, type, kind, via, mapped_file, module, stacks, arena }) {
  const library = stacks === 0 && module?.includes(".so") && module.split("/").pop();
  const parts = [
    [variable, type].filter(Boolean).join(": "),
    name !== NOT_SAMPLED && kind,
    arena && !via?.includes("arena") && "arena",
    via && `via ${via}`,
    mapped_file && `maps ${mapped_file}`,
    library && !name.includes(library) && `in ${library}`,
  ];
  return parts.filter(Boolean).join(", ");
}

/** @returns {TableData} */
function wholeRunObjects() {
  const data = viewData(objectsView, false);
  const columns = OBJECT_COLUMNS.flatMap((id) => data.columns.filter((column) => column.id === id));
  const nameCell = (/** @type {number} */ row) => ({
    value: objectNames[row],
    aside: formatOrigin(readRecord(objectsView, row)),
  });
  return { ...data, columns: columns.map((c) => (c.id === "name" ? { ...c, cell: nameCell } : c)) };
}

/** Shares and waiting follow the range; sizes do not, and page faults are left out.
 * @returns {TableData} */
function rangeObjects() {
  const { names, samples, weights, waiting } = report.objects;
  const scale = 100 / totalWeight();
  const counts = sumOver(samples, range);
  /** @type {Record<string, number[]>} */
  const percents = {
    percent: sumOver(weights ?? samples, range).map((weight) => weight * scale),
    waiting_percent: sumOver(waiting, range).map((weight) => (weight * scale) / WEIGHT_SCALE),
  };
  const sampled = indexes(counts.length).filter((rank) => counts[rank] > 0);
  const unlisted = sampled.filter((rank) => !objectRows.has(names[rank]));
  const ranks = new Map(sampled.map((rank) => [objectRows.get(names[rank]) ?? -1, rank]));
  ranks.delete(-1);

  const follow = (/** @type {Column} */ column) => {
    const values = percents[column.id];
    const isBlurred = column.id === "waiting_percent" && isWaitingBlurred();
    const cell = (/** @type {number} */ row) => {
      const { value, mark } = column.cell(row);
      return { value: value === null ? null : values[ranks.get(row) ?? 0], mark: isBlurred ? "e" : mark };
    };
    const dropped = values && { sum: sum(unlisted.map((rank) => values[rank])), unknown: 0 };
    return { ...column, cell: values ? cell : column.cell, dropped };
  };
  const columns = wholeRunObjects()
    .columns.filter(({ id }) => id !== "fault_percent" && (id !== "waiting_percent" || recording.waiting))
    .map(follow);
  const rankBy = (/** @type {string} */ id, /** @type {number} */ row) => percents[id][ranks.get(row) ?? 0];
  const rows = [...ranks.keys()].sort(
    (a, b) =>
      rankBy("waiting_percent", b) - rankBy("waiting_percent", a) ||
      rankBy("percent", b) - rankBy("percent", a),
  );
  const remedy = `A report made with --time ${state.get("time")} has them.`;
  const dropped = unlisted.length > 0 ? { count: null, inOrder: Infinity, sorted: Infinity, remedy } : null;
  const whyEmpty = dropped
    ? `Only small objects were sampled in this range. ${remedy}`
    : whyEmptyRange("on an object");
  return { columns, rows, dropped, whyEmpty };
}

function explainObjectShares() {
  const part = recording.filters ? " in the range that passes the filters" : " in the range";
  return [
    "An object is what one place in the code allocates, or a global, a stack or a mapped file. ",
    `Shares are of ${formatMeasure()}${isWholeRun() ? "" : part}.`,
    !isWholeRun() && " Sizes are those of the whole run.",
    explainBlur(),
  ];
}

/** Brings the details into view, unless they are beside the list. */
function revealDetails() {
  const [list, details] = [...document.querySelectorAll(".split > *")].map((e) => e.getBoundingClientRect());
  if (details && (details.left === list.left || details.top < 0 || details.top > innerHeight / 2)) {
    document.querySelector(".detail")?.scrollIntoView();
    return details.left === list.left;
  }
  return false;
}

/** A name that opens its object, if that is listed. @param {string} name */
function objectLink(name) {
  const reveal = () => {
    revealDetails();
    findNamed("details")?.focus({ preventScroll: true });
  };
  return objectRows.has(name) ? link(mono(name), { tab: null, object: name }, reveal) : mono(name);
}

/** The same, after the variable that holds it. @param {string} name */
function objectLabel(name) {
  const { variable } = findObject(name);
  return make(
    "span",
    "",
    ...(variable && !name.includes(variable) ? [mono(variable), " from "] : []),
    objectLink(name),
  );
}

function objectsPanel() {
  if (objectNames.length === 0) {
    return card("Objects", "run", excuse(objectsView.note));
  }
  /** A run of arrow keys is one step for Back. @type {string | null} */
  let afterStep = null;
  /** @type {Choice} */
  const choice = {
    nameOf: (row) => objectNames[row],
    chosen: chosenObject,
    choose: (object, isStep) => {
      (isStep && String(state) === afterStep ? adjust : navigate)({ object });
      afterStep = isStep ? String(state) : null;
      if (!isStep && revealDetails()) {
        findNamed("details")?.focus({ preventScroll: true });
      }
    },
  };
  const table = new Table("list", listedObjects, { keys: ["time"], tools: [], choice });
  const details = make("div", "detail");
  live(
    details,
    () => [chosenObject()],
    () => setChildren(details, ...objectCards(chosenObject() ?? NOT_SAMPLED)),
  );
  return make(
    "div",
    "split",
    card("Objects", "range", table.element, liveBox("hint", ["time"], explainObjectShares)),
    details,
  );
}
