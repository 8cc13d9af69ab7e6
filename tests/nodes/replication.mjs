// A primary with a standby, and a client that rides out the change from one to the other.
import assert from "node:assert/strict";
import { Cluster, sql, waitUntil } from "../support/node/server.mjs";

export function replicatedPair(synchronous) {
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
export async function launchOnce(server, node, key, initialCommand) {
  const body = { definition: "local_shell_process", node, input: { initialCommand, closeAfter: true } };
  const reply = await waitUntil(async () => {
    const attempt = await server.request("POST", "/processes?wait=60", { body, key });
    return attempt.status !== 503 && attempt;
  }, `an answer to ${key}`);
  assert.equal(reply.status, 201, reply.text);
  return reply.json.turn.id;
}
