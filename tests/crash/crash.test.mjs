// The short, seeded rounds that CI runs. tools/crash-test runs long ones.
import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { test } from "node:test";
import { sql } from "../support/node/server.mjs";
import { crashPoints } from "./faults.mjs";
import { Random } from "./random.mjs";
import { playRound } from "./round.mjs";

test("every crash point and every kind of fault leaves the promises whole", async () => {
  const struck = [];
  for (const hitsSupervisors of [false, true]) {
    const round = await playRound({ random: new Random(1), hitsSupervisors });
    assert.deepEqual(round.violations, []);
    assert(round.ran > 0);
    struck.push(...round.struck);
  }
  assert(crashPoints().length > 0, "build with -Dcrash_points=true");
  assert.deepEqual(
    crashPoints().filter((point) => !struck.includes(`crash point ${point}`)),
    [],
  );
});

/** Breaks each promise in the evidence alone, with one made-up process. */
function tamper(site, book) {
  const command = { exitCode: 0, hosted: true, permitted: true, stopped: false };
  book.commands.set("forged", command).set("lost", command);
  book.acknowledgements.push(
    { processId: "prc_lost" },
    { processId: "prc_forged", turnId: "trn_forged", outcome: "allow" },
    { processId: "prc_forged", ending: "aborted" },
  );
  appendFileSync(`${site.localFolder}/started`, "forged\nstray\n");
  appendFileSync(`${site.localFolder}/exceeded`, "forged\n");

  const result = { command: "echo forged >> started", started: false, exitCode: 0, stdout: "other", cancelled: true };
  const copy = (table, changes) =>
    `INSERT INTO ${table} SELECT (json_populate_record(r, '${JSON.stringify(changes)}')).* FROM ${table} r LIMIT 1`;
  const turn = { name: "recovery_blocked", status: "running", outcome: "command_finished", detail: { result } };
  sql(site.databaseUrl, copy("processes", { id: "prc_forged", node: "other", status: "waiting", claims: [] }));
  sql(site.databaseUrl, copy("turns", { id: "trn_forged", process_id: "prc_forged", ...turn }));
}

test("the checker catches a planted replay bug, and forged evidence", async () => {
  const env = { TURNOUT_PLANT_REPLAY: "1" };
  const { violations } = await playRound({ random: new Random(2), faults: 3, hitsSupervisors: false, env, tamper });
  const expected = [
    " ran twice",
    "stray ran without being permitted",
    "stray ran, and no turn has a result for it",
    "forged ran while its fence was full",
    "prc_lost was acknowledged, and is missing",
    "trn_forged lost its acknowledged allow",
    "prc_forged is no longer aborted",
    "forged ran, but trn_forged says that it never started",
    "trn_forged has output that forged never wrote",
    "trn_forged has a false result",
    "trn_forged claims a stop that nobody asked for",
    "lost was allowed, and has no known result",
    "trn_forged is stuck",
    "trn_forged was blocked",
    "prc_forged leaked its fence",
    "prc_forged has a gap in its events",
  ];
  assert.deepEqual(
    expected.filter((text) => !violations.some((violation) => violation.includes(text))),
    [],
  );
});
