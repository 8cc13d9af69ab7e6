// Three real nodes on one database. `edge` has no port; `hub` and `spare` do.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { atExit, newDatabase, program, Server, scratch, sql, startServer, waitUntil } from "../support/node/server.mjs";

const databaseUrl = newDatabase();
const workspace = scratch("workspace");
const tokens = {};
let hub;
let spare;
let edge;

function config(operators, workspaces = {}) {
  return {
    extension_loading: { sources: ["local-shell", "hosted-workspace"] },
    commands: { shell: ["bash", "-c"] },
    actors: { oncall: {}, lead: {}, auditor: {} },
    extensions: {
      "local-shell": { operators },
      "hosted-workspace": { files_enabled: true, shell_enabled: true, approval_mode: "default", workspaces },
    },
  };
}

const isUp = async (name) => (await hub.get("/nodes")).items.some((node) => node.name === name && node.up);
const local = (node, input) => ({ definition: "local_shell_process", node, input });

async function startEdge() {
  const args = ["serve", "--state-dir", edge.stateDir, "--config", edge.configPath, "--listen", "off"];
  const env = edge.clientEnvironment();
  const child = spawn(program, [...args, "--node", "edge", "--database-url", databaseUrl], { env, stdio: "ignore" });
  atExit(() => child.kill("SIGKILL"));
  edge.child = child;
  await waitUntil(async () => (await hub.request("GET", "/definitions?node=edge")).status === 200, "edge to serve");
}

before(async () => {
  const app = { path: workspace, sandbox: "none", operators: ["oncall"], approvers: ["lead"], viewers: ["auditor"] };
  hub = await startServer({ name: "hub", databaseUrl, config: config([]) });
  spare = await startServer({ name: "spare", databaseUrl, config: config(["oncall"]) });
  edge = new Server({ name: "edge", databaseUrl, config: config(["oncall"], { app }) });
  await startEdge();
  for (const actor of ["oncall", "lead", "auditor"]) tokens[actor] = await hub.tokenFor(actor);
});

after(async () => {
  for (const server of [hub, spare]) if (server.child) await server.stop();
  edge.child.kill("SIGKILL");
});

test("the owner's configuration decides who may launch", async () => {
  const run = await hub.cli(["run", "--node", "edge", "--", "echo from afar; exit 3"], tokens.oncall);
  assert.deepEqual([run.status, run.stdout], [3, "from afar\n"]);
  const refused = await spare.request("POST", "/processes", { token: tokens.oncall, body: local("hub") });
  assert.equal(refused.json.code, "forbidden");
});

test("live output and cancel cross nodes", async () => {
  const { process, turn } = await hub.post("/processes", local("edge", { initialCommand: "seq 100000; sleep 600" }));
  const whole = `${Array.from({ length: 100000 }, (_, index) => index + 1).join("\n")}\n`;
  let output = "";
  await waitUntil(async () => {
    output += (await spare.request("GET", `/turns/${turn.id}/output?offset=${output.length}&wait=5`)).text;
    return output.length >= whole.length;
  });
  assert.equal(output, whole);
  assert.equal((await spare.post(`/processes/${process.id}/cancel?wait=60`)).turn.result.cancelled, true);
});

test("an approval is seen alike, and answered, on any node", async () => {
  const input = { workspace: "app", initialCommand: "echo once >> ledger" };
  const launch = { definition: "hosted_workspace_process", node: "edge", input };
  const { process, turn } = await hub.post("/processes", launch, tokens.oncall);
  for (const [actor, actions] of [
    ["lead", ["allow", "deny"]],
    ["auditor", []],
  ]) {
    const [onHub, onSpare] = await Promise.all(
      [hub, spare].map((node) => node.get("/processes?attention=approval", tokens[actor])),
    );
    assert.deepEqual(onHub, onSpare);
    assert.deepEqual(
      onHub.items[0].actions.map((action) => action.id),
      actions,
    );
  }
  const allow = { token: tokens.lead, body: { turnId: turn.id } };
  const answers = await Promise.all(
    [hub, spare].map((node) => node.request("POST", `/processes/${process.id}/actions/allow?wait=60`, allow)),
  );
  assert.deepEqual(answers.map((answer) => answer.status).sort(), [200, 409]);
  assert.equal(readFileSync(`${workspace}/ledger`, "utf8"), "once\n");
});

test("a write to a frozen owner is refused, and never happens later", async () => {
  const { process } = await hub.post("/processes", local("edge"));
  const run = (command) =>
    hub.request("POST", `/processes/${process.id}/actions/run_command?wait=60`, { body: { input: { command } } });
  edge.child.kill("SIGSTOP");
  const refused = await run(`touch ${workspace}/late`);
  edge.child.kill("SIGCONT");
  assert.deepEqual([refused.status, refused.json.code], [503, "node_unavailable"]);
  assert.equal((await run("true")).json.turn.result.sequence, 1);
  assert(!existsSync(`${workspace}/late`));
});

test("a node that was replaced while paused cannot write, and drops its pending start", async () => {
  const gate = `${workspace}/gate`;
  const narrow = { ...config([]), commands: { shell: ["bash", "-c"], max_running: 1 } };
  const paused = await startServer({ name: "twin", databaseUrl, config: narrow });
  const wait = `touch ${gate}.reached; until [ -e ${gate} ]; do sleep 0.05; done; touch ${gate}.passed`;
  await paused.post("/processes", local("twin", { initialCommand: wait, onRestart: "adopt" }));
  const queued = await paused.post(
    "/processes",
    local("twin", { initialCommand: `touch ${workspace}/pending`, onRestart: "adopt" }),
  );
  assert.equal(queued.turn.status, "queued");

  const frozen = paused.child;
  await waitUntil(() => existsSync(`${gate}.reached`));
  frozen.kill("SIGSTOP");
  writeFileSync(gate, "");
  await waitUntil(() => existsSync(`${gate}.passed`));
  // What PostgreSQL does by itself after 30 s of silence.
  sql(
    databaseUrl,
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity, nodes WHERE name = 'twin' AND application_name LIKE '%' || instance",
  );
  const replacement = await startServer({ name: "twin", databaseUrl, config: config([]) });
  frozen.ref();
  frozen.kill("SIGCONT");
  assert.notEqual((await once(frozen, "exit"))[0], 0);
  assert.match(paused.log(), /taken over by another server/);
  assert(!existsSync(`${workspace}/pending`));
  assert.equal((await hub.get(`/processes/${queued.process.id}`)).status, "error");
  await replacement.stop();
});

test("with its owner dead, history reads, and an admin retires the node", async () => {
  const { process, turn } = await hub.post("/processes", local("edge", { initialCommand: "sleep 5" }), tokens.oncall);
  assert.notEqual((await hub.cli(["nodes", "retire", "edge"])).status, 0);
  edge.child.kill("SIGKILL");
  await waitUntil(async () => !(await isUp("edge")));
  assert.equal((await spare.get(`/processes/${process.id}/turns`, tokens.oncall)).items.at(-1).status, "running");
  assert.equal((await spare.request("POST", `/processes/${process.id}/abort`)).json.code, "node_unavailable");
  assert.match((await hub.cli(["nodes"])).stdout, /edge\s+down/);

  assert.equal((await hub.request("POST", "/nodes/edge/retire", { token: tokens.oncall })).status, 403);
  await hub.post("/nodes/edge/retire");
  assert.match((await spare.get(`/turns/${turn.id}`)).error, /unknown/);
  await startEdge();
  assert.equal((await hub.get(`/processes/${process.id}`)).status, "aborted");
});
