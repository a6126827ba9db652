// dom.js: building blocks. The program's text reaches the page only as text nodes.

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
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...Child} children */
function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/** @param {string} id of an element of report.html */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} classes @param {Child} label @param {() => void} act */
function button(classes, label, act) {
  const element = make("button", classes, label);
  element.type = "button";
  element.addEventListener("click", act);
  return element;
}

/** @param {string} label @param {() => void} act */
function searchBox(label, act) {
  const input = make("input", "");
  input.type = "search";
  input.placeholder = label;
  input.setAttribute("aria-label", label);
  input.addEventListener("input", act);
  return input;
}

/** @param {...Child} children */
function hint(...children) {
  return make("p", "hint", ...children);
}

/** @type {WeakMap<Element, () => void>} */
const painters = new WeakMap();

/**
 * Has an element drawn when it is shown, and whenever the range, the theme or the width changes.
 * @template {Element} Live
 * @param {Live} element
 * @param {() => void} paint
 */
function live(element, paint) {
  element.classList.add("live");
  painters.set(element, paint);
  return element;
}

/** @param {Element} root */
function repaint(root = document.body) {
  root.querySelectorAll(".live").forEach((element) => painters.get(element)?.());
}

/** Says whether a panel follows the time range, once there is one. @param {boolean} follows */
function scopeBadge(follows) {
  const badge = make("span", follows ? "badge ranged" : "badge");
  return live(badge, () => {
    badge.hidden = isWholeRun();
    badge.textContent = follows ? spellBins(range.from, range.to) : "whole run";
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

/** The legend of a shade that runs from few to many. @param {string} colour @param {string} most */
function rampLegend(colour, most) {
  const ramp = make("span", "swatch ramp");
  ramp.style.setProperty("--colour", `var(${colour})`);
  return make("ul", "legend", make("li", "", "1", ramp, most));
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
