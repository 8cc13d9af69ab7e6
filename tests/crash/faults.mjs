// The faults. Each one resolves once it has struck, with its name; or with null if it found nothing to hit.
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { signal, supervisorsOf } from "../support/node/processes.mjs";
import { program, startPostgres, stopPostgres, waitUntil } from "../support/node/server.mjs";

/** Every point that the two programs were built with. */
export function crashPoints() {
  const text = [program, `${dirname(program)}/turnout-supervisor`].map((path) => readFileSync(path, "latin1")).join();
  return [...new Set(Array.from(text.matchAll(/crash-point:([a-z_]+)/g), (match) => match[1]))].sort();
}

async function endServer(site, signalName) {
  const { child } = site.server;
  if (child?.kill(signalName)) await once(child, "exit");
}

export async function visit(site, point) {
  const path = `${site.crashFolder}/${point}`;
  const reachedWithin = (ms) => waitUntil(() => !existsSync(path), point, ms).catch(() => false);
  writeFileSync(path, "");
  for (let attempt = 0; attempt < 40; attempt++) {
    // This one lies on the way of a start.
    if (point === "work_inspected") await endServer(site, "SIGKILL");
    if (await reachedWithin(1500)) return `crash point ${point}`;
  }
  rmSync(path, { force: true });
  return null;
}

async function freeze(pid, ms) {
  const found = signal(pid, "SIGSTOP");
  await pause(ms);
  signal(pid, "SIGCONT");
  return found;
}

export const serverAndDatabaseFaults = [
  (site) => endServer(site, "SIGKILL").then(() => "kill -9 of the server"),
  (site) => endServer(site, "SIGKILL").then(() => "kill -9 of the server"),
  (site) => endServer(site, "SIGTERM").then(() => "SIGTERM to the server"),
  async (site, random) =>
    site.server.child && (await freeze(site.server.child.pid, 20 + random.below(400))) && "pause of the server",
  (site) => site.relay.cutNextCommit().then(() => "commit whose reply was lost"),
  async (site) => {
    await site.relay.cutNextCommit();
    await endServer(site, "SIGKILL");
    return "lost reply, then kill -9";
  },
  async (_, random) => {
    stopPostgres();
    // Stopping and starting block the clients and the relay, so this is when they meet the outage.
    await pause(20 + random.below(400));
    startPostgres();
    return "crash of PostgreSQL";
  },
];

function withSupervisor(strike) {
  return async (site, random) => {
    const busy = supervisorsOf(site.server.stateDir);
    return busy.length > 0 && strike(random.pick(busy), site, random);
  };
}

export const supervisorFaults = [
  withSupervisor((pid) => signal(pid, "SIGKILL") && "kill -9 of a supervisor"),
  withSupervisor(async (pid, _, random) => (await freeze(pid, 20 + random.below(400))) && "pause of a supervisor"),
  withSupervisor(async (pid, site) => {
    await endServer(site, "SIGKILL");
    return signal(pid, "SIGKILL") && "kill -9 of the server and a supervisor";
  }),
];
