// Folders for a sandboxed workspace with worktrees.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { findProgram, scratch, skipWithout } from "../../support/node/wait.mjs";

export const skip = skipWithout("git and bwrap", findProgram("git") && findProgram("bwrap"));

/** A sandbox cannot confine root, so its folders belong to someone else. */
export function forSandbox(folder) {
  if (process.getuid() === 0) execFileSync("chown", ["-R", "65534:65534", folder]);
  return folder;
}

/** One commit, in which a.txt holds "one". */
export function newRepository() {
  const cwd = scratch("app");
  writeFileSync(`${cwd}/a.txt`, "one\n");
  const commit = "git -c user.name=t -c user.email=t@example.com commit -qm start";
  execFileSync("sh", ["-c", `git init -q && git add . && ${commit}`], { cwd, stdio: "ignore" });
  return forSandbox(cwd);
}
