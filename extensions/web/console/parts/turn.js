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

/** @param {Turn} turn */
function drawMeta(turn) {
  const ms = turn.result?.durationMs ?? Date.parse(turn.endedAt ?? "") - Date.parse(turn.startedAt);
  return meta(
    turn.actor ?? turn.request?.requester,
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
  const note = decision?.note ?? answer?.text;
  return [
    message && notice(error ? "bad" : "quiet", capitalize(message)),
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
  const summary = h("summary", {}, meta(by, decision && time(decision.at, "clock")));
  return (
    request && h("details", { open: outcome !== "allow" }, summary, h("div", "stack", drawRequest(request, false)))
  );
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
    const isCommand = Boolean(turn.hasOutput) && !turn.blockedTurnId;
    const version = [turn.status, turn.summary, turn.stoppedBy, Boolean(turn.recovery), needsPerson];
    const isBare = !(turn.summary || turn.request || turn.question || turn.error || turn.markdown || needsPerson);

    const kind = isCommand ? "command" : isBare ? "bare" : "step";
    this.element.className = `turn ${kind} ${turn.status} ${status.tone} ${needsPerson ? "needs-person" : ""}`;
    if (isCommand) this.#updateOutput(turn);
    this.#show.head(version, () => this.#drawHead(turn, status, kind));
    this.#show.body(version, () => [
      turn.request && (turn.endedAt ? drawAnsweredRequest(turn) : drawRequest(turn.request, true)),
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
   * @param {import("./status.js").Status} status
   * @param {string} kind
   */
  #drawHead(turn, status, kind) {
    const marker = h("span", "turn-marker", icon(status.icon));
    if (kind === "bare") {
      return [
        marker,
        meta(words(turn.outcome ?? turn.status), turn.actor, time(turn.endedAt ?? turn.startedAt, "clock")),
      ];
    }
    const isCommand = kind === "command";
    const title =
      turn.request && !turn.endedAt ? words(turn.name) : (turn.question ?? turn.summary ?? words(turn.name));
    return [
      marker,
      h(isCommand ? "code" : "strong", "turn-title", visible(title)),
      badge({ label: status.label, tone: status.tone }),
      h("div", "turn-meta", drawMeta(turn), isCommand && this.#drawTools(turn)),
    ];
  }

  /** @param {Turn} turn */
  #drawTools(turn) {
    const { runAgain } = this;
    const again = runAgain && turn.result?.command && iconButton("again", "Run again", () => runAgain(turn));
    if (again) again.classList.add("again");
    const downloads = this.#streams
      .filter(({ stream }) => (turn.result ? turn.result[stream] : stream === "stdout"))
      .map(({ stream, download }) => {
        const label = `Download ${stream}`;
        return h(
          "a",
          { ...download, class: `button plain square ${stream}`, title: label, "aria-label": label },
          icon("download"),
        );
      });
    return h(
      "div",
      "turn-tools",
      again,
      iconButton("copy", "Copy the command", () => copy(turn.result?.command ?? turn.summary ?? "")),
      downloads,
    );
  }
}
