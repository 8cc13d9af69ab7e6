// The smallest bridge that misses nothing and runs nothing twice. Its "chat" is a terminal: each line of
// stdin is a message, "ID COMMAND", and results go to stdout. See ../bridges.md.
//
//   TURNOUT_URL=… TURNOUT_TOKEN=… node bridge.mjs ACTOR STATE_FILE
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";

const [actor, stateFile] = process.argv.slice(2);
/** @type {{cursor: string, told: Record<string, number>}} */
const state = existsSync(stateFile) ? JSON.parse(readFileSync(stateFile, "utf8")) : { cursor: "now", told: {} };

/**
 * Repeats a call until the server has really answered it. The key makes that safe.
 * @param {string} path
 * @param {{key: string, body: object}} [post]
 * @returns {Promise<any>}
 */
async function call(path, post) {
  const headers = {
    Authorization: `Bearer ${process.env.TURNOUT_TOKEN}`,
    "Turnout-Actor": actor,
    ...(post && { "Content-Type": "application/json", "Idempotency-Key": post.key }),
  };
  const request = { headers, ...(post && { method: "POST", body: JSON.stringify(post.body) }) };
  for (; ; await pause(1000)) {
    const response = await fetch(`${process.env.TURNOUT_URL}/api/v1${path}`, request).catch(() => null);
    const body = response && response.status < 500 && (await response.json().catch(() => null));
    if (body) return body;
  }
}

/** @param {string} id A process, whose turns are told from where we left off. */
async function tell(id) {
  for (let more = true; more; ) {
    const page = await call(`/processes/${id}/turns?cursor=${state.told[id] ?? 0}`);
    for (const { ordinal, endedAt, actor: author, result } of page.items ?? []) {
      if (!endedAt) return;
      if (result?.command) console.log(`${author}: ${result.command}\nexit ${result.exitCode}\n${result.stdout}`);
      state.told[id] = ordinal;
    }
    more = Boolean(page.nextCursor);
  }
}

/** @param {number} wait Seconds. */
async function follow(wait) {
  const changes = await call(`/changes?wait=${wait}&cursor=${state.cursor}`);
  if (!changes.items) throw new Error(changes.detail);
  for (const { processId, deleted } of changes.items) {
    if (deleted) delete state.told[processId];
    else await tell(processId);
  }
  // Stored only after the telling, so a crash repeats a message and never loses one.
  state.cursor = changes.nextCursor;
  writeFileSync(`${stateFile}.new`, JSON.stringify(state));
  renameSync(`${stateFile}.new`, stateFile);
}

async function listen() {
  for await (const line of createInterface({ input: process.stdin })) {
    const [id, ...words] = line.split(" ");
    const input = { initialCommand: words.join(" "), closeAfter: true };
    const reply = await call("/processes", { key: `chat:${id}`, body: { definition: "local_shell_process", input } });
    if (reply.code) console.log(`refused: ${reply.detail}`);
  }
}

await follow(0);
listen();
for (;;) await follow(60);
