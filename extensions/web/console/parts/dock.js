// The bar under a timeline: the command box, the process's other actions, and Cancel.
import { act } from "../lib/api.js";
import { fill, h, region } from "../lib/dom.js";
import { visible } from "../lib/format.js";
import { recall, remember } from "../lib/memory.js";
import { askForAction, sendVerb, thenRefresh } from "./actions.js";
import { Fields } from "./form.js";
import { icon } from "./icons.js";
import { processStatus } from "./status.js";
import { badge, button, meta } from "./widgets.js";

/** @import {Action, Process, Turn, Values} from "../lib/types.js" */

const HISTORY_MAX = 100;

/**
 * Any action whose first field is `command` gets the command box.
 * @param {Process} process
 */
export const commandAction = (process) =>
  process.attention ? undefined : process.actions.find(({ fields }) => fields[0]?.name === "command");

class CommandBox {
  /** How far back in the history the box is; -1 for what was being typed. */
  #depth = -1;
  #draft = "";

  /**
   * @param {Action} action
   * @param {(values: Values) => Promise<unknown>} run
   * @param {() => string[]} history Newest first.
   */
  constructor(action, run, history) {
    this.history = history;
    this.fields = new Fields(action.fields);
    const [command, ...options] = this.fields.views;
    this.input = /** @type {HTMLTextAreaElement} */ (command.control);
    Object.assign(this.input, { rows: 1, placeholder: "Type a command", enterKeyHint: "send" });
    this.input.addEventListener("keydown", (event) => this.#onKey(event));

    this.input.addEventListener("input", () => this.#put(this.input.value));

    this.runButton = button("Run", () => this.fields.submit((values) => this.#send(values, run)), "primary");
    // Options last from one command to the next, so those in force show even when they are folded away.
    const summary = h("summary", {}, "Options");
    const oninput = () =>
      fill(summary, meta("Options", ...options.map((view) => view.get() && `${view.field.label}: ${view.get()}`)));
    const optionFields = h("div", { class: "option-fields", oninput }, this.fields.elements.slice(1));
    this.options = options.length > 0 && h("details", "options", summary, optionFields);
    this.element = h("div", "command-box", icon("chevron"), command.element, this.runButton);
  }

  /**
   * @param {Values} values
   * @param {(values: Values) => Promise<unknown>} run
   */
  async #send(values, run) {
    const sent = this.input.value;
    await run(values);
    // Whatever was typed while the request was on its way stays.
    if (this.input.value.startsWith(sent)) this.#put(this.input.value.slice(sent.length));
    this.#depth = -1;
    this.input.focus({ preventScroll: true });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { value, selectionStart } = this.input;
    if (event.isComposing || event.shiftKey || event.altKey) return;
    if (event.key === "Enter") {
      if (!event.repeat && value.trim()) this.runButton.click();
    } else if (event.key === "ArrowUp" && !value.slice(0, selectionStart).includes("\n")) {
      this.#browse(1);
    } else if (event.key === "ArrowDown" && !value.slice(selectionStart).includes("\n")) {
      this.#browse(-1);
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {number} step */
  #browse(step) {
    const history = this.history();
    const depth = this.#depth + step;
    if (depth < -1 || depth >= history.length) return;
    if (this.#depth === -1) this.#draft = this.input.value;
    this.#depth = depth;
    this.#put(history[depth] ?? this.#draft);
  }

  /**
   * Every line shows before it is run, also in browsers whose fields do not grow by themselves.
   * @param {string} text
   */
  #put(text) {
    if (text !== this.input.value) this.input.value = text;
    this.input.rows = text.split("\n").length;
  }
}

export class Dock {
  #status = h("div", "dock-status");
  #entry = h("div");
  #options = h("div", "dock-options");
  #others = h("div", "buttons");
  #show = { status: region(this.#status), others: region(this.#others) };
  /** @type {CommandBox | null} */
  #box = null;
  /** @type {Process | null} */
  #process = null;
  /** @type {Turn[]} */
  #turns = [];

  /**
   * @param {string} actor
   * @param {() => void} onRun
   */
  constructor(actor, onRun) {
    this.memory = `actor:${actor}:commands`;
    this.onRun = onRun;
    const footer = h("div", "dock-footer", this.#options, this.#others);
    this.element = h("section", { class: "dock", "aria-label": "Controls" }, this.#status, this.#entry, footer);
  }

  /**
   * @param {Process} process
   * @param {Turn[]} turns
   */
  update(process, turns) {
    const action = commandAction(process);
    const canCancel = process.can.includes("cancel");
    const others = process.attention ? [] : process.actions.filter((other) => other !== action);
    if (action && (!this.#box || this.#entry.hidden)) requestAnimationFrame(() => this.#takeFocus());
    this.#process = process;
    this.#turns = turns;

    // The box stays while a command runs, so that the next one can be typed.
    if (action && !this.#box) this.#makeBox(action);
    if (this.#box) this.#box.runButton.disabled = !action;
    this.#entry.hidden = this.#options.hidden = !this.#box || Boolean(process.attention) || !(action || canCancel);
    this.element.hidden = this.#entry.hidden && !canCancel && others.length === 0;
    this.element.classList.toggle("resting", Boolean(process.attention));

    // Cancel has a place of its own: where Run was, a second click would land on it.
    this.#show.status([process.turnId, process.turnStatus, canCancel], () => {
      const cancel = button(
        [icon("stop"), process.attention === "approval" ? "Cancel the request" : "Cancel"],
        () => sendVerb(process, "cancel", { turnId: process.turnId }),
        "danger",
      );
      const summary = h("code", {}, visible(turns.at(-1)?.summary?.slice(0, 200) ?? ""));
      return canCancel && [!process.attention && [badge(processStatus(process)), summary], cancel];
    });
    this.#show.others([process.turnId, others], () =>
      others.map((other) => button(other.label, () => askForAction(this.#process ?? process, other), "plain small")),
    );
  }

  /** @param {Action} action */
  #makeBox(action) {
    const history = () => {
      const here = this.#turns.flatMap(({ result }) => result?.command ?? []).reverse();
      return [...new Set([...here, ...recall(this.memory).map(String)])];
    };
    const box = new CommandBox(action, (values) => this.run(values), history);
    this.#box = box;
    fill(this.#entry, box.element, box.fields.alert);
    fill(this.#options, box.options);
  }

  /** Not from another control, and not on a touch screen, where the keyboard would cover the page. */
  #takeFocus() {
    const isFree = document.activeElement?.matches("body, main") && matchMedia("(pointer: fine)").matches;
    if (isFree) this.#box?.input.focus({ preventScroll: true });
  }

  /** @param {Values} values Those that the action has no field for are left out. */
  async run(values) {
    const process = this.#process;
    const action = process && commandAction(process);
    if (!process || !action) throw new Error("The process cannot take a command now.");
    const input = Object.fromEntries(action.fields.map(({ name }) => [name, values[name]]));
    await thenRefresh(process, act(process, action.id, input));
    remember(this.memory, values.command, HISTORY_MAX);
    this.onRun();
  }
}
