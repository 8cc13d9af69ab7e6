// Three real nodes on a database with a synchronous standby.
// `edge` has no port; `hub` and `spare` have one, and the Telegram bridge.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { startTelegram } from "../extensions/telegram/fake.mjs";
import { AUDITOR, Rig as Chat, LEAD, ONCALL } from "../extensions/telegram/rig.mjs";
import {
  button,
  Rig as Console,
  lastCommand,
  launchBrowser,
  run,
  see,
  skip,
  until,
} from "../extensions/web/browser.mjs";
import { atExit, program, Server, scratch, sql, startServer, waitUntil } from "../support/node/server.mjs";
import { launchOnce, replicatedPair } from "./replication.mjs";

const { primary, standby, databaseUrl } = replicatedPair(true);
const workspace = scratch("workspace");
const tokens = {};
const chat = new Chat();
let telegram;
let hub;
let spare;
let edge;

function config(operators, workspaces = {}) {
  return {
    extension_loading: { sources: ["local-shell", "hosted-workspace"] },
    commands: { shell: ["bash", "-c"] },
    actors: { oncall: { telegram_id: ONCALL }, lead: { telegram_id: LEAD }, auditor: { telegram_id: AUDITOR } },
    extensions: {
      "local-shell": { operators },
      "hosted-workspace": { files_enabled: true, shell_enabled: true, approval_mode: "default", workspaces },
    },
  };
}

function startWithBridge(name, settings) {
  settings.extension_loading.sources.push("telegram");
  settings.extensions.telegram = telegram.config;
  return startServer({ name, databaseUrl, config: settings, env: telegram.env });
}

const isUp = async (name) => (await hub.get("/nodes")).items.some((node) => node.name === name && node.up);
const local = (node, input) => ({ definition: "local_shell_process", node, input });

/** Asks as oncall, on edge, for a command that needs lead's approval. */
function askOnEdge(initialCommand) {
  const input = { workspace: "app", initialCommand };
  return hub.post("/processes", { definition: "hosted_workspace_process", node: "edge", input }, tokens.oncall);
}

async function startEdge() {
  const args = ["serve", "--state-dir", edge.stateDir, "--config", edge.configPath, "--listen", "off"];
  const env = edge.clientEnvironment();
  const child = spawn(program, [...args, "--node", "edge", "--database-url", databaseUrl], { env, stdio: "ignore" });
  atExit(() => child.kill("SIGKILL"));
  edge.child = child;
  await waitUntil(async () => (await hub.request("GET", "/definitions?node=edge")).status === 200, "edge to serve");
}

before(async () => {
  await waitUntil(() => sql(primary.url("postgres"), "SELECT sync_state FROM pg_stat_replication") === "sync");
  const app = { path: workspace, sandbox: "none", operators: ["oncall"], approvers: ["lead"], viewers: ["auditor"] };
  telegram = chat.telegram = await startTelegram();
  hub = chat.server = await startWithBridge("hub", config([]));
  await chat.status("ok");
  spare = await startWithBridge("spare", config(["oncall"]));
  edge = new Server({ name: "edge", databaseUrl, config: config(["oncall"], { app }) });
  await startEdge();
  for (const actor of ["oncall", "lead", "auditor"]) tokens[actor] = await hub.tokenFor(actor);
});

after(async () => {
  for (const server of [hub, spare]) if (server.child) await server.stop();
  edge.child.kill("SIGKILL");
  telegram.close();
  assert.deepEqual(telegram.violations, []);
});

test("the owner's configuration decides who may launch", async () => {
  const ran = await hub.cli(["run", "--node", "edge", "--", "echo from afar; exit 3"], tokens.oncall);
  assert.deepEqual([ran.status, ran.stdout], [3, "from afar\n"]);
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
  const { process, turn } = await askOnEdge("echo once >> ledger");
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

test("the command line approves, follows and cancels on another node", async () => {
  const { process, turn } = await askOnEdge(`echo live; ${until("never")}`);
  assert.notEqual((await spare.cli(["approve", turn.id, "--yes"], tokens.auditor)).status, 0);
  assert.equal((await spare.cli(["approve", turn.id, "--yes"], tokens.lead)).status, 0);
  await waitUntil(async () => (await hub.cli(["logs", process.id], tokens.oncall)).stdout.includes("live\n"));
  assert.equal((await spare.cli(["cancel", process.id], tokens.oncall)).status, 0);
  await hub.get(`/processes/${process.id}?wait=60`);
  const { items } = await hub.get(`/processes/${process.id}/turns`);
  assert.equal(items.find(({ result }) => result).result.cancelled, true);
});

test("the console launches, watches, cancels and approves on another node", { skip }, async (t) => {
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const consoleOf = (server) => Object.assign(new Console(), { browser, server, tokens });

  const operator = await consoleOf(hub).open("oncall");
  await operator.getByLabel("On node").selectOption("edge");
  await operator.locator(".launcher[href$='hosted_workspace_process?node=edge']").click();
  await operator.locator("[name=workspace]").selectOption("app");
  await button(operator, "Launch").click();
  await run(operator, `echo live; ${until("never")}`);

  const approver = await consoleOf(spare).open("lead", new URL(operator.url()).hash.slice(1));
  await button(approver, "Allow").click();
  await see(operator, "Allowed by lead through web");
  await see(lastCommand(operator).locator(".stdout"), "live");
  await button(operator, "Cancel").click();
  await lastCommand(approver).locator(".badge", { hasText: "Cancelled" }).waitFor();
});

test("the chat launches, runs, cancels and approves on another node, and outlives the node that polls", async () => {
  await chat.status("standby", spare);
  const nodes = await chat.ask(ONCALL, "/launch", /On which node/);
  assert.deepEqual([...nodes.buttons].sort(), ["edge", "hub", "spare"]);
  const menu = await chat.tap(ONCALL, nodes, "edge", /What will you launch on edge/);
  const form = await chat.tap(ONCALL, menu, "Local shell", /First command/);
  await chat.quiet();
  const { thread } = await chat.tap(ONCALL, form, "Skip the rest", /Ready on edge/);
  await chat.ask(ONCALL, "/run echo $HOME", new RegExp(edge.home), { thread });
  await chat.ask(ONCALL, "/run sleep 600", /submitted/, { thread });

  await askOnEdge("echo once >> chat-ledger");
  const request = await telegram.waitFor(/chat-ledger/, { button: "Allow" });
  await chat.quiet();
  await hub.kill();
  await chat.status("ok", spare);

  await chat.ask(ONCALL, "/cancel", /Cancelled by oncall/, { thread });
  assert.match(await telegram.press(AUDITOR, request, "Allow"), /Refused/);
  assert.equal(await telegram.press(LEAD, request, "Allow"), "Done.");
  await telegram.waitFor(/Exit 0/, { after: request.id, thread: request.thread });
  assert.equal(readFileSync(`${workspace}/chat-ledger`, "utf8"), "once\n");

  await hub.start();
  await chat.status("standby", hub);
  assert(!telegram.calls.some(({ code }) => code === 409), "two nodes polled at once");
});

test("a write to a frozen owner is refused, and never happens later", async () => {
  const { process } = await hub.post("/processes", local("edge"));
  const send = (command) =>
    hub.request("POST", `/processes/${process.id}/actions/run_command?wait=60`, { body: { input: { command } } });
  edge.child.kill("SIGSTOP");
  const refused = await send(`touch ${workspace}/late`);
  edge.child.kill("SIGCONT");
  assert.deepEqual([refused.status, refused.json.code], [503, "node_unavailable"]);
  assert.equal((await send("true")).json.turn.result.sequence, 1);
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
  const { process, turn } = await hub.post(
    "/processes",
    local("edge", { initialCommand: until("never") }),
    tokens.oncall,
  );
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

test("nodes follow a promoted synchronous standby, losing nothing and running nothing twice", async () => {
  const owners = ["hub", "spare", "edge"];
  const ledger = `${scratch()}/ledger`;
  const acknowledged = new Map();
  let goal = Infinity;

  const clients = Array.from({ length: 6 }, async (_, client) => {
    for (let count = 0; acknowledged.size < goal; count++) {
      const id = `${client}-${count}`;
      const owner = owners[count % 3];
      acknowledged.set(
        id,
        await launchOnce(
          client % 2 ? hub : spare,
          owner,
          id,
          `echo ${id} >> ${ledger}; sleep 0.0${count % 9}; echo ${id}`,
        ),
      );
    }
  });
  await Promise.race([waitUntil(() => acknowledged.size >= 40), ...clients]);
  primary.stop();
  standby.promote();
  goal = acknowledged.size + 40;
  await Promise.all(clients);

  for (const [id, turnId] of acknowledged)
    assert.equal((await hub.get(`/turns/${turnId}?wait=60`)).result.stdout, `${id}\n`);
  assert.deepEqual(readFileSync(ledger, "utf8").trim().split("\n").sort(), [...acknowledged.keys()].sort());
  await chat.ask(ONCALL, "/launch", /On which node/);
});
