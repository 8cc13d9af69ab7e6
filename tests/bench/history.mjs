// What ten times as much history costs. Two servers, one at each size, are measured in turns.
import assert from "node:assert/strict";
import { sql } from "../support/node/server.mjs";
import { commands, load, median, openShell, report, requests, startTurnout } from "./rig.mjs";

const TURNS_IN_A_PROCESS = 10;
const ROUNDS = 21;

/** Copies one real process with its turns, events, keys and audit entries, under older ids. */
function copyProcess(url, id, copies) {
  const older = (column) => `left(${column}, 4) || lpad(n::text, 11, '0') || right(${column}, 15)`;
  const changes = {
    processes: { id: older("id"), turn_id: older("turn_id") },
    turns: { id: older("id"), process_id: older("process_id"), next_turn_id: older("next_turn_id") },
    events: { process_id: older("process_id"), turn_id: older("turn_id") },
    idempotency_keys: { key: "key || '-' || n", process_id: older("process_id"), turn_id: older("turn_id") },
    audit: { id: older("id"), process_id: older("process_id"), turn_id: older("turn_id") },
  };
  for (const [table, changed] of Object.entries(changes)) {
    const columns = sql(
      url,
      `SELECT attname FROM pg_attribute WHERE attrelid = '${table}'::regclass AND attnum > 0 ORDER BY attnum`,
    );
    const values = columns.split("\n").map((column) => changed[column] ?? column);
    const owner = table === "processes" ? "id" : "process_id";
    sql(
      url,
      `INSERT INTO ${table} SELECT ${values} FROM generate_series(1, ${copies}) n, ${table} WHERE ${owner} = '${id}' ORDER BY n`,
    );
  }
  sql(url, "VACUUM ANALYZE");
  sql(url, "CHECKPOINT");
}

async function serverWith(turns) {
  const server = await startTurnout();
  const id = await openShell(server);
  const run = requests(
    server,
    { input: { command: "uptime" } },
    "exitCode",
    `/api/v1/processes/${id}/actions/run_command?wait=60`,
  );
  await load(1, (TURNS_IN_A_PROCESS - 2) / 2, ...run);
  await server.post(`/processes/${id}/actions/close_shell`);

  const oncall = { port: server.port, token: await server.tokenFor("oncall") };
  const page = (path, caller = server) => requests(caller, null, "items", `/api/v1${path}`);
  const lists = [
    "/processes",
    "/processes?status=active",
    "/processes?status=error",
    "/processes?attention=true",
    "/processes?archived=true",
    "/processes?status=waiting",
    "/processes?parent=none",
    "/processes?q=nothing",
    "/processes?definition=none",
    "/processes?node=none",
    "/processes?owner=nobody",
    "/changes",
    "/recovery",
    "/audit",
  ];
  const work = {
    "running a command": await commands(server, 1),
    ...Object.fromEntries(lists.map((path) => [`GET ${path}`, page(path)])),
    "GET /processes, not as an admin": page("/processes", oncall),
    "GET /processes/{id}/turns": page(`/processes/${id}/turns`),
    "GET /processes/{id}/events": page(`/processes/${id}/events`),
  };
  // Last, because the server closes an idle connection while the copying blocks this program.
  copyProcess(server.databaseUrl, id, turns / TURNS_IN_A_PROCESS);
  assert(Number(sql(server.databaseUrl, "SELECT count(*) FROM turns")) >= turns);
  return { server, work };
}

/** Until the log says that it is ready, since polling /readyz is too coarse. */
async function startUpMs(server) {
  await server.stop();
  const [logged, began] = [server.log().length, Date.now()];
  await server.start();
  return Date.parse(/^(\S+) .*ready/m.exec(server.log().slice(logged))[1]) - began;
}

export async function history() {
  const sizes = [await serverWith(100_000), await serverWith(1_000_000)];
  for (const name of [...Object.keys(sizes[0].work), "start-up"]) {
    const samples = [[], []];
    for (let round = 0; round < ROUNDS; round++)
      for (const [index, { server, work }] of sizes.entries())
        samples[index].push(
          work[name] ? (await load(1, name.includes("?q=") ? 2 : 30, ...work[name])).medianMs : await startUpMs(server),
        );
    const [small, large] = samples.map(median);
    report(`Ten times the turns: ${name} (${large.toFixed(2)} ms)`, large / small, "×", { atMost: 1.2 });
  }
  for (const { server } of sizes) await server.stop();
}
