import { h } from "../lib/dom.js";
import { time, visible } from "../lib/format.js";
import { icon } from "./icons.js";
import { processStatus } from "./status.js";
import { badge, meta } from "./widgets.js";

/** @import {Definition, Process} from "../lib/types.js" */

/**
 * A process in a list.
 * @param {Process} process
 * @param {Definition[]} definitions
 * @param {string} [detail] What it is waiting for, or running.
 */
export function drawProcessRow(process, definitions, detail) {
  const status = processStatus(process);
  const kind = definitions.find(({ id }) => id === process.definition)?.title ?? process.definition;
  const text = h(
    "span",
    "row-text",
    h("strong", {}, visible(process.title)),
    detail && detail !== process.title && h("code", {}, visible(detail.slice(0, 300))),
    meta(
      kind !== process.title && kind,
      process.owner,
      process.node,
      process.archived && "archived",
      time(process.updatedAt, "ago"),
    ),
  );
  const link = { href: `#/processes/${process.id}`, class: "row" };
  const marker = h("span", `row-marker ${status.tone}`, icon(status.icon));
  return h("li", {}, h("a", link, marker, text, badge({ label: status.label, tone: status.tone })));
}
