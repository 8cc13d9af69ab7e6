// One word and one colour for where a process or a turn stands.
import { words } from "../lib/format.js";

/** @import {Process, Result, Turn} from "../lib/types.js" */
/** @typedef {{label: string, tone: import("./widgets.js").Tone, icon: import("./icons.js").IconName}} Status */

/** @type {Record<string, Status>} */
const ATTENTIONS = {
  approval: { label: "Needs approval", tone: "warn", icon: "shield" },
  question: { label: "Needs an answer", tone: "warn", icon: "question" },
  recovery: { label: "Recovery blocked", tone: "bad", icon: "alert" },
  error: { label: "Error", tone: "bad", icon: "alert" },
};

/** @type {Record<string, Status>} */
const UNDER_WAY = {
  queued: { label: "Queued", tone: "busy", icon: "clock" },
  running: { label: "Running", tone: "busy", icon: "spinner" },
  cancelling: { label: "Stopping", tone: "warn", icon: "spinner" },
};

/** @type {Record<string, Status>} */
const AT_REST = {
  waiting: { label: "Idle", tone: "quiet", icon: "terminal" },
  completed: { label: "Completed", tone: "good", icon: "check" },
  aborted: { label: "Aborted", tone: "quiet", icon: "stop" },
};

/** @type {Record<string, Status>} */
const OUTCOMES = {
  allow: { label: "Allowed", tone: "good", icon: "check" },
  deny: { label: "Denied", tone: "bad", icon: "cross" },
  expired: { label: "Expired", tone: "warn", icon: "clock" },
  cancelled: { label: "Cancelled", tone: "quiet", icon: "stop" },
  applied: { label: "Applied", tone: "good", icon: "check" },
  rejected: { label: "Rejected", tone: "bad", icon: "cross" },
  success: { label: "Succeeded", tone: "good", icon: "check" },
  failure: { label: "Failed", tone: "bad", icon: "cross" },
  resolve: { label: "Resolved", tone: "good", icon: "check" },
};

/**
 * @param {string} name
 * @returns {Status}
 */
const unfamiliar = (name) => ({ label: words(name), tone: "quiet", icon: "dot" });

/** @param {Process} process */
export function processStatus({ attention, status, turnStatus }) {
  if (attention) return ATTENTIONS[attention] ?? { ...ATTENTIONS.question, label: words(attention) };
  return (status === "active" ? UNDER_WAY[turnStatus ?? ""] : AT_REST[status]) ?? unfamiliar(status);
}

/**
 * @param {Result} result
 * @param {string | null} outcome
 * @returns {Status}
 */
function commandStatus({ started, cancelled, exitCode, signal }, outcome) {
  if (outcome === "command_timed_out" || outcome === "timeout") return { ...OUTCOMES.expired, label: "Timed out" };
  if (cancelled) return OUTCOMES.cancelled;
  if (started === false) return { label: "Never started", tone: "bad", icon: "cross" };
  if (signal) return { label: signal, tone: "bad", icon: "cross" };
  if (typeof exitCode !== "number") return { label: "Result unknown", tone: "warn", icon: "question" };
  return { ...OUTCOMES[exitCode === 0 ? "success" : "failure"], label: `Exit ${exitCode}` };
}

/**
 * @param {Turn} turn
 * @returns {Status}
 */
export function turnStatus({ status, outcome, result }) {
  if (UNDER_WAY[status]) return UNDER_WAY[status];
  if (status === "waiting") return { label: "Waiting", tone: "warn", icon: "clock" };
  if (result && "exitCode" in result) return commandStatus(result, outcome);
  if (status === "failed") return OUTCOMES.failure;
  if (status === "superseded") return AT_REST.aborted;
  return OUTCOMES[outcome ?? ""] ?? unfamiliar(outcome ?? status);
}
