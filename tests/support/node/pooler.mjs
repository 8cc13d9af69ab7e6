// A real PgBouncer in front of a throw-away cluster.
import { spawn } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { clusterUser } from "./postgres.mjs";
import { atExit, findProgram, scratch, skipWithout, waitUntil } from "./wait.mjs";

const PORT = 6432;
const pgbouncer = findProgram("pgbouncer");

export const skipWithoutPooler = () => skipWithout("pgbouncer", pgbouncer);

/** Gives the URL of a new database in the cluster, by way of a pooler in that mode. */
export async function startPooler(cluster, mode) {
  const url = cluster.newDatabase();
  const settings = `${scratch()}/pgbouncer.ini`;
  writeFileSync(
    settings,
    `[databases]\n* = host=${cluster.folder} user=turnout\n[pgbouncer]\nunix_socket_dir = ${cluster.folder}\nlisten_port = ${PORT}\nauth_type = any\npool_mode = ${mode}\n`,
  );
  const pooler = spawn(pgbouncer, [settings], { stdio: "ignore", ...clusterUser() });
  pooler.unref();
  atExit(() => pooler.kill("SIGKILL"));
  await waitUntil(() => existsSync(`${cluster.folder}/.s.PGSQL.${PORT}`));
  return `${url}&port=${PORT}`;
}
