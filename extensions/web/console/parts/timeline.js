// A process's turns, oldest first. It starts with the newest few, so a long history opens at once.
import { get } from "../lib/api.js";
import { arrange, h } from "../lib/dom.js";
import { creditRequester, TurnView } from "./turn.js";
import { button } from "./widgets.js";

/** @import {List, Process, Turn} from "../lib/types.js" */

const PAGE_SIZE = 40;
const KEPT_WHILE_FOLLOWING = 200;

export class Timeline {
  /** @type {Turn[]} */
  turns = [];
  /** @type {Map<string, TurnView>} */
  #views = new Map();
  #list = h("ol", { class: "timeline", "aria-label": "Turns" });
  #earlier = button("Show earlier turns", () => this.#readEarlier(), "centered");
  /** @type {Process | null} */
  #process = null;

  /**
   * @param {string} processId
   * @param {AbortSignal} signal
   * @param {(turn: Turn) => unknown} runAgain
   */
  constructor(processId, signal, runAgain) {
    this.path = `/processes/${processId}/turns`;
    this.signal = signal;
    this.runAgain = runAgain;
    this.element = h("div", "stack", this.#earlier, this.#list);
  }

  /**
   * @param {import("../lib/api.js").Query} query
   * @returns {Promise<List<Turn>>}
   */
  #read(query) {
    return get(this.path, { limit: PAGE_SIZE, ...query }, this.signal);
  }

  /** Only the last turn can change. After a long absence, it starts afresh from the newest. */
  async readNews() {
    const last = this.turns.at(-1);
    const news = last && (await this.#read({ cursor: last.ordinal - 1 }));
    if (news && !news.nextCursor) this.turns = [...this.turns.slice(0, -1), ...news.items];
    else this.turns = (await this.#read({ order: "desc" })).items.reverse();
  }

  async #readEarlier() {
    const first = this.turns[0];
    const { items } = await this.#read({ order: "desc", cursor: first.ordinal });
    if (this.turns[0].id !== first.id || !this.#process) return;
    const anchor = [...this.#list.children].find((element) => element.clientHeight > 0) ?? this.#list;
    const before = anchor.getBoundingClientRect().top;
    this.turns = [...items.reverse(), ...this.turns];
    this.show(this.#process, false);
    window.scrollBy(0, anchor.getBoundingClientRect().top - before);
  }

  /**
   * @param {Process} process
   * @param {boolean} following Whether the reader is at the end, so that old turns can go unnoticed.
   */
  show(process, following) {
    if (following) this.turns = this.turns.slice(-KEPT_WHILE_FOLLOWING);
    const before = this.#views;
    this.#process = process;
    this.#views = new Map();
    for (const [index, turn] of this.turns.entries()) {
      const view = before.get(turn.id) ?? new TurnView(this.signal, this.runAgain);
      before.delete(turn.id);
      this.#views.set(turn.id, view);
      view.update(creditRequester(turn, this.turns[index - 1]), process);
    }
    for (const view of before.values()) view.dispose();
    arrange(
      this.#list,
      [...this.#views.values()].map(({ element }) => element),
    );
    this.#earlier.hidden = (this.turns[0]?.ordinal ?? 1) <= 1;
  }
}
