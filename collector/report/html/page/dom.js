// dom.js: helpers that build elements. The program's text reaches the page only as text nodes.

/** @typedef {Node | string | null | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...Child} children
 */
function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) {
    element.className = classes;
  }
  setChildren(element, ...children);
  return element;
}

/** @param {Element} element @param {...Child} children */
function setChildren(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/** @param {string} id of an element of report.html */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {WeakMap<Element, {watch: () => unknown[], paint: () => void, painted?: string}>} */
const painters = new WeakMap();

/**
 * Calls paint when the element is first shown, and whenever what it watches has changed.
 * @template {Element} Target
 * @param {Target} element
 * @param {() => unknown[]} watch
 * @param {() => void} paint
 */
function live(element, watch, paint) {
  element.classList.add("live");
  painters.set(element, { watch, paint });
  return element;
}

/** A box whose contents depend on these keys of the state.
 * @param {string} classes @param {string[]} keys @param {() => Child[]} contents */
function liveBox(classes, keys, contents) {
  const box = make("div", classes);
  return live(box, watchKeys(keys), () => setChildren(box, ...contents()));
}

/** @param {string[]} keys */
function watchKeys(keys) {
  return () => keys.map((key) => state.get(key));
}

/** @param {Element} root */
function paintWithin(root) {
  for (const element of root.querySelectorAll(".live")) {
    const painter = element.isConnected && painters.get(element);
    const watched = painter && JSON.stringify(painter.watch());
    if (painter && watched && watched !== painter.painted) {
      painter.painted = watched;
      painter.paint();
      paintWithin(element);
    }
  }
}

/** Names a control, so that it keeps the focus when it is built anew.
 * @template {HTMLElement} Control @param {string} name @param {Control} control */
function named(name, control) {
  control.dataset.name = name;
  return control;
}

/** @param {string} name @returns {HTMLElement | null} */
function findNamed(name) {
  return document.querySelector(`[data-name="${CSS.escape(name)}"]`);
}

/** If the focused control is gone for good, the focus goes to the nearest place that is left. */
function repaint() {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const around = [];
  for (let parent = focused?.parentElement; parent; parent = parent.parentElement) {
    around.push(parent);
  }
  paintWithin(document.body);
  if (focused && document.activeElement !== focused) {
    const heir = focused.isConnected ? focused : findNamed(focused.dataset.name ?? "");
    const place = heir ?? around.find((parent) => parent.isConnected);
    if (place && place.tabIndex < 0) {
      place.tabIndex = -1;
    }
    place?.focus({ preventScroll: true });
  }
}

/** @param {string} classes @param {Child} label @param {() => void} handler */
function button(classes, label, handler) {
  const element = make("button", classes, label);
  element.type = "button";
  element.addEventListener("click", handler);
  return element;
}

/** Within the page it keeps the rest of the state; in a new tab it opens only its subject.
 * @param {Child} label @param {Changes} changes @param {() => void} reveal */
function link(label, changes, reveal) {
  const element = make("a", "link", label);
  const pairs = Object.entries(changes).flatMap(([key, value]) => (value ? [[key, value]] : []));
  element.href = `#${new URLSearchParams(pairs)}`;
  element.addEventListener("click", (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      navigate(changes);
      reveal();
    }
  });
  return element;
}

/** @param {string} label @param {string} key of the state */
function searchBox(label, key) {
  const input = make("input", "");
  input.type = "search";
  input.placeholder = input.ariaLabel = label;
  input.addEventListener("input", () => adjust({ [key]: input.value }));
  return live(input, watchKeys([key]), () => {
    if (input.value !== (state.get(key) ?? "")) {
      input.value = state.get(key) ?? "";
    }
  });
}

/** @param {string} key of the state @returns {string} what to look for in lower-case text */
function searchText(key) {
  return (state.get(key) ?? "").trim().toLowerCase();
}

/** @param {...Child} children */
function hint(...children) {
  return make("p", "hint", ...children);
}

/** Stands in the place of something that cannot be shown. @param {...Child} children */
function excuse(...children) {
  return make("p", "excuse", ...children);
}

/** @param {...Child} children */
function mono(...children) {
  return make("code", "", ...children);
}

/** @param {string} command */
function copyable(command) {
  const text = mono(command);
  const copy = button("", "Copy", () => {
    getSelection()?.selectAllChildren(text);
    // Unlike navigator.clipboard, this also works in a page that is served without TLS.
    copy.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  });
  copy.addEventListener("blur", () => (copy.textContent = "Copy"));
  return make("span", "copyable", text, copy);
}

/** While a range is selected, shows whether a panel follows it. @param {boolean} follows */
function scopeBadge(follows) {
  const badge = make("span", follows ? "badge ranged" : "badge");
  return live(badge, watchKeys(["time"]), () => {
    badge.hidden = isWholeRun();
    badge.textContent = follows ? formatBins(range.from, range.to) : "whole run";
  });
}

/** @param {string} title @param {"range" | "run"} scope @param {...Child} children */
function card(title, scope, ...children) {
  const heading = make("h2", "", title, scopeBadge(scope === "range"));
  return make("section", "card", heading, ...children);
}

/** @param {[colour: string, label: string][]} entries colours are CSS variables */
function legend(entries) {
  const items = entries.map(([colour, label]) => {
    const swatch = make("span", "swatch");
    swatch.style.background = `var(${colour})`;
    return make("li", "", swatch, label);
  });
  return make("ul", "legend", ...items);
}

/** The legend of a colour gradient from 1 to max. @param {string} colour @param {string} max */
function rampLegend(colour, max) {
  const ramp = make("span", "swatch ramp");
  ramp.style.setProperty("--colour", `var(${colour})`);
  return make("ul", "legend", make("li", "", "1", ramp, max));
}

/** @param {...[colour: string, percent: number]} parts */
function meter(...parts) {
  const bars = parts.map(([colour, percent]) => {
    const bar = make("span", "");
    Object.assign(bar.style, { width: `${Math.min(percent, 100)}%`, background: `var(${colour})` });
    return bar;
  });
  return make("span", "meter", ...bars);
}

/** @param {[term: string, value: Child][]} pairs those without a value are left out */
function definitions(pairs) {
  return pairs
    .filter(([, value]) => value)
    .map(([term, value]) => make("div", "", make("dt", "", term), make("dd", "", value)));
}
