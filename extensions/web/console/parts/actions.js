// What a person can do to a process. The server says which actions and verbs it offers; nothing is decided here.
import { act, change, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { announce } from "../lib/feed.js";
import { ask, Fields, form } from "./form.js";
import { button, toast } from "./widgets.js";

/** @import {Action, Process} from "../lib/types.js" */

/** A request can be withdrawn and replaced at any moment. A press that was meant for the old one must miss. */
const ARMING_MS = 600;

/** @type {Record<string, string>} */
const ADVICE = {
  resolve: "Resolving checks that nothing of the command is alive, then frees the workspace. It runs nothing again.",
  dismiss: "Dismissing accepts this record and runs nothing. Retry only once you know that a second run is harmless.",
};

/** @type {Record<string, string>} */
const WARNINGS = {
  retry: "The turn that failed starts again. If its command did run, it runs a second time.",
  discard_changes: "Every change in this process's worktree is lost.",
};

/**
 * Has the page read the process again once the request is over. A refusal often means that it has moved on.
 * @template T
 * @param {Process} process
 * @param {Promise<T>} pending
 */
export function thenRefresh(process, pending) {
  return pending.finally(() => announce(new Set([process.id])));
}

/**
 * @param {Process} process
 * @param {Action} action
 */
export function askForAction(process, { id, label, fields }) {
  const text = WARNINGS[id] ?? (fields.length === 0 && process.title);
  const kind = WARNINGS[id] ? "danger" : "primary";
  ask({ title: label, text, fields, label, kind, run: (input) => thenRefresh(process, act(process, id, input)) });
}

/**
 * The answers to a turn that needs a person. Actions with the same fields, such as allow and deny, share a form.
 * @param {Process} process
 */
export function drawAnswers(process) {
  const withheld = process.actions.filter(({ id }) => WARNINGS[id]);
  const direct = process.actions.filter(({ id }) => !WARNINGS[id]);
  const extra = withheld.map((action) => button(`${action.label}…`, () => askForAction(process, action)));
  const shapes = [...new Set(direct.map(({ fields }) => JSON.stringify(fields)))];
  if (shapes.length === 0) return h("div", "buttons", extra);

  const forms = shapes.map((shape, index) => {
    const choices = direct
      .filter(({ fields }) => JSON.stringify(fields) === shape)
      .map(({ id, label }) => ({
        label,
        kind: id === direct[0].id ? "primary" : "",
        run: (/** @type {object} */ input) => thenRefresh(process, act(process, id, input)),
      }));
    return form(new Fields(JSON.parse(shape)), choices, { extra: index === 0 && extra });
  });
  for (const each of process.attention === "approval" ? forms[0].querySelectorAll("button") : []) {
    each.disabled = true;
    setTimeout(() => each.removeAttribute("disabled"), ARMING_MS);
  }
  return [direct.map(({ id }) => ADVICE[id] && h("p", "lead", ADVICE[id])), forms];
}

/**
 * @param {Process} process
 * @param {string} verb
 * @param {{turnId?: string | null}} [body]
 */
export function sendVerb(process, verb, body = {}) {
  return thenRefresh(process, change(`/processes/${process.id}/${verb}`, body));
}

/** @type {Record<string, {label: string, kind?: string, run: (process: Process) => unknown}>} */
const VERBS = {
  rename: {
    label: "Rename…",
    run: (process) =>
      ask({
        title: "Rename",
        fields: [{ name: "title", type: "string", label: "Title", required: true }],
        values: { title: process.title },
        label: "Rename",
        run: (body) => thenRefresh(process, request("PATCH", `/processes/${process.id}`, { body })),
      }),
  },
  archive: { label: "Archive", run: (process) => sendVerb(process, "archive").then(() => toast("Archived.")) },
  unarchive: { label: "Unarchive", run: (process) => sendVerb(process, "unarchive") },
  abort: {
    label: "Abort…",
    kind: "danger",
    run: (process) =>
      ask({
        title: "Abort this process?",
        text: "Whatever it is running is stopped, and it cannot be resumed. Its history stays.",
        label: "Abort",
        kind: "danger",
        run: () => sendVerb(process, "abort"),
      }),
  },
  delete: {
    label: "Delete…",
    kind: "danger",
    run: (process) =>
      ask({
        title: "Delete this process?",
        text: "Its turns, logs and any worktree are removed for good. The audit trail and a workspace's own files stay.",
        label: "Delete",
        kind: "danger",
        async run() {
          await request("DELETE", `/processes/${process.id}`);
          location.hash = "#/";
          toast("Deleted.");
        },
      }),
  },
};

/**
 * The items of a process's menu.
 * @param {Process} process
 */
export function drawVerbs(process) {
  return Object.entries(VERBS)
    .filter(([verb]) => process.can.includes(verb))
    .map(([, { label, kind, run }]) => button(label, () => run(process), `plain ${kind ?? ""}`));
}
