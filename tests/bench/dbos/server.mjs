// The comparison: DBOS behind HTTP, with a workflow whose one step spawns the shell.
// Usage: node server.mjs PORT DATABASE_URL
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { DBOS } from "@dbos-inc/dbos-sdk";

const [port, systemDatabaseUrl] = process.argv.slice(2);

async function shell(command) {
  const child = spawn("bash", ["-c", command], { stdio: ["ignore", "pipe", "pipe"] });
  const [stdout, stderr, [exitCode]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return { exitCode, stdout, stderr };
}

const step = (command) => DBOS.runStep(() => shell(command), { name: "shell" });
const run = DBOS.registerWorkflow(step, { name: "run" });
const gated = DBOS.registerWorkflow(async (command) => (await DBOS.recv("allow", 600)) && step(command), {
  name: "gated",
});
const waiting = new Map();

const routes = {
  "/run": async (key, { command }) => (await DBOS.startWorkflow(run, { workflowID: key })(command)).getResult(),
  "/request": async (key, { command }) => {
    waiting.set(key, await DBOS.startWorkflow(gated, { workflowID: key })(command));
    return { id: key };
  },
  "/allow": async (key, { id }) => {
    await DBOS.send(id, true, "allow", key);
    return waiting.get(id).getResult();
  },
};

DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl,
  systemDatabasePoolSize: 20,
  enableOTLP: false,
  tracingEnabled: false,
  logLevel: "error",
});
await DBOS.launch();
createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  const result = await routes[request.url](request.headers["idempotency-key"], JSON.parse(await text(request)));
  response.end(JSON.stringify(result));
}).listen(Number(port), "127.0.0.1", () => console.log("ready"));
