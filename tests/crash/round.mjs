// One round: a fresh site, clients at work, faults, and then the checker.
import { setTimeout as pause } from "node:timers/promises";
import { waitUntil } from "../support/node/server.mjs";
import { check } from "./checker.mjs";
import { Book, Client } from "./clients.mjs";
import { crashPoints, serverAndDatabaseFaults, supervisorFaults, visit } from "./faults.mjs";
import { Site } from "./site.mjs";

const CLIENTS = 8;

/** First each crash point and each kind of fault once, and then any at random. With no `count`, only the former. */
async function strike(site, random, count, hitsSupervisors) {
  const points = crashPoints().filter((point) => hitsSupervisors === point.startsWith("supervisor_"));
  const kinds = [
    ...points.map((point) => () => visit(site, point)),
    ...serverAndDatabaseFaults,
    ...(hitsSupervisors ? supervisorFaults : []),
  ];
  const struck = [];
  while (struck.length < (count ?? kinds.length)) {
    await waitUntil(() => site.isReady(), "the server to be ready");
    await pause(random.below(150));
    const name = await (kinds[struck.length] ?? random.pick(kinds))(site, random);
    if (name) struck.push(name);
    else if (struck.length < points.length)
      throw new Error(`the crash point ${points[struck.length]} was never reached`);
  }
  return struck;
}

/**
 * Gives {struck, ran, outcomes, violations, log}. Two options test the checker: `env` is the server's, for planting
 * a bug, and `tamper` may falsify the evidence before it is read.
 */
export async function playRound({ random, faults, hitsSupervisors, env, tamper }) {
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
  try {
    tamper?.(site, book);
    return { struck, ...(await check(site, book, !hitsSupervisors)), log: site.server.logPath };
  } finally {
    await site.close();
  }
}
