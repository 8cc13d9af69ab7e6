// The console's model of a terminal, without a browser.
import assert from "node:assert/strict";
import { test } from "node:test";
import { LINES_MAX, runsOf, Screen } from "../../../extensions/web/console/lib/screen.js";

function screenOf(...pieces) {
  const screen = new Screen();
  for (const piece of pieces) screen.write(piece);
  return screen;
}

const textOf = (screen) => screen.lines.map(({ characters }) => characters.join("")).join("\n");

const CASES = {
  "plain lines": ["a\nb\r\nc", "a\nb\nc"],
  "a progress bar": ["[#  ] 10%\r[## ] 60%\r[###] 100%\n", "[###] 100%\n"],
  "a shorter line overwrites only its length": ["hello\rJ", "Jello"],
  "erasing a line": ["long text\r\x1b[Kok\nabc\x1b[2K\rx\nabcd\b\b\x1b[1K", "ok\nx\n   d"],
  "several bars": ["a 0\nb 0\n\x1b[2Aa 9\n\x1b[3G9\n", "a 9\nb 9\n"],
  "erasing below": ["a\nb\nc\n\x1b[2F\x1b[Jz", "a\nz"],
  "backspace and tab": ["ab\bc\td", "ac      d"],
  "clearing the screen hides nothing": ["kept\n\x1b[2J\x1b[Hnext", "kept\nnext"],
  "titles, links and the clipboard": ["\x1b]0;t\x07a\x1b]8;;http://x\x1b\\b\x1b]52;c;eA==\x07c", "abc"],
  "private modes and character sets": ["\x1b[?25la\x1b(Bb\x1b7c", "abc"],
  "an unfinished sequence ends with its line": ["\x1b]0;never ended\nshown\x1b[12\nalso", "\nshown\nalso"],
  "control characters": ["a\x00\x07\x7f\x9bb", "ab"],
  "the cursor stays on the screen": ["\x1b[99A\x1b[99Da\x1b[99999999999999999999Bb", "ab"],
  "characters beyond the basic plane": ["😀😀\rx", "x😀"],
};

for (const [name, [input, expected]] of Object.entries(CASES)) {
  test(name, () => {
    assert.equal(textOf(screenOf(input)), expected);
    assert.equal(textOf(screenOf(...input)), expected, "one character at a time");
  });
}

test("colours", () => {
  const screen = screenOf("\x1b[1;31ma\x1b[22;104mb\x1b[0mc\x1b[38;5;196md\x1b[38:2::1:2:3me\x1b[38;5;244;4mf\x1b[mg");
  assert.deepEqual(runsOf(screen.lines[0]), [
    { text: "a", style: { bold: true, color: 1 } },
    { text: "b", style: { bold: false, dim: false, color: 1, background: 12 } },
    { text: "c", style: null },
    { text: "d", style: { color: "rgb(255 0 0)" } },
    { text: "e", style: { color: "rgb(1 2 3)" } },
    { text: "f", style: { color: "rgb(128 128 128)", underline: true } },
    { text: "g", style: null },
  ]);
});

test("lines and columns are bounded, and the end is kept", () => {
  const tall = screenOf(`${"x\n".repeat(3 * LINES_MAX)}end`);
  assert.equal(tall.lines.length, LINES_MAX);
  assert(tall.overflowed && textOf(tall).endsWith("x\nend"));

  const wide = screenOf("y".repeat(10_000), "\x1b[999999999Cz");
  assert.equal(textOf(wide).replaceAll("\n", ""), `${"y".repeat(10_000)}z`);
  assert(wide.lines.every(({ characters }) => characters.length <= 1024));
});
