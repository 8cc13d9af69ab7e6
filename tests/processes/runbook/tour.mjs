// Takes the runbook in tour/ through a surface, with a kill -9 of the server in each turn.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { sql, waitUntil } from "../../support/node/server.mjs";

export const runbooks = { paths: [fileURLToPath(new URL("tour", import.meta.url))] };

/** `surface` has launch(version), allow(pattern of the request), answer(pattern, text) and seeCompleted(). */
export async function takeTour(server, folder, surfaceName, surface) {
  const ran = () => (existsSync(`${folder}/ran`) ? readFileSync(`${folder}/ran`, "utf8") : "");
  await surface.launch("v2");
  const { id } = await waitUntil(async () => (await server.get("/processes?definition=tour")).items[0], "the launch");
  const turns = async () => (await server.get(`/processes/${id}/turns`)).items;

  async function crashIn(name, begun = () => true, whileDown = () => {}) {
    await waitUntil(async () => (await turns()).at(-1).name === name && begun(), `the turn ${name}`);
    await server.kill();
    whileDown();
    await server.start();
  }

  await crashIn("await_approval");
  await surface.allow(/INPUT_VERSION = "v2"[\s\S]*# build[\s\S]*# probe/);
  await crashIn("build", () => ran().includes("build"));
  writeFileSync(`${folder}/build.go`, "");
  await crashIn("gate");
  // The launch's request quotes the gate too, and a surface may still be showing it.
  await surface.allow(/^(?![\s\S]*# build: run)[\s\S]*Ship this build\?/);
  await crashIn("why");
  await surface.answer(/Which ticket is this for\?/, "OPS-7");
  const skipWait = () => sql(server.databaseUrl, "UPDATE processes SET timer_at = now() WHERE timer_at IS NOT NULL");
  await crashIn("settle", undefined, skipWait);
  await crashIn("check", () => ran().includes("probe"));
  writeFileSync(`${folder}/probe.go`, "");
  await surface.seeCompleted();

  assert.equal((await server.get(`/processes/${id}?wait=40`)).status, "completed");
  assert.equal(ran(), "build v2\nprobe OPS-7\n");
  const told = (await turns()).map((turn) => [turn.name, turn.outcome, (turn.decision ?? turn.answer)?.surface]);
  assert.deepEqual(told, [
    ["open_runbook", "needs_approval", undefined],
    ["await_approval", "allow", surfaceName],
    ["hold_workspace", "held", undefined],
    ["build", "success", undefined],
    ["gate", "allow", surfaceName],
    ["why", "answered", surfaceName],
    ["settle", "elapsed", undefined],
    ["check", "success", undefined],
  ]);
}
