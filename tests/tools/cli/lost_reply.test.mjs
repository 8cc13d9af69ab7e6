import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { startServer } from "../../support/node/server.mjs";
import { startProxy } from "./proxy.mjs";

const server = await startServer({
  config: { extension_loading: { sources: ["local-shell"] }, commands: { shell: ["bash", "-c"] } },
});
const proxy = await startProxy(server);
const turnout = (command, ...args) => server.cli([command, "--url", proxy.url, ...args], server.token);
const runs = (name) => readFileSync(`${server.home}/${name}`, "utf8");

after(() => {
  proxy.close();
  return server.stop();
});

test("a launch whose replies are lost is repeated under one key, and runs once", async () => {
  proxy.losesReply = (request) => request.method === "POST" && proxy.keys.length <= 3;
  const result = await turnout("run", "echo ran >> first; echo hi; exit 4");
  assert.deepEqual(result, { status: 4, stdout: "hi\n", stderr: "" });
  assert.equal(proxy.keys.length, 4);
  assert.equal(new Set(proxy.keys).size, 1);
  assert.equal(runs("first"), "ran\n");
});

test("giving up is 123, with the key that finds the result", async () => {
  const command = "echo ran >> second; exit 5";
  proxy.losesReply = () => true;
  const { status, stderr } = await turnout("run", "--retry-for", "0", command);
  assert.equal(status, 123);
  proxy.losesReply = () => false;
  assert.equal((await turnout("run", "--idempotency-key", stderr.match(/key_\w+/)[0], command)).status, 5);
  assert.equal(runs("second"), "ran\n");
});

test("a write that has no key is never repeated", async () => {
  proxy.losesReply = () => true;
  const { status, stderr } = await turnout("token", "create", "--label", "once");
  proxy.losesReply = () => false;
  assert.equal(status, 1);
  assert.match(stderr, /may or may not/);
  assert.equal((await server.get("/tokens")).items.filter((token) => token.label === "once").length, 1);
});

test("output that is cut again and again has no gap and no repeat", async () => {
  const lines = `${Array.from({ length: 20_000 }, (_, i) => i + 1).join("\n")}\n`;
  let cuts = 0;
  proxy.cutsReply = (request) => request.url.includes("/output") && ++cuts <= 6;
  const { status, stdout, stderr } = await turnout("run", "seq 20000; seq 20000 >&2");
  assert.equal(status, 0);
  assert(cuts > 6);
  assert(stdout === lines && stderr === lines);
});
