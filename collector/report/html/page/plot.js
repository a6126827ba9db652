// plot.js: a canvas of rows and columns with labelled axes, whose cells are read out under the
// pointer or the arrow keys.

const AXIS_HEIGHT = 20;

/** @param {string} name of a CSS variable */
function styleOf(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/** Fits a canvas to its width on the page, and clears it.
 * @param {HTMLCanvasElement} canvas @param {number} height */
function prepareCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `10.5px ${styleOf("--mono")}`;
  context.textBaseline = "middle";
  return context;
}

/** What a canvas's picture depends on, besides its data. @param {HTMLCanvasElement} canvas */
function looksOf(canvas) {
  return [canvas.clientWidth, devicePixelRatio, document.documentElement.className];
}

/** The opacity for a count. @param {number} count @param {number} max */
function shade(count, max) {
  return max > 1 ? 0.3 + (0.7 * Math.log(count)) / Math.log(max) : 1;
}

/** The smallest round number of steps that is at least min.
 * @param {number} min @param {number[]} factors by which the candidates grow, in turn */
function roundStride(min, factors) {
  let stride = 1;
  for (let i = 0; stride < min; i++) {
    stride *= factors[i % factors.length];
  }
  return stride;
}

/** Labels for the columns of a plot over time. @param {number} from the first column's bin */
function timeTicks(from) {
  return (/** @type {number} */ column, /** @type {number} */ columnWidth) => {
    const stride = roundStride(64 / columnWidth, [2, 2.5, 2]);
    const ns = binStart(from + column);
    return ns % (stride * recording.binNs) === 0 ? `${ns / 1e9} s` : null;
  };
}

/**
 * @typedef {object} Scene
 * @property {number} rows
 * @property {number} columns
 * @property {number} rowHeight
 * @property {number} margin the width of the rows' labels
 * @property {(row: number) => string | null} rowLabel
 * @property {(column: number, columnWidth: number) => string | null} columnLabel
 * @property {(row: number, column: number) => [colour: string, opacity: number, part: number][]} stripes
 *   from the bottom of the cell up, each with its part of the height
 * @property {(row: number, column: number) => string} describe
 */

class Plot {
  canvas = make("canvas", "");
  cursor = make("div", "cursor");
  readout = make("p", "readout");
  row = 0;
  column = 0;

  /** @param {string} label @param {() => Scene} makeScene */
  constructor(label, makeScene) {
    this.scene = makeScene();
    this.canvas.tabIndex = 0;
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", `${label}; the arrow keys read it out`);
    this.readout.setAttribute("aria-live", "polite");
    const follow = (/** @type {PointerEvent} */ event) =>
      this.point(Math.floor(event.offsetY / this.scene.rowHeight), this.columnAt(event));
    this.canvas.addEventListener("pointermove", follow);
    this.canvas.addEventListener("pointerdown", follow);
    this.canvas.addEventListener("focus", () => this.point(this.row, this.column));
    this.canvas.addEventListener("keydown", (event) => this.step(event));
    const watch = () => [range.from, range.to, ...looksOf(this.canvas)];
    this.element = live(make("div", "plot", this.canvas, this.cursor, this.readout), watch, () => {
      this.scene = makeScene();
      this.draw();
    });
  }

  get columnWidth() {
    return Math.max(1, this.canvas.clientWidth - this.scene.margin) / this.scene.columns;
  }

  /** @param {PointerEvent} event */
  columnAt(event) {
    const column = Math.floor((event.offsetX - this.scene.margin) / this.columnWidth);
    return Math.max(0, Math.min(column, this.scene.columns - 1));
  }

  draw() {
    const { rows, rowHeight, margin } = this.scene;
    const context = prepareCanvas(this.canvas, rows * rowHeight + AXIS_HEIGHT);
    context.fillStyle = styleOf("--inset");
    context.fillRect(margin, 0, this.canvas.clientWidth, rows * rowHeight);
    this.drawLabels(context);
    this.drawCells(context);
    this.point(this.row, this.column);
  }

  /** @param {CanvasRenderingContext2D} context */
  drawLabels(context) {
    const { rows, columns, rowHeight, margin, rowLabel, columnLabel } = this.scene;
    const width = this.columnWidth;
    context.fillStyle = styleOf("--muted");
    for (let column = 0; column < columns; column++) {
      const label = columnLabel(column, width);
      const x = margin + column * width;
      if (label && x + context.measureText(label).width + 4 < margin + columns * width) {
        context.fillRect(Math.round(x), rows * rowHeight, 1, 6);
        context.fillText(label, x + 4, rows * rowHeight + 11);
      }
    }
    context.textAlign = "right";
    for (let row = 0; row < rows; row++) {
      context.fillText(rowLabel(row) ?? "", margin - 8, Math.max(6, (row + 0.5) * rowHeight), margin - 8);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  drawCells(context) {
    const { rows, columns, rowHeight, margin, stripes } = this.scene;
    const width = this.columnWidth;
    const height = rowHeight - (rowHeight > 8 ? 1 : 0);
    /** @type {Record<string, string>} */
    const colours = {};
    for (let cell = 0; cell < rows * columns; cell++) {
      const [row, column] = [Math.floor(cell / columns), cell % columns];
      const left = Math.round(margin + column * width);
      const right = Math.round(margin + (column + 1) * width) - (width > 6 ? 1 : 0);
      let bottom = (row + 1) * rowHeight;
      for (const [colour, opacity, part] of stripes(row, column)) {
        context.fillStyle = colours[colour] ??= styleOf(colour);
        context.globalAlpha = opacity;
        bottom -= part * height;
        context.fillRect(left, bottom, right - left, part * height);
      }
    }
  }

  /** @param {number} row @param {number} column */
  point(row, column) {
    const { rows, columns, rowHeight, margin, describe } = this.scene;
    this.row = Math.max(0, Math.min(row, rows - 1));
    this.column = Math.max(0, Math.min(column, columns - 1));
    this.readout.textContent = describe(this.row, this.column);
    Object.assign(this.cursor.style, {
      left: `${margin + this.column * this.columnWidth}px`,
      top: `${this.row * rowHeight}px`,
      width: `${this.columnWidth}px`,
      height: `${rowHeight}px`,
    });
  }

  /** @param {KeyboardEvent} event */
  step(event) {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (move) {
      event.preventDefault();
      this.point(this.row + move[0], this.column + move[1]);
    }
  }
}
