// One turn, drawn from whichever public details it carries. It knows no definition.
import { fill, h, region } from "../lib/dom.js";
import { capitalize, duration, time, visible, words } from "../lib/format.js";
import { drawAnswers } from "./actions.js";
import { drawRequest, whoMayAnswer } from "./approval.js";
import { icon } from "./icons.js";
import { OutputView } from "./output.js";
import { processStatus, turnStatus } from "./status.js";
import { badge, copy, facts, iconButton, meta, notice } from "./widgets.js";

/** @import {Process, Turn} from "../lib/types.js" */

/**
 * What the evidence does not settle about a turn's command.
 * @param {Turn} turn
 */
function whatIsUnknown({ result }) {
  if (!result || !("exitCode" in result) || result.started === false) return "";
  if (result.started === null) return "Whether the command started. It may have done none, some or all of its work.";
  if (result.exitCode === null && !result.signal) return "How the command ended, and how much of its work it did.";
  return result.exitCode === null ? "How much of its work the command had done when it was stopped." : "";
}

/** @param {Turn} turn */
export function drawEvidence(turn) {
  const list = facts([
    ["What is known", turn.recovery?.evidence],
    ["What is not", whatIsUnknown(turn)],
    ["What Turnout did", turn.recovery?.done],
  ]);
  list.classList.add("evidence");
  return list;
}

/**
 * @param {Turn} turn
 * @param {Process} process
 */
function drawMeta(turn, process) {
  const ms = turn.result?.durationMs ?? Date.parse(turn.endedAt ?? "") - Date.parse(turn.startedAt);
  return meta(
    process.revision && turn.name, // A file's author chose the name, so it says something.
    turn.request?.requester ?? turn.actor,
    time(turn.startedAt, "clock"),
    turn.endedAt ? (turn.hasOutput || ms >= 1000) && duration(ms) : time(turn.startedAt, "elapsed"),
    !turn.endedAt && turn.until && time(turn.until, "left"),
    turn.stoppedBy && `stopped by ${turn.stoppedBy}`,
  );
}

/** @param {Turn} turn */
function drawNotes(turn) {
  const { result, error, decision, answer, childId } = turn;
  const message = error ?? (turn.blockedTurnId ? null : result?.message);
  const repeatsEvidence = turn.recovery && message?.includes(turn.recovery.evidence);
  const note = decision?.note ?? answer?.text;
  return [
    message && !repeatsEvidence && notice(error ? "bad" : "quiet", capitalize(message)),
    result?.leftRunning && !message && notice("quiet", "The command left something running in the background."),
    turn.recovery && drawEvidence(turn),
    note && h("blockquote", {}, visible(note)),
    childId && h("a", { href: `#/processes/${childId}` }, "Open the child process"),
  ];
}

/** @param {Turn} turn */
function drawAnsweredRequest(turn) {
  const { request, decision, outcome } = turn;
  const by = decision ? `${turnStatus(turn).label} by ${decision.actor} through ${decision.surface}` : "The request";
  const subject = outcome === "allow" && turn.summary !== request?.command && visible(turn.summary ?? "");
  const summary = h("summary", {}, meta(subject, by, decision && time(decision.at, "clock")));
  return request && h("details", { open: outcome !== "allow" }, summary, h("div", "stack", drawRequest(request, turn)));
}

/**
 * A command has output. An allowed request, or a turn with nothing to tell, takes one line. The rest are steps.
 * @param {Turn} turn
 */
function kindOf(turn) {
  if (turn.hasOutput && !turn.blockedTurnId) return "command";
  if (turn.request && turn.outcome === "allow") return "allowed";
  return turn.summary || turn.request || turn.question || turn.error || turn.markdown ? "step" : "bare";
}

/** @param {Turn} turn */
function titleOf({ name, request, question, summary, blockedTurnId }) {
  if (request && summary === request.command) return `${request.requester} asks to run a command`;
  return blockedTurnId ? "Recovery" : (question ?? summary ?? words(name));
}

/**
 * The record of an allowed command names the approver. People want to know whose command it is.
 * @param {Turn} turn
 * @param {Turn | undefined} previous
 * @returns {Turn}
 */
export function creditRequester(turn, previous) {
  const requester = turn.kind !== "human" && previous?.request?.requester;
  return requester ? { ...turn, actor: requester } : turn;
}

export class TurnView {
  #head = h("div", "turn-head");
  #outputs = h("div", "outputs");
  #body = h("div", "turn-body stack");
  #answers = h("div", "turn-answers stack");
  #show = { head: region(this.#head), body: region(this.#body), answers: region(this.#answers) };
  /** @type {OutputView[]} */
  #streams = [];
  #left = new AbortController();

  /**
   * @param {AbortSignal} signal
   * @param {(turn: Turn) => unknown} [runAgain]
   */
  constructor(signal, runAgain) {
    this.signal = AbortSignal.any([signal, this.#left.signal]);
    this.runAgain = runAgain;
    this.element = h("li", {}, this.#head, this.#outputs, this.#body, this.#answers);
  }

  dispose() {
    this.#left.abort();
  }

  /**
   * @param {Turn} turn
   * @param {Process} process
   */
  update(turn, process) {
    const needsPerson = process.turnId === turn.id && Boolean(process.attention);
    const status = needsPerson && !turn.endedAt ? processStatus(process) : turnStatus(turn);
    const version = [turn.status, turn.summary, turn.actor, turn.stoppedBy, Boolean(turn.recovery), needsPerson];
    const kind = needsPerson && kindOf(turn) === "bare" ? "step" : kindOf(turn);

    this.element.className = `turn ${kind} ${turn.status} ${status.tone} ${needsPerson ? "needs-person" : ""}`;
    if (kind === "command") this.#updateOutput(turn);
    this.#show.head(version, () => this.#drawHead(turn, process, status, kind));
    this.#show.body(version, () => [
      turn.request && (turn.endedAt ? drawAnsweredRequest(turn) : drawRequest(turn.request, turn)),
      !turn.summary && !turn.request && !turn.question && turn.markdown && h("pre", {}, turn.markdown),
      drawNotes(turn),
    ]);
    this.#show.answers([needsPerson && process.actions], () => {
      if (!needsPerson) return null;
      return process.actions.length ? drawAnswers(process) : notice("quiet", whoMayAnswer(turn));
    });
  }

  /** @param {Turn} turn */
  #updateOutput(turn) {
    if (this.#streams.length === 0) {
      this.#streams = [new OutputView(turn.id, "stdout", this.signal), new OutputView(turn.id, "stderr", this.signal)];
      fill(this.#outputs, this.#streams[0].element, this.#streams[1].element);
    }
    for (const stream of this.#streams) stream.update(turn);
  }

  /**
   * @param {Turn} turn
   * @param {Process} process
   * @param {import("./status.js").Status} status
   * @param {string} kind
   */
  #drawHead(turn, process, status, kind) {
    const marker = h("span", "turn-marker", icon(kind === "allowed" ? "shield" : status.icon));
    if (kind === "allowed") return marker;
    if (kind === "bare") {
      const event = turn.ordinal === 1 ? "Launched" : words(turn.outcome ?? turn.status);
      return [marker, meta(event, turn.actor, time(turn.endedAt ?? turn.startedAt, "clock"))];
    }
    const isCommand = kind === "command";
    return [
      marker,
      badge({ label: status.label, tone: status.tone }),
      h(isCommand ? "code" : "strong", "turn-title", visible(titleOf(turn))),
      h("div", "turn-meta", drawMeta(turn, process), isCommand && this.#drawTools(turn)),
    ];
  }

  /** @param {Turn} turn */
  #drawTools(turn) {
    const { runAgain } = this;
    const again = runAgain && turn.result?.command && iconButton("again", "Run again", () => runAgain(turn), "again");
    const downloads = this.#streams
      .filter(({ stream }) => (turn.result ? turn.result[stream] : stream === "stdout"))
      .map(({ stream, download }) => iconButton("download", `Download ${stream}`, download, stream));
    return h(
      "div",
      "turn-tools",
      again,
      iconButton("copy", "Copy the command", () => copy(turn.result?.command ?? turn.summary ?? "")),
      downloads,
    );
  }
}
