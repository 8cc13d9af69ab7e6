// Who did what, when and through which surface.
import { h } from "../lib/dom.js";
import { time, visible, words } from "../lib/format.js";
import { liveList, tableRow } from "../parts/live.js";
import { badge, emptyState, pageHeader } from "../parts/widgets.js";

/** @import {Visit} from "../lib/types.js" */
/**
 * @typedef {{id: string, at: string, actor: string, via: string | null, surface: string, verb: string,
 *   action: string | null, processId: string | null, refusal: string | null,
 *   detail: Record<string, string | null> | null}} Entry
 */

const COLUMNS = ["When", "Who", "Through", "Did", "To"];

/** @param {Entry} entry */
function drawEntry({ at, actor, via, surface, verb, action, processId, refusal, detail }) {
  const { title, summary, note, label, actor: holder, tokenId, node } = detail ?? {};
  const subject = visible(title ?? ([holder, label, node].filter(Boolean).join(" · ") || tokenId) ?? "");
  return tableRow(COLUMNS, [
    time(at, "clock"),
    [h("strong", {}, actor), via && ` via ${via}`],
    surface,
    [words(action ?? verb), " ", refusal && badge({ label: `Refused: ${words(refusal).toLowerCase()}`, tone: "bad" })],
    [
      processId ? h("a", { href: `#/processes/${processId}` }, title ? subject : processId) : subject,
      summary && summary !== title && h("code", "audit-detail", visible(summary)),
      note && h("q", "audit-detail", visible(note)),
    ],
  ]);
}

/** @param {Visit} visit */
export function auditPage({ me, signal }) {
  const names = (me.actors ?? []).map((name) => new Option(name, name));
  /** @type {HTMLSelectElement} */
  const actor = h("select", { "aria-label": "Actor", oninput: () => list.refresh() }, new Option("Anyone", ""), names);
  const list = liveList(signal, {
    path: "/audit",
    query: () => ({ actor: actor.value }),
    columns: COLUMNS,
    key: (/** @type {Entry} */ entry) => entry.id,
    draw: drawEntry,
    empty: () => emptyState("clock", "No entries", "Each act is listed here as it happens."),
  });
  const lead = "Every act and every refused decision, newest first. Entries outlive their process.";
  return h("div", {}, pageHeader("Audit trail", lead, actor), list.element);
}
