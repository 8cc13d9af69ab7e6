// Mixed work. Every request carries a key and is repeated until its answer is definite, so the clients
// know exactly what was acknowledged, and which commands they ever permitted to run.
import { setTimeout as pause } from "node:timers/promises";
import { waitUntil } from "../support/node/server.mjs";
import { commandText } from "./site.mjs";

const PATIENCE_MS = 120_000;

export class Book {
  /** By id: {exitCode, hosted, permitted, stopped}. */
  commands = new Map();
  /** {processId, turnId}, with the turn's `outcome` and the process's `ending` where the reply showed them. */
  acknowledgements = [];
  /** The id that each runbook process was given. */
  runbooks = new Map();
  violations = [];
}

export class Client {
  #count = 0;

  constructor(site, book, random, name) {
    Object.assign(this, { site, book, random, name });
  }

  #definite(method, path, options) {
    const attempt = async () => {
      const reply = await this.site.server.request(method, path, options).catch(() => null);
      return reply && reply.status !== 503 && reply;
    };
    return waitUntil(attempt, `an answer to ${method} ${path}`, PATIENCE_MS);
  }

  /** Gives the reply's JSON, or null if the request was refused for the process's state. */
  async #post(actor, path, body = {}) {
    const options = { token: this.site.tokens[actor], body, key: `${this.name}-key-${this.#count++}` };
    const reply = await this.#definite("POST", path, options);
    if (reply.status >= 300) {
      if (reply.status !== 409) this.book.violations.push(`POST ${path} gave ${reply.text}`);
      return null;
    }
    const { process, turn } = reply.json;
    const ending = ["completed", "aborted"].find((status) => status === process.status);
    const acknowledgement = { processId: process.id, turnId: turn?.id, outcome: turn?.outcome, ending };
    this.book.acknowledgements.push(acknowledgement);
    if (this.random.below(4) === 0) {
      const again = await this.#definite("POST", path, options);
      if (again.json.process?.id !== acknowledgement.processId || again.json.turn?.id !== acknowledgement.turnId)
        this.book.violations.push(`a repeated key did something new: POST ${path}`);
    }
    return reply.json;
  }

  #act(actor, processId, action, body) {
    return this.#post(actor, `/processes/${processId}/actions/${action}`, body);
  }

  async #decide(process, outcome) {
    const reply = await this.#act("lead", process.id, outcome, { turnId: process.turnId });
    if (reply) this.book.acknowledgements.push({ processId: process.id, turnId: process.turnId, outcome });
    return reply;
  }

  #newCommand(hosted, slots) {
    const id = `${this.name}-${this.#count++}`;
    const command = { exitCode: this.random.pick([0, 0, 1, 7]), hosted, permitted: false, stopped: false };
    this.book.commands.set(id, command);
    return [
      command,
      commandText({ id, seconds: this.random.pick([0, 0.01, 0.05, 0.3]), exitCode: command.exitCode, slots }),
    ];
  }

  async #perhapsStop(processId, commands) {
    const verb = this.random.pick([null, null, null, null, "cancel", "abort"]);
    if (!verb) return;
    await pause(this.random.below(60));
    if (await this.#post("oncall", `/processes/${processId}/${verb}`))
      for (const command of commands) command.stopped = true;
  }

  /** Does what an operator would until the process is idle or has ended, and gives it as it is then. */
  async #settle(processId, onApproval = () => pause(100)) {
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; ) {
      const { json: process } = await this.#definite("GET", `/processes/${processId}?wait=1`, {});
      if (process.status === "error") await this.#act("oncall", processId, "dismiss");
      else if (process.attention === "recovery")
        await this.#act("admin", processId, "resolve", { input: { force: true, note: "checked" } });
      else if (process.attention === "approval") await onApproval(process);
      else if (process.status !== "active") return process;
      else if (this.book.runbooks.has(processId)) await this.#settleChildren(processId);
    }
    throw new Error(`${processId} is stuck`);
  }

  async #settleChildren(processId) {
    const { json } = await this.#definite("GET", `/processes?parent=${processId}`, {});
    for (const child of json.items) await this.#settle(child.id);
  }

  async #local() {
    const [first, initialCommand] = this.#newCommand(false);
    const input = { defaultCwd: this.site.localFolder, initialCommand, onRestart: this.random.pick(["fail", "adopt"]) };
    const { process } = await this.#post("oncall", "/processes", { definition: "local_shell_process", input });
    first.permitted = true;
    await this.#perhapsStop(process.id, [first]);
    if ((await this.#settle(process.id)).status !== "waiting") return;

    const [second, command] = this.#newCommand(false);
    second.permitted = Boolean(await this.#act("oncall", process.id, "run_command", { input: { command } }));
    await this.#settle(process.id);
  }

  async #hosted() {
    const [workspace, { max_concurrent }] = this.random.pick(Object.entries(this.site.workspaces));
    const [command, initialCommand] = this.#newCommand(true, max_concurrent);
    const launch = { definition: "hosted_workspace_process", input: { workspace, initialCommand } };
    const process = (await this.#post("oncall", "/processes", launch))?.process;
    if (!process) return pause(50);

    const answer = this.random.pick([...Array(12).fill("allow"), "deny", "deny", "cancel", "expire"]);
    if (answer === "allow") command.permitted = Boolean(await this.#decide(process, "allow"));
    if (answer === "deny") await this.#decide(process, "deny");
    if (answer === "cancel") await this.#post("oncall", `/processes/${process.id}/cancel`);
    if (command.permitted) await this.#perhapsStop(process.id, [command]);
    await this.#settle(process.id);
  }

  async #runbook() {
    const id = `${this.name}-${this.#count++}`;
    const steps = ["first", "child", "last"].map((step) => {
      this.book.commands.set(`${id}-${step}`, { exitCode: 0, hosted: true, permitted: false, stopped: false });
      return this.book.commands.get(`${id}-${step}`);
    });
    const process = (await this.#post("oncall", "/processes", { definition: "outer", input: { id } }))?.process;
    if (!process) return pause(50);

    this.book.runbooks.set(process.id, id);
    steps[0].permitted = true;
    await this.#settle(process.id, async (waiting) => {
      const outcome = this.random.pick(["allow", "allow", "allow", "deny"]);
      if (!(await this.#decide(waiting, outcome)) || outcome === "deny") return;
      steps[1].permitted = steps[2].permitted = true;
      await this.#perhapsStop(process.id, steps.slice(1));
    });
  }

  async work(shouldGoOn) {
    while (shouldGoOn()) await this.random.pick([this.#local, this.#hosted, this.#hosted, this.#runbook]).call(this);
  }
}
