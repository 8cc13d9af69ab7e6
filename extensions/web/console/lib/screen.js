// What a terminal would show of a command's output: colours, and the cursor movements that progress bars use.
// Every other escape sequence is dropped. It knows nothing of the DOM, and its size is bounded.

/**
 * @typedef {object} Style A colour is 0 to 15 for the theme's palette, or a CSS colour.
 * @property {number | string} [color]
 * @property {number | string} [background]
 * @property {boolean} [bold]
 * @property {boolean} [dim]
 * @property {boolean} [italic]
 * @property {boolean} [underline]
 * @property {boolean} [inverse]
 *
 * @typedef {{characters: string[], styles: Style[], changed: boolean}} Line
 */

export const LINES_MAX = 5000;
const COLUMNS_MAX = 1024; // A longer line wraps.
const ROWS = 100; // How far up the cursor can go.
const SEQUENCE_MAX = 4096;

/** @type {Style} */
const PLAIN = {};

/** @type {Record<number, Style>} */
const ATTRIBUTES = {
  1: { bold: true },
  2: { dim: true },
  3: { italic: true },
  4: { underline: true },
  7: { inverse: true },
  22: { bold: false, dim: false },
  23: { italic: false },
  24: { underline: false },
  27: { inverse: false },
  39: { color: undefined },
  49: { background: undefined },
};

/**
 * Takes the arguments of codes 38 and 48 off the front of `codes`.
 * @param {number[]} codes
 */
function extendedColor(codes) {
  if (codes.shift() === 2) return `rgb(${codes.splice(0, 3).join(" ")})`;
  const index = Math.min(codes.shift() ?? 0, 255);
  if (index < 16) return index;
  const level = (/** @type {number} */ place) => [0, 95, 135, 175, 215, 255][Math.floor((index - 16) / place) % 6];
  return `rgb(${[36, 6, 1].map((place) => (index >= 232 ? 8 + (index - 232) * 10 : level(place))).join(" ")})`;
}

/**
 * @param {Style} style
 * @param {number[]} codes
 */
function restyle(style, codes) {
  let next = style;
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    const part = [3, 9].includes(Math.floor(code / 10)) ? "color" : "background";
    if (code === 0) next = PLAIN;
    else if (ATTRIBUTES[code]) next = { ...next, ...ATTRIBUTES[code] };
    else if (code === 38 || code === 48) next = { ...next, [part]: extendedColor(codes) };
    else if (code === 58) extendedColor(codes);
    else if (code >= 30 && code < 48) next = { ...next, [part]: code % 10 };
    else if (code >= 90 && code < 108 && code % 10 < 8) next = { ...next, [part]: 8 + (code % 10) };
  }
  return next;
}

/** @returns {Line} */
const emptyLine = () => ({ characters: [], styles: [], changed: true });

export class Screen {
  lines = [emptyLine()];
  /** Whether lines have scrolled off the top for good. */
  overflowed = false;
  #row = 0;
  #column = 0;
  #style = PLAIN;
  /** @type {"text" | "escape" | "control" | "string"} */
  #state = "text";
  #sequence = "";

  /** @param {string} text It may end in the middle of an escape sequence. */
  write(text) {
    for (const character of text) {
      if (character === "\x1b") this.#enter("escape");
      else if (this.#state === "text" || character === "\n") this.#text(character);
      else this.#continueSequence(character);
    }
    this.#trim(LINES_MAX);
  }

  /** @param {"text" | "escape" | "control" | "string"} state */
  #enter(state) {
    this.#state = state;
    this.#sequence = "";
  }

  /** @param {string} character */
  #continueSequence(character) {
    if (this.#state === "escape") {
      if (character === "[") this.#enter("control");
      else if ("]PX^_".includes(character)) this.#enter("string");
      else if (character >= "0") this.#enter("text");
    } else if (this.#state === "control" && character >= "@") {
      if (/^[\d;:]*$/.test(this.#sequence)) this.#control(character);
      this.#enter("text");
    } else if (character === "\x07" || this.#sequence.length > SEQUENCE_MAX) {
      this.#enter("text");
    } else {
      this.#sequence += character;
    }
  }

  /** @param {string} character */
  #text(character) {
    // A line feed ends any sequence, so that an unfinished one cannot swallow the rest of the output.
    this.#state = "text";
    if (character === "\n") this.#newLine();
    else if (character === "\r") this.#column = 0;
    else if (character === "\b") this.#moveTo(this.#row, this.#column - 1);
    else if (character === "\t") this.#moveTo(this.#row, this.#column + 8 - (this.#column % 8));
    else if (character >= " " && (character < "\x7f" || character > "\x9f")) this.#print(character);
  }

  /** @param {string} character */
  #print(character) {
    if (this.#column >= COLUMNS_MAX) this.#newLine();
    const line = this.lines[this.#row];
    while (line.characters.length < this.#column) {
      line.characters.push(" ");
      line.styles.push(PLAIN);
    }
    line.characters[this.#column] = character;
    line.styles[this.#column++] = this.#style;
    line.changed = true;
  }

  #newLine() {
    this.#column = 0;
    if (++this.#row === this.lines.length) this.lines.push(emptyLine());
    if (this.lines.length > 2 * LINES_MAX) this.#trim(LINES_MAX);
  }

  /** @param {number} count */
  #trim(count) {
    const excess = this.lines.length - count;
    if (excess <= 0) return;
    this.lines.splice(0, excess);
    this.#row -= excess;
    this.overflowed = true;
  }

  /**
   * @param {number} row
   * @param {number} column
   */
  #moveTo(row, column) {
    this.#row = Math.min(Math.max(row, this.lines.length - ROWS, 0), this.lines.length - 1);
    this.#column = Math.min(Math.max(column, 0), COLUMNS_MAX);
  }

  /** @param {number} mode 0 from the cursor on, 1 up to the cursor, 2 all of it */
  #eraseLine(mode) {
    const line = this.lines[this.#row];
    if (mode === 1) {
      line.characters.fill(" ", 0, this.#column + 1);
      line.styles.fill(PLAIN, 0, this.#column + 1);
    } else {
      line.characters.splice(mode ? 0 : this.#column);
      line.styles.splice(line.characters.length);
    }
    line.changed = true;
  }

  /** @param {string} command */
  #control(command) {
    const codes = this.#sequence.split(/[;:]+/).map(Number);
    const count = codes[0] || 1;
    if (command === "m") this.#style = restyle(this.#style, codes);
    else if (command === "A") this.#moveTo(this.#row - count, this.#column);
    else if (command === "B") this.#moveTo(this.#row + count, this.#column);
    else if (command === "C") this.#moveTo(this.#row, this.#column + count);
    else if (command === "D") this.#moveTo(this.#row, this.#column - count);
    else if (command === "E") this.#moveTo(this.#row + count, 0);
    else if (command === "F") this.#moveTo(this.#row - count, 0);
    else if (command === "G") this.#moveTo(this.#row, count - 1);
    else if (command === "K") this.#eraseLine(codes[0]);
    else if (command === "J" && codes[0] === 0) {
      // Clearing the whole screen is ignored: this is a record.
      this.#eraseLine(0);
      this.lines.length = this.#row + 1;
    }
  }
}

/**
 * A line as stretches of one style.
 * @param {Line} line
 */
export function runsOf({ characters, styles }) {
  /** @type {{text: string, style: Style | null}[]} */
  const runs = [];
  for (let start = 0, end = 1; start < characters.length; end++) {
    if (end < characters.length && styles[end] === styles[start]) continue;
    runs.push({ text: characters.slice(start, end).join(""), style: styles[start] === PLAIN ? null : styles[start] });
    start = end;
  }
  return runs;
}
