// Waiting on conditions, and clean-up that happens however a test ends.
import { spawnSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";

/** Polls until `condition` gives something truthy, and returns that. */
export async function waitUntil(condition, what = String(condition), timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  for (let delay = 5; ; delay = Math.min(delay * 2, 100)) {
    const value = await condition();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await pause(delay);
  }
}

const cleanUps = [];

/** Runs a synchronous step when this program exits, the last one registered first. */
export function atExit(step) {
  cleanUps.unshift(step);
}

process.on("exit", () => {
  for (const step of cleanUps) {
    try {
      step();
    } catch (error) {
      console.error(`clean-up failed: ${error.message}`);
    }
  }
});
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(1));

let root;

/** A new empty folder, removed at exit unless TURNOUT_TEST_KEEP is set. */
export function scratch(name = "scratch") {
  if (!root) {
    root = mkdtempSync(join(tmpdir(), "turnout-test-"));
    chmodSync(root, 0o755); // PostgreSQL may run as another user.
    atExit(() => {
      if (process.env.TURNOUT_TEST_KEEP) console.error(`kept ${root}`);
      else rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    });
  }
  const folder = mkdtempSync(join(root, `${name}-`));
  chmodSync(folder, 0o755);
  return folder;
}

/** A loopback port that was free just now, outside the range that the kernel hands out. */
export async function freePort() {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 22_000);
    const free = await new Promise((resolve) => {
      const probe = createServer().once("error", () => resolve(false));
      probe.listen(port, "127.0.0.1", () => probe.close(() => resolve(true)));
    });
    if (free) return port;
  }
}

/** The path of a program on PATH or in /usr/sbin, or null. */
export function findProgram(name) {
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  return spawnSync("/bin/sh", ["-c", 'command -v "$1"', "sh", name], { env, encoding: "utf8" }).stdout.trim() || null;
}

/** For node:test's `skip` option: false if `found`, else the reason. Throws instead when CI is set. */
export function skipWithout(name, found) {
  if (found) return false;
  if (process.env.CI) throw new Error(`${name} is not installed, and CI does not skip tests`);
  return `${name} is not installed`;
}
