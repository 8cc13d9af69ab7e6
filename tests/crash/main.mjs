// The program behind tools/crash-test.
import { parseArgs } from "node:util";
import { crashPoints } from "./faults.mjs";
import { Random } from "./random.mjs";
import { playRound } from "./round.mjs";

const FAULTS_IN_A_ROUND = 100;
const options = { seed: { type: "string" }, faults: { type: "string" }, "plant-replay-bug": { type: "boolean" } };
const { values } = parseArgs({ options });
const seed = Number(values.seed ?? Date.now() % 1e9);
const wanted = Number(values.faults ?? 200);
if (!Number.isSafeInteger(seed) || !Number.isSafeInteger(wanted) || wanted < 1)
  throw new Error("--seed and --faults take whole numbers");

const random = new Random(seed);
const env = values["plant-replay-bug"] ? { TURNOUT_PLANT_REPLAY: "1" } : {};
const seen = { Faults: new Map(), "Outcomes of turns": new Map() };
const total = { faults: 0, ran: 0, violations: 0 };

function count(tally, names) {
  for (const name of names) tally.set(name, (tally.get(name) ?? 0) + 1);
}

console.log(`seed ${seed}, ${wanted} faults, ${crashPoints().length} crash points`);
for (let round = 0; total.faults < wanted; round++) {
  const hitsSupervisors = round % 2 === 1;
  const faults = Math.min(FAULTS_IN_A_ROUND, Math.ceil(wanted / 2), wanted - total.faults);
  const plan = { random: random.fork(), faults, hitsSupervisors, env };
  const { struck, ran, outcomes, violations, log } = await playRound(plan);
  count(seen.Faults, struck);
  count(seen["Outcomes of turns"], outcomes);
  total.faults += struck.length;
  total.ran += ran;
  total.violations += violations.length;
  console.log(
    `round ${round + 1} (${hitsSupervisors ? "supervisors too" : "server and database"}): ${struck.length} faults, ${ran} commands ran, ${violations.length} violations`,
  );
  for (const violation of violations.slice(0, 20)) console.log(`  ${violation}`);
  if (violations.length > 0) console.log(`  With TURNOUT_TEST_KEEP=1 the server's log stays at ${log}`);
}
for (const [heading, tally] of Object.entries(seen)) {
  console.log(heading);
  for (const [name, times] of [...tally].sort()) console.log(`${String(times).padStart(6)}  ${name}`);
}
console.log(`${total.faults} faults, ${total.ran} commands ran, ${total.violations} violations`);
process.exit(total.violations === 0 ? 0 : 1);
