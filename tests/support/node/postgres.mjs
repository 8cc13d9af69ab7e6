// Throw-away PostgreSQL clusters, on Unix sockets only. Most programs share the one behind newDatabase.
import { execFileSync } from "node:child_process";
import { chownSync, existsSync, readdirSync } from "node:fs";
import { atExit, scratch } from "./wait.mjs";

const VERSIONS = "/usr/lib/postgresql";

function programPath(name) {
  const newest = existsSync(VERSIONS) ? Math.max(...readdirSync(VERSIONS).map(Number)) : null;
  return newest ? `${VERSIONS}/${newest}/bin/${name}` : name;
}

/** PostgreSQL refuses root. Gives the options that make a child process run as someone else. */
export function clusterUser() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync("id", [flag, "postgres"]));
  return { uid: id("-u"), gid: id("-g") };
}

function run(name, args, user = clusterUser()) {
  const options = { cwd: "/", encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 30, ...user };
  return execFileSync(programPath(name), args, options);
}

/** Runs statements in the `turnout` schema, and returns what psql prints for them. */
export function sql(url, text) {
  const args = ["-XqAt", "-v", "ON_ERROR_STOP=1", "-d", url, "-c", "SET search_path = turnout", "-c", text];
  return run("psql", args, {}).trim();
}

export class Cluster {
  #databases = 0;

  /** A new cluster, or a standby of another. It is not started yet. */
  constructor({ settings = "-c fsync=off -c shared_buffers=32MB", standbyOf, walSegmentMiB = 1 } = {}) {
    this.settings = settings;
    this.folder = scratch("pg");
    this.data = `${this.folder}/data`;
    const { uid, gid } = clusterUser();
    if (uid) chownSync(this.folder, uid, gid);
    const fresh = `-U turnout -A trust -E UTF8 --locale=C.UTF-8 --wal-segsize=${walSegmentMiB}`.split(" ");
    if (standbyOf) run("pg_basebackup", ["-D", this.data, "-NR", "-c", "fast", "-d", standbyOf.url("postgres")]);
    else run("initdb", ["-D", this.data, "--no-sync", ...fresh]);
    atExit(() => this.stop());
  }

  get running() {
    return existsSync(`${this.data}/postmaster.pid`);
  }

  url(database) {
    return `postgresql://turnout@/${database}?host=${this.folder}`;
  }

  start() {
    const options = `-k ${this.folder} -c listen_addresses= ${this.settings}`;
    if (!this.running) run("pg_ctl", ["start", "-w", "-D", this.data, "-l", `${this.folder}/log`, "-o", options]);
    return this;
  }

  /** As in a crash. */
  stop() {
    if (this.running) run("pg_ctl", ["stop", "-w", "-D", this.data, "-m", "immediate"]);
  }

  promote() {
    run("pg_ctl", ["promote", "-w", "-D", this.data]);
  }

  /** The URL of a new, empty database. */
  newDatabase() {
    const name = `test_${this.#databases++}`;
    sql(this.url("postgres"), `CREATE DATABASE ${name}`);
    return this.url(name);
  }
}

let shared;

export function startPostgres() {
  shared ??= new Cluster();
  return shared.start();
}

export function stopPostgres() {
  shared?.stop();
}

export function newDatabase() {
  return startPostgres().newDatabase();
}
