// The checker must be able to fail. These give it real leftovers and a real full fence, with no fault injected.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { sql, waitUntil } from "../support/node/server.mjs";
import { checkLeftovers } from "./checker.mjs";
import { commandText, contentOf, ledger } from "./evidence.mjs";
import { Site } from "./site.mjs";

const site = new Site();
before(() => site.open());
after(() => site.close());

const leftNow = () => checkLeftovers(site, { patienceMs: 0 });

async function startHeldCommand() {
  const input = { workspace: "plain", initialCommand: "echo > waiting; until [ -e go ]; do sleep 0.02; done" };
  const launch = { definition: "hosted_workspace_process", input };
  const { process } = await site.server.post("/processes", launch, site.tokens.oncall);
  const allow = `/processes/${process.id}/actions/allow`;
  const { turn } = await site.server.post(allow, { turnId: process.turnId }, site.tokens.lead);
  await waitUntil(() => contentOf(`${site.workspaces.plain.path}/waiting`), "the command to start");
  return turn;
}

test("a command that has not ended shows as every kind of leftover, and as none once it has", async () => {
  const turn = await startHeldCommand();
  const left = await leftNow();
  writeFileSync(`${site.workspaces.plain.path}/go`, "");

  assert.deepEqual(
    new Set(left.map((violation) => violation.replace(/ \d+ /, " PID "))),
    new Set([
      `the spool ${turn.id} is left`,
      "the supervisor PID is left",
      "the process PID is left",
      `${turn.processId} is still in the fence of plain`,
      `${turn.processId} leaked its fence`,
      `${turn.id} is stuck`,
    ]),
  );
  assert.deepEqual(await checkLeftovers(site), []);
});

test("the draft of an edit is a leftover", async () => {
  const draft = `${site.workspaces.plain.path}/.turnout-trn_1`;
  writeFileSync(draft, "");
  const left = await leftNow();
  rmSync(draft);
  assert.deepEqual(left, ["the draft .turnout-trn_1 is left"]);
});

test("a missing first, middle or last event is a gap", async () => {
  const expected = [];
  for (const seq of ["1", "2", "last_seq"]) {
    const launch = { definition: "local_shell_process", input: { initialCommand: "true" } };
    const { process } = await site.server.post("/processes?wait=60", launch);
    sql(
      site.databaseUrl,
      `DELETE FROM events USING processes p WHERE p.id = '${process.id}' AND process_id = p.id AND seq = ${seq}`,
    );
    expected.push(`${process.id} has a gap in its events`);
  }
  assert.deepEqual((await checkLeftovers(site)).sort(), expected.sort());
});

test("a command tells when it finds every place of a fence taken, and only then", () => {
  const { poolSlots } = site;
  const workspaceSlots = site.workspaceSlots.plain;
  const runWhileHolding = (id, files) => {
    const command = commandText({ id, seconds: 0, exitCode: 0, poolSlots, workspaceSlots });
    const [program, ...args] = [...files.flatMap((file) => ["flock", file]), "bash", "-c", command];
    execFileSync(program, args, { cwd: site.localFolder });
  };

  runWhileHolding("fits", [...poolSlots.files.slice(0, -1), ...workspaceSlots.files.slice(0, -1)]);
  runWhileHolding("beyond-pool", poolSlots.files);
  runWhileHolding("beyond-workspace", workspaceSlots.files);
  assert.deepEqual(ledger(site, "exceeded-pool"), ["beyond-pool"]);
  assert.deepEqual(ledger(site, "exceeded-workspace"), ["beyond-workspace"]);
});
