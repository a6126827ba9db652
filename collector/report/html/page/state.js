// state.js: what is shown. It lives in the URL's fragment, so that reloading, links and Back work.

let state = new URLSearchParams();

/** The selected time, and the bin from which Shift extends it. */
const range = { ...WHOLE_RUN, anchor: /** @type {number | null} */ (null) };

/** What the history has yet to get. @type {"pushState" | "replaceState" | null} */
let unsaved = null;
/** Browsers limit how often the URL may change, so that waits while a key repeats. */
let isKeyHeld = false;

/** What had the focus when each fragment was left. @type {Map<string, Element | null>} */
const departures = new Map();

/** @typedef {Record<string, string | null>} Changes null removes a key */

function isWholeRun() {
  return range.from === 0 && range.to === recording.bins;
}

/** Loads are timed too seldom for a short range, so its samples are judged by timings around it. */
function isWaitingBlurred() {
  return !isWholeRun() && recording.kind === "time" && recording.waiting !== null;
}

/** The weight that counts as 100%. */
function totalWeight() {
  const selected = () => sum(sumOver(report.objects.activity, range)) / WEIGHT_SCALE;
  return Math.max(1, isWholeRun() ? recording.totalWeight : selected());
}

/** In seconds, as --time takes it. @param {number} from @param {number} to @returns {Changes} */
function timeChange(from, to) {
  const isAll = from === 0 && to === recording.bins;
  return { time: isAll ? null : `${binStart(from) / 1e9}-${binStart(to) / 1e9}` };
}

/** The bins that a typed range touches; the whole run if there are none. @returns {Span} */
function readTime() {
  const ends = state.get("time")?.match(/^([\d.]*)-([\d.]*)$/);
  const bin = (/** @type {string} */ seconds) =>
    (Math.round(Number(seconds) * 1e9) - recording.firstBinNs) / recording.binNs;
  const from = ends?.[1] ? Math.max(0, Math.floor(bin(ends[1]))) : 0;
  const to = ends?.[2] ? Math.min(recording.bins, Math.ceil(bin(ends[2]))) : recording.bins;
  return from < to ? { from, to } : WHOLE_RUN;
}

function showState() {
  const wasWhole = isWholeRun();
  Object.assign(range, readTime());
  if (isWholeRun() && !wasWhole) {
    range.anchor = null;
  }
  repaint();
}

function saveState() {
  if (!isKeyHeld) {
    if (unsaved && String(state) !== location.hash.slice(1)) {
      history[unsaved](null, "", `#${state}`);
    }
    unsaved = null;
  }
}

/** @param {Changes} changes */
function changeState(changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (value) {
      state.set(key, value);
    } else {
      state.delete(key);
    }
  }
}

/** Shows a change without putting it into the URL yet. @param {Changes} changes */
function preview(changes) {
  changeState(changes);
  showState();
}

/** A change that Back undoes. @param {Changes} changes */
function navigate(changes) {
  departures.set(location.hash, document.activeElement);
  changeState(changes);
  unsaved = "pushState";
  saveState(); // before drawing, so that the browser notes how far the old page was scrolled
  showState();
}

/** A change that is too small for a step of its own, such as a typed letter.
 * @param {Changes} changes */
function adjust(changes) {
  preview(changes);
  unsaved ??= "replaceState";
  saveState();
}

function followUrl() {
  const load = () => {
    state = new URLSearchParams(location.hash.slice(1));
    showState();
    /** @type {HTMLElement | undefined} */ (departures.get(location.hash))?.focus({ preventScroll: true });
  };
  const release = () => {
    isKeyHeld = false;
    saveState();
  };
  addEventListener("popstate", load);
  addEventListener("keydown", (event) => (isKeyHeld = event.repeat), true);
  addEventListener("keyup", release);
  addEventListener("blur", release);
  load();
}
