// visitor.js: a person at a report's page, and what `memprof report` says of the same capture.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");

const OBJECT_ROWS = ".choosable tbody tr";

class Visitor {
  /** @param {import("puppeteer-core").Page} page @param {string} capture */
  constructor(page, capture) {
    this.page = page;
    this.capture = capture;
  }

  /** @param {string} view @returns {{meta: Record<string, any>, rows: Record<string, any>[]}} */
  json(view) {
    const command = ["report", this.capture, "--format", "json", "--view", view];
    return JSON.parse(execFileSync("memprof", command, { encoding: "utf8", maxBuffer: Infinity }));
  }

  /** @param {string} selector */
  texts(selector) {
    return this.page.$$eval(selector, (all) => all.map((e) => /** @type {HTMLElement} */ (e).innerText));
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.texts(selector)).join("\n");
  }

  /** @param {string} selector @param {...RegExp} patterns */
  async sees(selector, ...patterns) {
    const text = await this.text(selector);
    patterns.forEach((pattern) => assert.match(text, pattern));
  }

  async objectNames() {
    return (await this.texts(`${OBJECT_ROWS} .symbol`)).map((text) => text.split("\n")[0]);
  }

  /** The first match that has the text, or else the first that contains it. @param {string} selector */
  async find(selector, text = "") {
    const search = (/** @type {string} */ query, /** @type {string} */ part) => {
      const all = [...document.querySelectorAll(query)];
      return (
        all.find((e) => part && e.textContent === part) ?? all.find((e) => e.textContent?.includes(part))
      );
    };
    const found = (await this.page.evaluateHandle(search, selector, text)).asElement();
    assert.ok(found, `no ${selector} has "${text}"`);
    return /** @type {import("puppeteer-core").ElementHandle} */ (found);
  }

  /** @param {string} selector */
  async click(selector, text = "") {
    await (await this.find(selector, text)).click();
  }

  /** @param {string} name */
  openTab(name) {
    return this.click("#tabs button", name);
  }

  /** Where it is in the window, without scrolling. @param {string} selector */
  async box(selector, text = "") {
    return /** @type {import("puppeteer-core").BoundingBox} */ (
      await (await this.find(selector, text)).boundingBox()
    );
  }

  /** @param {import("puppeteer-core").KeyInput} key
   * @param {import("puppeteer-core").KeyInput} [modifier] */
  async press(key, modifier) {
    await this.holding(modifier, () => this.page.keyboard.press(key));
  }

  /** @param {import("puppeteer-core").KeyInput | undefined} modifier @param {() => Promise<void>} action */
  async holding(modifier, action) {
    await (modifier && this.page.keyboard.down(modifier));
    await action();
    await (modifier && this.page.keyboard.up(modifier));
  }

  /** Replaces the text of the tab's search box. @param {string} text */
  async search(text) {
    await this.click("main input[type=search]");
    await this.press("a", "Control");
    await this.press("Backspace");
    await this.page.keyboard.type(text);
  }

  /** Presses on the timeline, and lets go. @param {number} from @param {number} to parts of its width
   * @param {number} slip further pixels */
  async drag(from, to, slip = 0) {
    await (await this.find(".timeline canvas")).scrollIntoView();
    const { x, y, width } = await this.box(".timeline canvas");
    const { mouse } = this.page;
    await mouse.move(Math.round(x + from * width), Math.round(y + 20));
    await mouse.down();
    await mouse.move(Math.round(x + to * width + slip), Math.round(y + 20));
    await mouse.up();
  }

  /** @param {string} key of the state in the URL */
  async inUrl(key) {
    return new URLSearchParams(await this.page.evaluate(() => location.hash.slice(1))).get(key);
  }

  /** As by a link that was sent to it. @param {string} fragment */
  async follow(fragment) {
    const address = await this.page.evaluate(() => location.href.split("#")[0]);
    await this.page.goto("about:blank");
    await this.page.goto(`${address}#${fragment}`);
  }

  /** @param {number} steps */
  async travel(steps) {
    await this.page.evaluate(
      (delta) =>
        new Promise((resolve) => (addEventListener("popstate", () => resolve(0)), history.go(delta))),
      steps,
    );
  }

  /** The tag and the start of the text of what has the focus. */
  focused() {
    return this.page.evaluate(() => {
      const element = /** @type {HTMLElement} */ (document.activeElement);
      return `${element.localName} ${element.innerText.slice(0, 60)}`.trim();
    });
  }

  /** How many pixels are opaque and far from grey. @param {string} selector of a canvas */
  colouredPixels(selector) {
    return this.page.$eval(selector, (element) => {
      const canvas = /** @type {HTMLCanvasElement} */ (element);
      const pixels = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
      return pixels.filter((red, i) => i % 4 === 0 && Math.abs(pixels[i + 2] - red) > 40).length;
    });
  }

  /** Opens every finding, tab and table. @returns {Promise<string>} all the text that was seen */
  async visitEverything() {
    await this.follow("finding=1,2,3,4");
    let seen = "";
    for (const tab of await this.texts("#tabs button")) {
      await this.openTab(tab);
      assert.notEqual(await this.text("main .card"), "", `${tab} is blank`);
      seen += await this.text("body");
      const overflow = await this.page.evaluate(() => document.body.scrollWidth - innerWidth);
      assert.ok(overflow <= 0, `${tab} is wider than the window`);
      for (const view of await this.texts(".choices button")) {
        await this.click(".choices button", view);
        seen += await this.text("main");
      }
    }
    return seen;
  }
}

/** @param {string} text that begins with a number @param {number} expected @param {number} tolerance */
function assertNear(text, expected, tolerance) {
  const number = parseFloat(text.replace(/[<~≤≥,]/g, ""));
  assert.ok(Math.abs(number - expected) <= tolerance, `"${text}" is not ${expected}`);
}

module.exports = { Visitor, OBJECT_ROWS, assertNear };
