// The short, seeded rounds that CI runs. tools/crash-test runs long ones.
import assert from "node:assert/strict";
import { test } from "node:test";
import { crashPoints } from "./faults.mjs";
import { Random } from "./random.mjs";
import { playRound } from "./round.mjs";

test("every crash point and every kind of fault leaves the promises whole", async () => {
  const struck = [];
  for (const hitsSupervisors of [false, true]) {
    const round = await playRound({ random: new Random(1), faults: hitsSupervisors ? 16 : 20, hitsSupervisors });
    assert.deepEqual(round.violations, []);
    assert(round.ran > 0);
    struck.push(...round.struck);
  }
  assert(crashPoints().length > 0, "build with -Dcrash_points=true");
  assert.deepEqual(
    crashPoints().filter((point) => !struck.includes(`crash point ${point}`)),
    [],
  );
});

test("the checker catches a planted replay bug", async () => {
  const env = { TURNOUT_PLANT_REPLAY: "1" };
  const { violations } = await playRound({ random: new Random(2), faults: 3, hitsSupervisors: false, env });
  assert(
    violations.some((violation) => violation.endsWith("ran twice")),
    violations.join("\n"),
  );
});
