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

/** @param {string} classes @param {Child} label @param {() => void} handler */
function button(classes, label, handler) {
  const element = make("button", classes, label);
  element.type = "button";
  element.addEventListener("click", handler);
  return element;
}

/** @param {string} label @param {() => void} handler */
function searchBox(label, handler) {
  const input = make("input", "");
  input.type = "search";
  input.placeholder = label;
  input.setAttribute("aria-label", label);
  input.addEventListener("input", handler);
  return input;
}

/** @param {...Child} children */
function hint(...children) {
  return make("p", "hint", ...children);
}

/** @type {WeakMap<Element, () => void>} */
const painters = new WeakMap();

/**
 * Calls paint when the element is shown, and whenever the range, the theme or the width changes.
 * @template {Element} Target
 * @param {Target} element
 * @param {() => void} paint
 */
function autoRedraw(element, paint) {
  element.classList.add("live");
  painters.set(element, paint);
  return element;
}

/** @param {Element} root */
function repaint(root = document.body) {
  root.querySelectorAll(".live").forEach((element) => painters.get(element)?.());
}

/** While a range is selected, shows whether a panel follows it. @param {boolean} follows */
function scopeBadge(follows) {
  const badge = make("span", follows ? "badge ranged" : "badge");
  return autoRedraw(badge, () => {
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

/** @param {number} percent */
function meter(percent) {
  const bar = make("span", "");
  bar.style.width = `${Math.min(percent, 100)}%`;
  return make("span", "meter", bar);
}

/** @param {[term: string, value: Child][]} pairs those without a value are left out */
function definitions(pairs) {
  return pairs
    .filter(([, value]) => value)
    .map(([term, value]) => make("div", "", make("dt", "", term), make("dd", "", value)));
}
