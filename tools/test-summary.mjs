// Prints the last line of tools/test from meson's testlog.json, and exits with 1 if anything failed.
import { readFileSync } from "node:fs";

/** @typedef {{name: string, result: string, stdout?: string, stderr?: string}} Program */

/**
 * @param {string} text
 * @param {RegExp} pattern whose first group is a number
 */
function total(text, pattern) {
  return [...text.matchAll(pattern)].reduce((sum, match) => sum + Number(match[1]), 0);
}

/**
 * Check and node:test report single tests. Any other program counts as one.
 * @param {Program} program
 */
function count({ result, stdout = "" }) {
  const brokenChecks = total(stdout, /, Failures: (\d+)/g) + total(stdout, /, Errors: (\d+)/g);
  // Check has no skipping, and counts a test that returned early as passed.
  const skippedChecks = stdout.match(/^SKIPPED /gm)?.length ?? 0;
  const passed =
    total(stdout, /^\d+%: Checks: (\d+)/gm) - brokenChecks - skippedChecks + total(stdout, /^[#ℹ] pass (\d+)$/gm);
  const failed = brokenChecks + total(stdout, /^[#ℹ] (?:fail|cancelled) (\d+)$/gm);

  if (result === "SKIP") return { passed: 0, failed: 0 };
  return result === "OK" ? { passed: passed || 1, failed } : { passed, failed: failed || 1 };
}

const lines = readFileSync(process.argv[2], "utf8").trim().split("\n");
const sum = { passed: 0, failed: 0 };

for (const program of lines.map((line) => JSON.parse(line))) {
  const { passed, failed } = count(program);
  const output = `${program.stdout ?? ""}\n${program.stderr ?? ""}`;

  for (const skip of new Set(output.match(/^SKIP.*|^.*# SKIP .*/gim))) console.log(`${program.name}: ${skip.trim()}`);
  if (failed > 0) console.log(`FAILED: ${program.name}`);
  sum.passed += passed;
  sum.failed += failed;
}
console.log(`${sum.passed} passed, ${sum.failed} failed`);
process.exitCode = sum.failed > 0 ? 1 : 0;
