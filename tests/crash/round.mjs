// One round: a fresh site, clients at work, faults, and then the checker.
import { setTimeout as pause } from "node:timers/promises";
import { waitUntil } from "../support/node/server.mjs";
import { check } from "./checker.mjs";
import { Book, Client } from "./clients.mjs";
import { crashPoints, serverAndDatabaseFaults, supervisorFaults, visit } from "./faults.mjs";
import { Site } from "./site.mjs";

const CLIENTS = 8;

/** First each crash point and each kind of fault once, and then any at random. */
async function strike(site, random, count, hitsSupervisors) {
  const points = crashPoints().filter((point) => hitsSupervisors === point.startsWith("supervisor_"));
  const kinds = [
    ...points.map((point) => () => visit(site, point)),
    ...serverAndDatabaseFaults,
    ...(hitsSupervisors ? supervisorFaults : []),
  ];
  const struck = [];
  for (let attempt = 0; struck.length < count; attempt++) {
    await waitUntil(() => site.isReady(), "the server to be ready");
    await pause(random.below(150));
    const name = await (kinds[attempt] ?? random.pick(kinds))(site, random);
    if (name) struck.push(name);
    else if (attempt < points.length) throw new Error(`the crash point ${points[attempt]} was never reached`);
  }
  return struck;
}

/** Gives {struck, ran, violations, log}. `env` is the server's, for planting a bug. */
export async function playRound({ random, faults, hitsSupervisors, env }) {
  const site = await new Site().open(env);
  const book = new Book();
  let working = true;
  const clients = Promise.all(
    Array.from({ length: CLIENTS }, (_, index) =>
      new Client(site, book, random.fork(), `c${index}`).work(() => working),
    ),
  );
  const trouble = Promise.all([clients, site.keeper]);

  const struck = await Promise.race([strike(site, random, faults, hitsSupervisors), trouble]);
  working = false;
  await Promise.race([clients, trouble]);
  await waitUntil(() => site.isReady(), "the server to be ready");
  const result = await check(site, book, !hitsSupervisors);
  await site.close();
  return { struck, ...result, log: site.server.logPath };
}
