// Latency and throughput, and the time from an approval to its result.
import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { sql } from "../support/node/server.mjs";
import { commands, floor, load, median, report, requests, startDbos, startTurnout } from "./rig.mjs";

const LATENCY_ROUNDS = 41;
const RATE_ROUNDS = 11;
const CLIENTS = 16;

export async function speed() {
  const [turnout, dbos] = [await startTurnout(), await startDbos()];
  const contestants = {
    floor: { work: floor(), count: 1000 },
    Turnout: { work: await commands(turnout, CLIENTS), count: 1000 },
    DBOS: { work: requests(dbos, { command: "true" }, '"exitCode":0', "/run"), count: 300 },
  };
  for (const contestant of Object.values(contestants)) {
    Object.assign(contestant, { latencies: [], rates: [] });
    await load(CLIENTS, 1500, ...contestant.work);
  }
  // Taking turns spreads the machine's moods over all three.
  for (let round = 0; round < LATENCY_ROUNDS; round++)
    for (const { work, count, latencies } of Object.values(contestants))
      latencies.push((await load(1, count / 10, ...work)).medianMs);
  for (let round = 0; round < RATE_ROUNDS; round++)
    for (const { work, count, rates } of Object.values(contestants))
      rates.push((await load(CLIENTS, count, ...work)).perSecond);

  const latency = (name) => median(contestants[name].latencies);
  const rate = (name) => median(contestants[name].rates);
  for (const name of Object.keys(contestants)) report(`Median latency, one client: ${name}`, latency(name), "ms");
  report("  Turnout ÷ floor", latency("Turnout") / latency("floor"), "×", { atMost: 1.4 });
  for (const name of Object.keys(contestants))
    report(`Commands a second, ${CLIENTS} clients: ${name}`, rate(name), "/s");
  report("  Turnout ÷ floor", rate("Turnout") / rate("floor"), "×", { atLeast: 0.85 });
  report("  Turnout ÷ DBOS", rate("Turnout") / rate("DBOS"), "×", { atLeast: 3.5 });

  const commits = () => Number(sql(turnout.databaseUrl, "SELECT commits FROM nodes"));
  const before = commits();
  await load(1, 100, ...contestants.Turnout.work);
  report("Commits for each command, one client", (commits() - before) / 100, "", { atMost: 2 });
  dbos.stop();
  await turnout.stop();
}

/** Each of `requesters` makes something wait for approval, and gives the workload that allows it. They take turns. */
async function allowToResult(...requesters) {
  const samples = requesters.map(() => []);
  for (let count = 0; count < 400; count++) {
    for (const [index, request] of requesters.entries()) {
      const allow = await request();
      await pause(10); // As with a person, the request has come to rest.
      samples[index].push((await load(1, 1, ...allow)).medianMs);
    }
  }
  return samples.map((times) => median(times.slice(100)));
}

export async function approval() {
  const [turnout, dbos] = [await startTurnout(), await startDbos()];
  const { process } = await turnout.post("/processes", {
    definition: "hosted_workspace_process",
    input: { workspace: "bench" },
  });
  const actions = `/processes/${process.id}/actions`;

  const askTurnout = async () => {
    const { turn } = await turnout.post(`${actions}/run_command`, { input: { command: "true" } });
    return requests(turnout, { turnId: turn.id }, '"exitCode":0', `/api/v1${actions}/allow?wait=60`);
  };
  const askDbos = async () => {
    const options = { method: "POST", headers: { "Idempotency-Key": randomUUID() }, body: '{"command": "true"}' };
    const waiting = await (await fetch(`http://127.0.0.1:${dbos.port}/request`, options)).json();
    return requests(dbos, waiting, '"exitCode":0', "/allow");
  };
  await load(CLIENTS, 1500, ...requests(dbos, { command: "true" }, '"exitCode":0', "/run"));
  const [ours, theirs] = await allowToResult(askTurnout, askDbos);
  report("Allow to result, sandbox: none: Turnout", ours, "ms");
  report("Send to result: DBOS", theirs, "ms");
  report("  Turnout ÷ DBOS", ours / theirs, "×", { atMost: 0.5 });
  dbos.stop();
  await turnout.stop();
}
