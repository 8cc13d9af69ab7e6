// Commands that leave their own evidence: each appends its id to ledgers, which are files in its directory.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { scratch } from "../support/node/wait.mjs";

/** A command that is meant to time out sleeps for `seconds`, far beyond its timeout. */
export const OVERRUN = { seconds: 60, timeoutSeconds: 0.15 };
/** What a command prints before it sleeps. Its id follows afterwards. */
export const EARLY_OUTPUT = "out-";

/** A lock file for each place in a fence. A command holds one until it ends, however it ends. */
export function makeSlots(count) {
  const folder = scratch("slots");
  const files = Array.from({ length: count }, (_, slot) => `${folder}/${slot}`);
  for (const file of files) writeFileSync(file, "");
  return { folder, files };
}

/** All try the slots in one order, so a command finds none free only if the fence let too many in. */
function takeSlot(id, slots, fd, ledgerName) {
  const attempts = slots.files.map((file) => `{ exec ${fd}< ${file}; flock -n ${fd}; }`);
  return [...attempts, `echo ${id} >> ${ledgerName}`].join(" || ");
}

export function commandText({ id, seconds, exitCode, poolSlots, workspaceSlots }) {
  return [
    `echo ${id} >> started`,
    takeSlot(id, poolSlots, 8, "exceeded-pool"),
    ...(workspaceSlots ? [takeSlot(id, workspaceSlots, 9, "exceeded-workspace")] : []),
    `printf ${EARLY_OUTPUT}`,
    `echo ${id} >> printed`,
    `sleep ${seconds}`,
    `echo ${id}`,
    `echo ${id} >> finished`,
    `exit ${exitCode}`,
  ].join("; ");
}

/** The file's text, or null if there is no such file. */
export function contentOf(path) {
  return existsSync(path) ? readFileSync(path, "utf8") : null;
}

/** The ids in that ledger, from all of the site's folders. */
export function ledger(site, name) {
  return site.folders.flatMap((folder) => contentOf(`${folder}/${name}`)?.split("\n") ?? []).filter(Boolean);
}
