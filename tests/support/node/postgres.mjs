// One throw-away PostgreSQL cluster for each test program, on a Unix socket only.
import { execFileSync } from "node:child_process";
import { chownSync, existsSync, readdirSync } from "node:fs";
import { atExit, scratch } from "./wait.mjs";

const VERSIONS = "/usr/lib/postgresql";
let folder;
let databases = 0;

function programPath(name) {
  const newest = existsSync(VERSIONS) ? Math.max(...readdirSync(VERSIONS).map(Number)) : null;
  return newest ? `${VERSIONS}/${newest}/bin/${name}` : name;
}

// PostgreSQL refuses root.
function clusterUser() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync("id", [flag, "postgres"]));
  return { uid: id("-u"), gid: id("-g") };
}

function run(name, args, user = clusterUser()) {
  return execFileSync(programPath(name), args, { cwd: "/", encoding: "utf8", stdio: "pipe", ...user });
}

const isRunning = () => existsSync(`${folder}/data/postmaster.pid`);
const urlOf = (database) => `postgresql://turnout@/${database}?host=${folder}`;

export function startPostgres() {
  if (!folder) {
    folder = scratch("pg");
    const { uid, gid } = clusterUser();
    if (uid) chownSync(folder, uid, gid);
    const settings = "-U turnout -A trust -E UTF8 --locale=C.UTF-8 --no-sync --wal-segsize=1";
    run("initdb", ["-D", `${folder}/data`, ...settings.split(" ")]);
    atExit(stopPostgres);
  }
  if (isRunning()) return;
  const options = `-k ${folder} -c listen_addresses= -c fsync=off -c shared_buffers=32MB`;
  run("pg_ctl", ["start", "-w", "-D", `${folder}/data`, "-l", `${folder}/log`, "-o", options]);
}

export function stopPostgres() {
  if (isRunning()) run("pg_ctl", ["stop", "-w", "-D", `${folder}/data`, "-m", "immediate"]);
}

/** Runs statements in the `turnout` schema, and returns what psql prints for them. */
export function sql(url, text) {
  const args = ["-XqAt", "-v", "ON_ERROR_STOP=1", "-d", url, "-c", "SET search_path = turnout", "-c", text];
  return run("psql", args, {}).trim();
}

/** The URL of a new, empty database. */
export function newDatabase() {
  const name = `test_${databases++}`;
  startPostgres();
  sql(urlOf("postgres"), `CREATE DATABASE ${name}`);
  return urlOf(name);
}
