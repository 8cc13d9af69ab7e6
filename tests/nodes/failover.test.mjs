// Failover to a real synchronous standby under load, and the database set-ups that cannot work.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { test } from "node:test";
import {
  atExit,
  Cluster,
  clusterUser,
  findProgram,
  scratch,
  skipWithout,
  sql,
  startServer,
  waitUntil,
} from "../support/node/server.mjs";

const config = { extension_loading: { sources: ["local-shell"] }, commands: { shell: ["bash", "-c"] } };

function replicatedPair(synchronous) {
  const primary = new Cluster().start();
  primary.newDatabase();
  const standby = new Cluster({ standbyOf: primary }).start();
  if (synchronous) {
    sql(primary.url("postgres"), "ALTER SYSTEM SET synchronous_standby_names = '*'");
    sql(primary.url("postgres"), "SELECT pg_reload_conf()");
  }
  return { primary, standby, databaseUrl: `${primary.url("test_0")},${standby.folder}` };
}

/** Repeats the request with its key until the answer is definite. */
async function launchOnce(server, node, key, initialCommand) {
  const body = { definition: "local_shell_process", node, input: { initialCommand, closeAfter: true } };
  const reply = await waitUntil(async () => {
    const attempt = await server.request("POST", "/processes?wait=60", { body, key });
    return attempt.status !== 503 && attempt;
  }, `an answer to ${key}`);
  assert.equal(reply.status, 201, reply.text);
  return reply.json.turn.id;
}

test("nodes follow a promoted synchronous standby, losing nothing and running nothing twice", async () => {
  const { primary, standby, databaseUrl } = replicatedPair(true);
  await waitUntil(() => sql(primary.url("postgres"), "SELECT sync_state FROM pg_stat_replication") === "sync");
  const nodes = [];
  for (const name of ["a", "b", "c"]) nodes.push(await startServer({ name, databaseUrl, config }));
  const ledger = `${scratch()}/ledger`;
  const acknowledged = new Map();
  let goal = Infinity;

  const clients = Array.from({ length: 6 }, async (_, client) => {
    for (let count = 0; acknowledged.size < goal; count++) {
      const id = `${client}-${count}`;
      const owner = nodes[count % 3].name;
      acknowledged.set(
        id,
        await launchOnce(nodes[client % 3], owner, id, `echo ${id} >> ${ledger}; sleep 0.0${count % 9}; echo ${id}`),
      );
    }
  });
  await Promise.race([waitUntil(() => acknowledged.size >= 40), ...clients]);
  primary.stop();
  standby.promote();
  goal = acknowledged.size + 40;
  await Promise.all(clients);

  for (const [id, turnId] of acknowledged)
    assert.equal((await nodes[0].get(`/turns/${turnId}?wait=60`)).result.stdout, `${id}\n`);
  assert.deepEqual(readFileSync(ledger, "utf8").trim().split("\n").sort(), [...acknowledged.keys()].sort());
  for (const node of nodes) await node.stop();
});

test("a node stops when a standby has lost commits, and its next start holds the work", async () => {
  const { primary, standby, databaseUrl } = replicatedPair(false);
  const server = await startServer({
    databaseUrl,
    config: { ...config, commands: { ...config.commands, max_running: 1 } },
  });
  const folder = scratch();
  const launch = (initialCommand) =>
    server.post("/processes", { definition: "local_shell_process", input: { initialCommand, onRestart: "adopt" } });
  await launch(`until [ -e ${folder}/gate ]; do sleep 0.05; done`);
  const queued = await launch(`echo ran >> ${folder}/ledger`);
  await waitUntil(
    () =>
      sql(standby.url("postgres"), "SELECT pg_last_wal_replay_lsn()") ===
      sql(primary.url("postgres"), "SELECT pg_current_wal_lsn()"),
  );
  standby.stop();
  writeFileSync(`${folder}/gate`, "");
  await server.get(`/turns/${queued.turn.id}?wait=60`);

  primary.stop();
  standby.start().promote();
  await waitUntil(() => !server.child, "the server to stop");
  assert.match(server.log(), /lost \d+ commits/);
  await server.start();
  assert.equal((await server.get(`/turns/${queued.turn.id}`)).result.started, null);
  assert.equal(readFileSync(`${folder}/ledger`, "utf8"), "ran\n");
  await server.stop();
});

test("a host that never answers is passed over", async () => {
  const cluster = new Cluster().start();
  const folder = scratch();
  const server = await startServer({ databaseUrl: cluster.newDatabase().replace("host=", `host=${folder},`), config });
  const silent = createServer().listen(`${folder}/.s.PGSQL.5432`).unref();
  silent.on("connection", (socket) => socket.unref());
  cluster.stop();
  cluster.start();
  await launchOnce(server, undefined, "key", "true");
  await server.stop();
});

const pgbouncer = findProgram("pgbouncer");

test("a pooler in transaction mode is refused", { skip: skipWithout("pgbouncer", pgbouncer) }, async () => {
  const cluster = new Cluster().start();
  const settings = `${scratch()}/pgbouncer.ini`;
  cluster.newDatabase();
  writeFileSync(
    settings,
    `[databases]\ntest_0 = host=${cluster.folder} user=turnout\n[pgbouncer]\nunix_socket_dir = ${cluster.folder}\nlisten_port = 6432\nauth_type = any\npool_mode = transaction\n`,
  );
  const pooler = spawn(pgbouncer, [settings], { stdio: "ignore", ...clusterUser() });
  pooler.unref();
  atExit(() => pooler.kill("SIGKILL"));
  await waitUntil(() => existsSync(`${cluster.folder}/.s.PGSQL.6432`));
  await assert.rejects(
    startServer({ databaseUrl: `${cluster.url("test_0")}&port=6432`, config }),
    /pooler in transaction mode/,
  );
});
