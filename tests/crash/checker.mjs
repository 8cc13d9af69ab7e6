// Holds the commands' own files against the clients' acknowledgements and the database.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { processesMarked, supervisorsOf } from "../support/node/processes.mjs";
import { sql, waitUntil } from "../support/node/server.mjs";

function ledger(site, name) {
  const paths = site.folders.map((folder) => `${folder}/${name}`).filter(existsSync);
  return paths.flatMap((path) => readFileSync(path, "utf8").split("\n")).filter(Boolean);
}

function rows(site, query) {
  return JSON.parse(sql(site.databaseUrl, `SELECT coalesce(json_agg(r), '[]') FROM (${query}) r`));
}

function commandIdOf(turn, book) {
  const written = /^echo (\S+) >> started/.exec(turn.result.command)[1];
  return written.replace("$INPUT_ID", book.runbooks.get(turn.parent_id ?? turn.process_id));
}

function* checkLedgers(site, book, started) {
  const seen = new Set();
  for (const id of started) {
    if (seen.has(id)) yield `${id} ran twice`;
    if (!book.commands.get(id)?.permitted) yield `${id} ran without being permitted`;
    seen.add(id);
  }
  for (const id of ledger(site, "exceeded")) yield `${id} ran while its fence was full`;
}

function* checkAcknowledgements(book, turns) {
  const byId = new Map(turns.map((turn) => [turn.id, turn]));
  const statuses = new Map(turns.map((turn) => [turn.process_id, turn.process_status]));
  for (const { processId, turnId, outcome, ending } of book.acknowledgements) {
    if (!statuses.has(processId) || (turnId && !byId.has(turnId)))
      yield `${turnId ?? processId} was acknowledged, and is missing`;
    else if (outcome && byId.get(turnId).outcome !== outcome) yield `${turnId} lost its acknowledged ${outcome}`;
    else if (ending && statuses.get(processId) !== ending) yield `${processId} is no longer ${ending}`;
  }
}

function* checkResults(book, turns, started, finished, supervisorsWereSpared) {
  const recorded = new Set();
  const known = new Set();
  for (const turn of turns.filter((candidate) => candidate.result?.command)) {
    const id = commandIdOf(turn, book);
    const { result } = turn;
    const command = book.commands.get(id);
    const endedByItself = ["command_finished", "success", "failure"].includes(turn.outcome);
    const isTrue = result.exitCode === command?.exitCode && result.stdout === `out-${id}\n` && finished.has(id);
    if (result.started === false && started.has(id)) yield `${id} ran, but ${turn.id} says that it never started`;
    if (!`out-${id}\n`.startsWith(result.stdout)) yield `${turn.id} has output that ${id} never wrote`;
    if (endedByItself && !isTrue) yield `${turn.id} has a false result for ${id}: ${JSON.stringify(result)}`;
    if (result.timedOut || (result.cancelled && !command?.stopped))
      yield `${turn.id} claims a stop that nobody asked for`;
    recorded.add(id);
    if (endedByItself) known.add(id);
  }
  for (const id of started) if (!recorded.has(id)) yield `${id} ran, and no turn has a result for it`;
  for (const [id, { hosted, permitted, stopped }] of book.commands)
    if (supervisorsWereSpared && hosted && permitted && !stopped && !known.has(id))
      yield `${id} was allowed, and has no known result`;
}

function* checkDatabase(site, supervisorsWereSpared) {
  const faults = {
    "is stuck": "SELECT id FROM turns WHERE status IN ('queued', 'running', 'cancelling')",
    "leaked its fence": "SELECT id FROM processes WHERE claims IS NOT NULL",
    "has a gap in its events": `SELECT id FROM processes p, LATERAL (SELECT count(*), min(seq), max(seq) FROM events
      WHERE process_id = p.id) e WHERE (e.count, e.min, e.max) IS DISTINCT FROM (last_seq, 1, last_seq)`,
    "was blocked, though only the server or the database was hit": `SELECT id FROM turns
      WHERE name = 'recovery_blocked' AND ${supervisorsWereSpared}`,
  };
  for (const [fault, query] of Object.entries(faults)) for (const { id } of rows(site, query)) yield `${id} ${fault}`;
}

async function leftovers(site) {
  const { server } = site;
  const find = async () => [
    ...readdirSync(`${server.stateDir}/spool`).map((name) => `the spool ${name} is left`),
    ...supervisorsOf(server.stateDir).map((pid) => `the supervisor ${pid} is left`),
    ...processesMarked(site.marker, "TURNOUT_TURN_ID").map((pid) => `the process ${pid} is left`),
    ...(await server.get("/workspaces")).items.flatMap(({ name, holders, queue }) =>
      [...holders, ...queue].map((id) => `${id} is still in the fence of ${name}`),
    ),
  ];
  await waitUntil(async () => (await find()).length === 0, "nothing to be left", 15_000).catch(() => {});
  return find();
}

/** Gives {violations, ran, outcomes}. The clients must have finished, and the server be ready. */
export async function check(site, book, supervisorsWereSpared) {
  const left = await leftovers(site);
  const started = ledger(site, "started");
  const turns = rows(
    site,
    `SELECT t.id, process_id, p.status AS process_status, parent_id, outcome, detail -> 'result' AS result
     FROM turns t JOIN processes p ON p.id = process_id`,
  );
  const violations = [
    ...book.violations,
    ...site.surprises.map((surprise) => `the server ended by itself with ${surprise}`),
    ...checkLedgers(site, book, started),
    ...checkAcknowledgements(book, turns),
    ...checkResults(book, turns, new Set(started), new Set(ledger(site, "finished")), supervisorsWereSpared),
    ...checkDatabase(site, supervisorsWereSpared),
    ...left,
  ];
  return { violations, ran: started.length, outcomes: turns.map((turn) => turn.outcome).filter(Boolean) };
}
