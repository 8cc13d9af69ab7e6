// Hosted workspaces and runbooks: approvals, questions and blocked recoveries.
import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { scratch, sql, waitUntil } from "../../support/node/server.mjs";
import { AUDITOR, assertInOrder, LEAD, ONCALL, Rig } from "./rig.mjs";

const RELEASE = `
id: release
title: Release
workspace: app
inputs:
  target: {type: choice, choices: [staging, production], required: true}
start: build
turns:
  build: {run: 'echo "built $INPUT_TARGET" >> steps', next: {success: gate}}
  gate: {approve: Ship this build?, next: {allow: why, deny: completed}}
  why: {ask: Which ticket is this for?, as: ticket, next: {answered: ship}}
  ship: {run: 'echo "shipped $INPUT_TICKET" >> steps', next: {success: completed}}
`;

const chore = (_, index) => `  chore${index}: {run: "true", next: {success: chore${index + 1}}}`;
const UNATTENDED = "workspace: app\npreapproved: [oncall]";
const RUNBOOKS = {
  release: RELEASE,
  chores: `id: chores\n${UNATTENDED}\nstart: chore0\nturns:\n${Array.from({ length: 34 }, chore).join("\n")}
  chore34: {approve: Are the chores done?, next: {allow: completed, deny: completed}}`,
  guard: `id: guard\n${UNATTENDED}\nstart: call\nturns: {call: {runbook: broken, next: {failure: completed}}}`,
  broken: `id: broken\n${UNATTENDED}\nstart: go\nturns: {go: {run: exit 7, next: {success: completed}}}`,
  parent: `id: parent\n${UNATTENDED}\nstart: call\nturns: {call: {runbook: child, next: {success: completed}}}`,
  child: `id: child\n${UNATTENDED}\nstart: greet\nturns: {greet: {run: echo from the child, next: {success: completed}}}`,
};

let rig;
let telegram;
let server;
let oncall;
let workspace;
let thread;

const launch = async (input) =>
  (await server.post("/processes", { definition: "hosted_workspace_process", input }, oncall)).process.id;

/** Asks as oncall through the API, and gives the turn and the message that shows it. */
async function request(action, input) {
  const from = telegram.mark();
  await server.get(`/processes/${workspace}?wait=30`);
  const { turn } = await server.post(`/processes/${workspace}/actions/${action}`, { input }, oncall);
  return { turn, message: await telegram.waitFor(/Approval asked by oncall/, { after: from, button: "Deny" }) };
}

before(async () => {
  const runbooks = scratch("runbooks");
  for (const [id, text] of Object.entries(RUNBOOKS)) writeFileSync(`${runbooks}/${id}.yaml`, text);
  rig = await Rig.start({
    sources: ["hosted-workspace", "runbooks"],
    extensions: { runbooks: { paths: [runbooks] } },
    bridge: { mirror: ["hosted_workspace_process", "chores", "parent", "guard"] },
  });
  ({ telegram, server } = rig);
  oncall = await server.tokenFor("oncall");
  workspace = await launch({ workspace: "app" });
  thread = (await telegram.waitFor(/Ready on/)).thread;
});
after(() => rig.stop());

test("an approval shows the whole request, and only an approver's press runs it, once", async () => {
  const command = "echo allowed >> ran\t# \u202e<i>";
  const { turn, message } = await request("run_command", { command, reason: "the disk is full" });
  for (const part of ["echo allowed >> ran⇥# <U+202E><i>", "the disk is full", rig.folder, "120 s", "not sandboxed"]) {
    assert(message.text.includes(part), `"${part}" is not in ${message.text}`);
  }
  await rig.quiet();
  await rig.crash();
  assert.match(await telegram.press(ONCALL, message, "Allow"), /Refused/);
  assert.match(await telegram.press(AUDITOR, message, "Allow"), /Refused/);
  await rig.ask(LEAD, "yes", /not a prompt/, { replyTo: message });
  assert.deepEqual(rig.lines("ran"), []);

  const unedited = { ...message };
  assert.equal(await telegram.press(LEAD, message, "Allow"), "Done.");
  await rig.crash();
  assert.match(await telegram.press(LEAD, unedited, "Allow"), /has moved on/);
  await telegram.waitFor(/Exit 0/, { after: message.id, thread });
  assert.match(message.text, /echo allowed[\s\S]*Allowed by lead through telegram/);
  assert.deepEqual(message.buttons, []);
  assert.equal((await server.get(`/turns/${turn.id}`)).decision.surface, "telegram");
  assert.deepEqual(rig.lines("ran"), ["allowed"]);
});

test("an answer on another surface is shown on every copy", async () => {
  const { turn, message } = await request("run_command", { command: "echo denied >> ran" });
  const copy = await rig.ask(LEAD, "/actions", /echo denied/, { thread, button: "Allow" });
  const body = { turnId: turn.id, input: { note: "not today" } };
  await server.post(`/processes/${workspace}/actions/deny`, body, await server.tokenFor("lead"));
  await waitUntil(() => [message, copy].every(({ text }) => /Denied by lead through api\nNote: not today/.test(text)));
});

test("an edit shows its diff, and a denial can carry a note", async () => {
  const { turn, message } = await request("write_file", { path: "notes.txt", content: "first\n" });
  assertInOrder(message.text, ["notes.txt", "+first"]);
  const question = await rig.tap(LEAD, message, "Deny with a note", /Note/);
  await rig.ask(LEAD, "it’s wrong", /Ready on/, { replyTo: question });
  assert.equal((await server.get(`/turns/${turn.id}`)).decision.note, "it’s wrong");

  const second = await request("write_file", { path: "notes.txt", content: "second\n" });
  await rig.tap(LEAD, second.message, "Allow", /Ready on/);
  assert.deepEqual(rig.lines("notes.txt"), ["second"]);
});

test("a request that does not fit comes as a document, and cannot be allowed here", async () => {
  const command = `echo long >> ran # ${"x".repeat(4000)} end`;
  const { turn, message } = await request("run_command", { command });
  assert(telegram.messages.at(-2).document.bytes.toString().includes(command));
  assert(!message.buttons.includes("Allow"));
  assert(message.text.includes(`https://ops.example.com/#/processes/${workspace}`));
  assert.match(await telegram.pressData(LEAD, message, `t:${turn.id}:allow`), /too long/);
  await rig.ask(ONCALL, "/cancel", /Ready on/, { thread });
  assert.match(message.text, /Cancelled by oncall/);
  assert.deepEqual(rig.lines("ran"), ["allowed"]);
});

test("an approval goes before a backlog", async () => {
  await rig.launchShell();
  const shell = (await rig.newestProcess()).id;
  await rig.quiet();
  telegram.mute = true;
  const from = telegram.mark();
  await server.post(`/processes/${shell}/actions/run_command?wait=30`, { input: { command: "echo backlog" } });
  await waitUntil(async () => (await server.get("/telegram")).queued >= 3);
  await server.post(`/processes/${workspace}/actions/run_command`, { input: { command: "echo urgent" } }, oncall);
  await waitUntil(async () => (await server.get("/telegram")).queued >= 4);
  await rig.crash(() => {
    telegram.mute = false;
  });
  const backlog = await telegram.waitFor(/backlog/, { after: from });
  const urgent = await telegram.waitFor(/echo urgent/, { after: from });
  assert(urgent.id < backlog.id);

  urgent.deleted = true;
  await rig.tap(LEAD, urgent, "Deny", /Denied by lead/);
});

test("a process that waits for approval goes first, even with much left to tell", async () => {
  const shell = (await rig.newestProcess()).id;
  await rig.quiet();
  telegram.mute = true;
  const from = telegram.mark();
  await server.post(`/processes/${shell}/actions/run_command?wait=30`, { input: { command: "echo earlier" } });
  await waitUntil(async () => (await server.get("/telegram")).queued >= 3);
  const { process } = await server.post("/processes?wait=60", { definition: "chores" }, oncall);
  await waitUntil(() =>
    sql(server.databaseUrl, "SELECT value FROM records WHERE key = 'state/approvals'").includes(process.id),
  );
  await rig.crash(() => {
    telegram.mute = false;
  });
  const gate = await telegram.waitFor(/Are the chores done/, { after: from, button: "Allow" });
  const earlier = await telegram.waitFor(/echo earlier/, { after: from });
  // At the tests' rate the outbox can run dry, so only the start of the way to the gate is sure to be first.
  assert(telegram.messages.find(({ thread }) => thread === gate.thread).id < earlier.id);
  await rig.tap(LEAD, gate, "Allow", /Completed/);
});

test("a child is shown with its parent, though the bridge hears of it first", async () => {
  await rig.quiet();
  const from = telegram.mark();
  await rig.crash(() =>
    server.configure({
      ...rig.config,
      extension_loading: { sources: ["local-shell", "hosted-workspace", "runbooks"] },
      extensions: { ...rig.config.extensions, telegram: undefined },
    }),
  );
  await server.post("/processes?wait=60", { definition: "parent" }, oncall);
  await rig.crash(() => server.configure(rig.config));
  const child = await telegram.waitFor(/Exit 0.*\nfrom the child/, { after: from });
  await waitUntil(() => telegram.topics.filter(({ id, closed }) => id > from && closed).length === 2);
  assert.match(telegram.topic(child.thread).name, /child/);
});

test("a child's failure is told, and nobody is asked to retry it", async () => {
  const from = telegram.mark();
  await server.post("/processes?wait=60", { definition: "guard" }, oncall);
  const { thread } = await telegram.waitFor(/Exit 7/, { after: from });
  await waitUntil(() => telegram.topics.filter(({ id, closed }) => id > from && closed).length === 2);
  assert.match(telegram.transcript(thread), /Aborted/);
  assert.doesNotMatch(telegram.transcript(thread), /Stopped with an error/);
});

test("a double tap on a launcher with no fields launches it once", async () => {
  const count = async () => (await server.get("/processes?definition=child")).items.length;
  const before = await count();
  const menu = await rig.ask(ONCALL, "/launch", /What will you launch/);
  await rig.tap(ONCALL, menu, "child", /Completed/);
  assert.match(await telegram.press(ONCALL, menu, "child"), /from this menu already/);
  assert.equal(await count(), before + 1);
  await rig.tap(ONCALL, await rig.ask(ONCALL, "/launch", /What will you launch/), "child", /Completed/);
  assert.equal(await count(), before + 2);
});

test("a runbook is launched, approved and answered, with kill -9 at each step", async () => {
  const from = telegram.mark();
  const next = async (pattern, button) => {
    const message = await telegram.waitFor(pattern, { after: from, button });
    await rig.crash();
    return message;
  };
  await telegram.press(ONCALL, await rig.ask(ONCALL, "/launch", /What will you launch/), "Release");
  await telegram.press(ONCALL, await next(/Choose one/, "staging"), "production");
  await telegram.press(LEAD, await next(/production[\s\S]*built/, "Allow"), "Allow");
  await telegram.press(LEAD, await next(/Reason: Ship this build/, "Allow"), "Allow");
  const question = await next(/Which ticket/, "Answer");
  assert.match(
    await telegram.pressData(ONCALL, question, question.keyboard[0][0].callback_data.replace("f", "t")),
    /Refused/,
  );
  telegram.say(ONCALL, "T-7", { replyTo: question });
  await telegram.waitFor(/Completed/, { thread: question.thread });
  assertInOrder(telegram.transcript(question.thread), ["build", "Exit 0", "oncall answered: T-7", "ship", "Exit 0"]);
  assert.deepEqual(rig.lines("steps"), ["built production", "shipped T-7"]);
});

test("a blocked recovery is announced, and resolved from the chat", async () => {
  const command = "echo $PPID > supervisor; echo so far; exec sleep 600";
  const { message } = await request("run_command", { command });
  await telegram.press(LEAD, message, "Allow");
  const supervisor = Number(await waitUntil(() => rig.lines("supervisor")[0]));
  assert.equal(readdirSync(`${server.stateDir}/spool`).length, 1);
  await rig.crash(() => process.kill(supervisor, "SIGKILL"));

  const blocked = await telegram.waitFor(/Recovery is blocked/, { thread });
  assert.match(telegram.transcript(thread), /Result unknown[\s\S]*shell_in_flight/);
  await rig.ask(ONCALL, "/run true", /Refused: .*blocked/, { thread });
  const note = await rig.tap(LEAD, blocked, blocked.buttons[0], /Note/);
  const force = await rig.ask(LEAD, "checked by hand", /Choose one/, { replyTo: note });
  await rig.tap(LEAD, force, "yes", /by lead through telegram\nNote: checked by hand[\s\S]*Ready on/);
});

test("a workspace is launched from the chat, and a new bridge shows what already waits", async () => {
  const menu = await rig.ask(LEAD, "/launch", /What will you launch/);
  const where = await rig.tap(LEAD, menu, "Hosted workspace", /Workspace/);
  const command = await rig.tap(LEAD, where, "app", /ommand/);
  const rest = await rig.ask(LEAD, "echo waiting", /optional/, { replyTo: command });
  const shown = await rig.tap(LEAD, rest, "Skip the rest", /Approval asked by lead/);
  await rig.quiet();
  await rig.crash(() => sql(server.databaseUrl, "DELETE FROM records WHERE namespace = 'telegram'"));
  const again = await telegram.waitFor(/echo waiting/, { after: shown.id, button: "Allow" });
  await rig.tap(ONCALL, again, "Allow", /Exit 0/);
  assert.equal(telegram.topics.filter(({ id }) => id > shown.id).length, 1);
});
