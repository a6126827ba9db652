// main.js: the tabs and the theme.

/** @param {...string} names of views */
function hasRows(...names) {
  return names.some((name) => findView(name)?.rows.length);
}

/** @type {{name: string, build: () => HTMLElement, empty?: boolean, panel?: HTMLElement}[]} */
const TABS = [
  { name: "Overview", build: () => make("div", "cards", findingsCard(), objectsPanel()) },
  { name: "Flame graph", build: flamePanel, empty: report.flame.weights.cells.length === 0 },
  { name: "Sharing", build: sharingPanel, empty: !hasRows("sharing") },
  { name: "NUMA", build: numaPanel, empty: !hasRows("numa") },
  { name: "Latency", build: latencyPanel, empty: !hasRows("latency", "levels") },
  { name: "Scheduler", build: schedulerPanel, empty: !hasRows("sched") },
  { name: "Tables", build: tablesPanel },
  { name: "Recording", build: recordingPanel },
];

const tabButtons = TABS.map((tab, i) => button(tab.empty ? "empty" : "", tab.name, () => showTab(i)));

/** @param {number} index */
function showTab(index) {
  tabButtons.forEach((tab, i) => tab.setAttribute("aria-current", String(i === index)));
  setChildren(byId("content"), (TABS[index].panel ??= TABS[index].build()));
  repaint();
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  byId("theme").textContent = dark ? "Light theme" : "Dark theme";
  repaint();
}

/** @param {KeyboardEvent} event */
function handleShortcut(event) {
  if (event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey || event.altKey) {
    return;
  }
  if (event.key === "/") {
    event.preventDefault();
    byId("content").querySelector("input")?.focus();
  } else if (/^\d$/.test(event.key)) {
    const tab = tabButtons[Number(event.key) - 1];
    tab?.focus();
    tab?.click();
  }
}

function start() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  setTheme(prefersDark.matches);
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  byId("theme").addEventListener("click", () =>
    setTheme(!document.documentElement.classList.contains("dark")),
  );
  addEventListener("resize", () => repaint());
  addEventListener("keydown", handleShortcut);
  showHeader();
  showTimeline();
  setChildren(byId("tabs"), ...tabButtons);
  showTab(0);
}

start();
