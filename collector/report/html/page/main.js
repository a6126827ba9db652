// main.js: the tabs, the theme and the keys that work everywhere.

/** @param {...string} names of views */
function hasRows(...names) {
  return names.some((name) => findView(name)?.rows);
}

/** The state has a tab's id. The first has none.
 * @type {{id: string | null, name: string, build: () => HTMLElement, empty?: boolean,
 *   panel?: HTMLElement}[]} */
const TABS = [
  { id: null, name: "Overview", build: overviewPanel },
  { id: "flame", name: "Flame graph", build: flamePanel, empty: report.flame.weights.cells.length === 0 },
  { id: "source", name: "Source", build: sourcePanel, empty: report.code.sections.length === 0 },
  { id: "sharing", name: "Sharing", build: sharingPanel, empty: !hasRows("sharing") },
  { id: "numa", name: "NUMA", build: numaPanel, empty: !hasRows("numa") },
  { id: "latency", name: "Latency", build: latencyPanel, empty: !hasRows("latency", "levels") },
  { id: "scheduler", name: "Scheduler", build: schedulerPanel, empty: !hasRows("sched") },
  { id: "tables", name: "Tables", build: tablesPanel },
  { id: "recording", name: "Recording", build: recordingPanel },
];

const tabButtons = TABS.map(({ id, name, empty }) =>
  button(empty ? "empty" : "", name, () => navigate({ tab: id })),
);

function showTab() {
  const tab = TABS.find(({ id }) => id === state.get("tab")) ?? TABS[0];
  tabButtons.forEach((element, i) => element.setAttribute("aria-current", String(TABS[i] === tab)));
  setChildren(byId("content"), (tab.panel ??= tab.build()));
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  byId("theme").textContent = dark ? "Light theme" : "Dark theme";
  repaint();
}

/** @param {KeyboardEvent} event */
function handleShortcut(event) {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type === "search";
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) {
    return;
  }
  if (event.key === "/") {
    event.preventDefault();
    byId("content").querySelector("input")?.focus();
  } else if (event.key === "Escape") {
    const isInTimeline = event.target instanceof Element && event.target.closest(".timeline");
    if (state.get("tab") === "flame" && state.has("zoom") && !isInTimeline) {
      navigate({ zoom: null });
    } else {
      clearRange();
    }
  } else if (/^\d$/.test(event.key)) {
    const tab = tabButtons[Number(event.key) - 1];
    tab?.focus();
    tab?.click();
  }
}

/** A link opens at what it is about. */
function scrollToSubject() {
  const finding = document.querySelector(".finding:has([aria-expanded='true'])");
  const timeline = (state.has("object") || state.has("time")) && document.querySelector(".timeline");
  if (state.has("object") || !finding) {
    (timeline || document.querySelector(".linked"))?.scrollIntoView();
  } else {
    finding.scrollIntoView({ block: "nearest" });
  }
  if (state.has("object")) {
    revealDetails();
  }
}

function start() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  setTheme(prefersDark.matches);
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  byId("theme").addEventListener("click", () =>
    setTheme(!document.documentElement.classList.contains("dark")),
  );
  addEventListener("resize", repaint);
  addEventListener("keydown", handleShortcut);
  showHeader();
  setChildren(byId("tabs"), ...tabButtons);
  live(byId("content"), watchKeys(["tab"]), showTab);
  followUrl();
  scrollToSubject();
}

start();
