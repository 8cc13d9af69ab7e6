// The whole story: an agent proposes over MCP, a person approves from a phone, the server crashes, and the
// reviewed diff lands with no secret left behind.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { connectAgent } from "../extensions/mcp/agent.mjs";
import { forSandbox, newRepository, skip } from "../extensions/mcp/repository.mjs";
import { startTelegram } from "../extensions/telegram/fake.mjs";
import { processesMarked, supervisorsOf } from "../support/node/processes.mjs";
import { scratch, startPostgres, startServer, waitUntil } from "../support/node/server.mjs";

const LEAD = 1001;
const KEY_LINES = ["qz7Vk2-first-half-Xw", "jR4mN9-second-half-Yb"];
const PASSWORD = "hT5sLp-from-the-server-Zc";

/** The key spans lines. The password is split across writes, and the server dies between the two. */
const buildCommand = (signals) => `echo ran >> ${signals}/runs
echo "key $DEPLOY_KEY"; printf 'password %s' "\${PASSWORD:0:12}"
touch ${signals}/halfway; until [ -e ${signals}/go ]; do sleep 0.02; done
echo "\${PASSWORD:12}"; echo "warning $PASSWORD" >&2
echo "built $(cat a.txt) with \${#DEPLOY_KEY}+\${#PASSWORD} bytes" | tee built.txt; exit 3`;

function configuration(app, signals, telegram) {
  const keyFile = `${scratch("keys")}/deploy.key`;
  writeFileSync(keyFile, `${KEY_LINES.join("\n")}\n`);
  const workspace = {
    path: app,
    operators: ["agent"],
    approvers: ["lead"],
    worktrees: true,
    mounts: [{ path: signals, writable: true }],
    secrets: { DEPLOY_KEY: { file: keyFile }, PASSWORD: { env: "APP_PASSWORD" } },
  };
  return {
    extension_loading: { sources: ["hosted-workspace", "telegram"] },
    commands: { shell: ["bash", "-c"] },
    actors: { lead: { telegram_id: LEAD }, agent: { bot: true } },
    extensions: {
      "hosted-workspace": {
        files_enabled: true,
        shell_enabled: true,
        approval_mode: "default",
        workspaces: { app: workspace },
      },
      telegram: telegram.config,
    },
  };
}

/** Files and processes may go while they are searched. */
function unlessGone(read) {
  try {
    return read();
  } catch (error) {
    if (!["ENOENT", "ESRCH"].includes(error.code)) throw error;
    return Buffer.alloc(0);
  }
}

function bytesBelow(folder) {
  const entries = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory() || entry.isFile());
  const read = (entry) => (entry.isFile() ? readFileSync : bytesBelow)(`${folder}/${entry.name}`);
  return Buffer.concat(entries.map((entry) => unlessGone(() => read(entry))));
}

/** `witness` is harmless text that must be there, which shows that the search looks in the right place. */
function assertHoldsNone(place, content, witness, secrets) {
  const bytes = Buffer.from(content);
  assert(bytes.includes(witness), `${place} should hold "${witness}"`);
  for (const secret of secrets) {
    // A dump has bytes in hexadecimal, and base64 depends on where the secret starts.
    const inBase64 = [0, 1, 2].map((shift) => btoa(secret.slice(shift)).slice(0, -4));
    for (const form of [secret, Buffer.from(secret).toString("hex"), ...inBase64])
      assert(!bytes.includes(form), `${place} holds ${secret} as ${form}`);
  }
}

test("an agent's work is approved from a phone, outlives a crash, and leaks no secret", { skip }, async (context) => {
  const app = newRepository();
  const signals = forSandbox(scratch("signals"));
  const telegram = await startTelegram();
  context.after(() => telegram.close());
  const server = await startServer({
    config: configuration(app, signals, telegram),
    env: { ...telegram.env, APP_PASSWORD: PASSWORD },
  });
  const token = await server.tokenFor("agent");
  const agent = await connectAgent(server, token);
  context.after(() => agent.close());
  const secrets = [...KEY_LINES, PASSWORD.slice(0, 12), PASSWORD.slice(12), token, telegram.token];
  const use = (name, args) => agent.settle(agent.call(name, args));

  async function allowFromPhone(pattern) {
    const message = await telegram.waitFor(pattern, { button: "Allow" });
    assert.equal(await telegram.press(LEAD, message, "Allow"), "Done.");
  }

  const { processId } = await use("open_workspace", { workspace: "app", isolation: "worktree" });
  const edit = use("edit_file", { processId, path: "a.txt", oldText: "one", newText: "two" });
  await allowFromPhone(/-one\n\+two/);
  assert.equal((await edit).status, "done");

  const build = use("run_command", { processId, command: buildCommand(signals), reason: "to try the edit" });
  await telegram.waitFor(/to try the edit/, { button: "Allow" });
  assert(!existsSync(`${signals}/runs`));
  await allowFromPhone(/to try the edit/);
  await waitUntil(() => existsSync(`${signals}/halfway`));
  const { turnId } = await server.get(`/processes/${processId}`);
  await waitUntil(async () => (await server.request("GET", `/turns/${turnId}/output`)).text === "key ***\npassword ");

  await server.kill();
  const running = [...supervisorsOf(server.stateDir), ...processesMarked(`TURNOUT_TURN_ID=${turnId}`)];
  const argumentLists = running.map((pid) => unlessGone(() => readFileSync(`/proc/${pid}/cmdline`)));
  assertHoldsNone("an argument list", argumentLists.join("\n"), "DEPLOY_KEY", secrets);
  assertHoldsNone("the state directory, mid-command,", bytesBelow(server.stateDir), "***", secrets);
  await server.start();
  writeFileSync(`${signals}/go`, "");

  const built = "built two with 42+25 bytes\n";
  const { status, exitCode, stdout, stderr } = await build;
  assert.deepEqual(
    { status, exitCode, stdout, stderr },
    { status: "exited", exitCode: 3, stdout: `key ***\npassword ***\n${built}`, stderr: "warning ***\n" },
  );
  assert.equal(readFileSync(`${signals}/runs`, "utf8"), "ran\n");

  const applying = use("apply_changes", { processId });
  const review = await telegram.waitFor(/\+built two/, { button: "Allow" });
  assert.match(review.text, /-one\n\+two\n[\s\S]*new file mode/);
  assert.deepEqual([readFileSync(`${app}/a.txt`, "utf8"), existsSync(`${app}/built.txt`)], ["one\n", false]);
  await allowFromPhone(/\+built two/);
  assert.equal((await applying).status, "done");
  assert.deepEqual([readFileSync(`${app}/a.txt`, "utf8"), readFileSync(`${app}/built.txt`, "utf8")], ["two\n", built]);
  assert.equal((await use("close", { processId })).status, "completed");

  const { items } = await server.get(`/processes/${processId}/turns`);
  assert.deepEqual(
    items.filter(({ decision }) => decision).map(({ decision }) => `${decision.actor} ${decision.surface}`),
    Array(3).fill("lead telegram"),
  );
  await telegram.waitFor(/password \*\*\*/);
  await server.stop();

  const dump = execFileSync("pg_dump", ["-d", server.databaseUrl]);
  assertHoldsNone("the database's dump", dump, "password ***", secrets);
  assertHoldsNone("the write-ahead log", bytesBelow(`${startPostgres().data}/pg_wal`), processId, secrets);
  assertHoldsNone("the state directory", bytesBelow(server.stateDir), server.token, secrets);
  assertHoldsNone("the server's log", server.log(), processId, secrets);
  assertHoldsNone("the chat", JSON.stringify(telegram.calls), "password ***", secrets);
  assert.deepEqual(telegram.violations, []);
});
