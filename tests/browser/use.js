// use.js: uses a report as a person would, and fails on any complaint or request from the page.
//   node use.js chromium|firefox PROGRAM SCENARIO CAPTURE
// html_test.c makes the capture, and page.html from it. The status is 77 if Chromium cannot start
// its sandbox here.
"use strict";

const assert = require("node:assert/strict");
const { resolve } = require("node:path");
const { pathToFileURL } = require("node:url");
const puppeteer = require("puppeteer-core");
const { Visitor } = require("./visitor.js");

const CANNOT_RUN = 77;
const TIME_LIMIT_MS = 120000; // only to end a hang
const CHROMIUM_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-component-update",
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
];

/** @type {Record<string, (visitor: Visitor) => Promise<void>>} */
const SCENARIOS = { ...require("./story.js"), ...require("./controls.js"), ...require("./tables.js") };

/** @param {import("puppeteer-core").Browser} browser @param {string} scenario @param {string} capture */
async function visit(browser, scenario, capture) {
  const page = await browser.newPage();
  const address = pathToFileURL(resolve("page.html")).href;
  /** @type {string[]} */
  const complaints = [];
  page.on("pageerror", (error) => complaints.push(String(error)));
  page.on("console", (message) => complaints.push(message.text()));
  page.on("dialog", (dialog) => (complaints.push(dialog.message()), dialog.dismiss()));
  // Firefox loads its own font for list markers from a data URL.
  const isLocal = (/** @type {string} */ url) => url.startsWith(address) || url.startsWith("data:font/");
  page.on("request", (request) => isLocal(request.url()) || complaints.push(request.url()));
  page.setDefaultTimeout(TIME_LIMIT_MS);
  await page.setViewport({ width: 1360, height: 900 });
  await page.goto(address);
  const visitor = new Visitor(page, capture);
  try {
    await SCENARIOS[scenario](visitor);
    assert.doesNotMatch(await visitor.visitEverything(), /NaN|undefined|Infinity|\bnull\b|\[object /);
  } finally {
    assert.deepEqual(complaints, []);
  }
}

/** @param {string[]} words */
async function main([kind, executablePath, scenario, capture]) {
  const options =
    kind === "firefox" ? { browser: /** @type {const} */ ("firefox") } : { args: CHROMIUM_FLAGS };
  const browser = await puppeteer
    .launch({ ...options, executablePath, userDataDir: resolve("profile"), timeout: TIME_LIMIT_MS })
    .catch((error) => {
      console.error(error);
      process.exit(kind === "chromium" && /sandbox|namespace/i.test(error.message) ? CANNOT_RUN : 1);
    });
  try {
    await visit(browser, scenario, capture);
  } finally {
    await browser.close();
  }
}

main(process.argv.slice(2));
