// One process: its timeline and controls, beside its graph.
import { get } from "../lib/api.js";
import { h, region } from "../lib/dom.js";
import { time, visible, words } from "../lib/format.js";
import { drawVerbs } from "../parts/actions.js";
import { commandAction, Dock } from "../parts/dock.js";
import { drawGraph } from "../parts/graph.js";
import { icon } from "../parts/icons.js";
import { live } from "../parts/live.js";
import { readLiveNodes } from "../parts/node-picker.js";
import { processStatus } from "../parts/status.js";
import { Timeline } from "../parts/timeline.js";
import { badge, button, copy, facts, menu, meta, notice, pageHeader } from "../parts/widgets.js";

/** @import {Definition, Process, Turn, Visit} from "../lib/types.js" */

const NEAR_PX = 60;
const NODE_CHECK_MS = 15_000; // The change feed says nothing of a node that goes down or comes back.

/**
 * Keeps the end of the timeline in view as it grows, until the reader scrolls away from it.
 * @param {HTMLElement} column
 * @param {AbortSignal} signal
 */
function followEnd(column, signal) {
  const overhang = () => column.getBoundingClientRect().bottom - window.innerHeight;
  const follower = {
    following: true,
    resume() {
      follower.following = true;
      // A request is read from its first line, however long it is.
      const top = column.querySelector(".needs-person")?.getBoundingClientRect().top ?? Number.POSITIVE_INFINITY;
      const distance = Math.min(overhang(), top - NEAR_PX);
      if (distance > 0) window.scrollBy(0, distance);
    },
  };
  let lastY = window.scrollY;
  const onScroll = () => {
    if (overhang() < NEAR_PX) follower.following = true;
    else if (window.scrollY < lastY) follower.following = false;
    lastY = window.scrollY;
  };
  const observer = new ResizeObserver(() => follower.following && follower.resume());
  observer.observe(column);
  window.addEventListener("scroll", onScroll, { signal, passive: true });
  signal.addEventListener("abort", () => observer.disconnect());
  return follower;
}

/**
 * @param {Process} process
 * @param {Definition | null} definition
 */
function drawHeader(process, definition) {
  const hasFiles = definition?.queries?.includes("files");
  const kind = definition?.title ?? process.definition;
  const lead = [
    badge(processStatus(process)),
    meta(kind !== process.title && kind, process.owner, process.node, process.archived && "archived"),
  ];
  return pageHeader(
    visible(process.title),
    lead,
    hasFiles && h("a", { class: "button", href: `#/processes/${process.id}/files` }, icon("folder"), "Files"),
    menu(
      icon("more"),
      "More",
      button("Copy the link", () => copy(location.href), "plain"),
      drawVerbs(process),
    ),
  );
}

/** @param {Process} process */
function drawDetails(process) {
  const { cwd, defaultCwd } = process.state;
  const { defaultCwd: _, ...settings } = process.params;
  const params = Object.entries(settings).flatMap(([name, value]) =>
    value && typeof value === "object" && !Array.isArray(value) ? Object.entries(value) : [[name, value]],
  );
  /** @param {unknown} value */
  const show = (value) => (value === true ? "yes" : value ? visible([value].flat().join(", ")) : null);
  return facts([
    ["Started", time(process.createdAt, "clock")],
    ["Directory", show(cwd ?? defaultCwd)],
    ["Parent", process.parentId && h("a", { href: `#/processes/${process.parentId}` }, "Open the parent process")],
    ...params.map(([name, value]) => /** @type {[string, any]} */ ([words(String(name)), show(value)])),
    ["Id", process.id],
  ]);
}

/**
 * The API leaves out an action that it would refuse, without saying why. A console with no box needs some word.
 * @param {Process} process
 * @param {Definition | null} definition
 */
function explainMissingBox(process, definition) {
  const edges = definition?.turns.find(({ name }) => name === process.selectedTurn)?.edges;
  if (process.status !== "waiting" || commandAction(process) || !edges?.some(({ on }) => on === "run_command"))
    return null;
  const workspace = h("a", { href: `#/workspaces?node=${process.node}` }, "its workspace");
  const cause = process.params.workspace ? [", or ", workspace, " takes none at present"] : [];
  return notice("quiet", "You cannot run a command here: your role does not allow it", cause, ".");
}

/** @param {Turn} turn */
function valuesToRepeat({ result }) {
  const { command = "", cwd = "", timeoutMs } = result ?? {};
  return { command, cwd, timeoutSeconds: timeoutMs ? timeoutMs / 1000 : "" };
}

/** @param {Visit} visit */
export function processPage({ id, me, signal, setTitle }) {
  const [header, hint, graph, details] = [h("div"), h("div", "hint"), h("div"), h("div")];
  const show = { header: region(header), hint: region(hint), graph: region(graph), details: region(details) };
  const dock = new Dock(me.actor, () => follower.resume());
  const timeline = new Timeline(id, signal, (turn) => dock.run(valuesToRepeat(turn)));
  const column = h("div", "turns", timeline.element, hint, dock.element);
  const follower = followEnd(column, signal);
  const aside = h(
    "aside",
    { class: "stack", tabindex: 0, "aria-label": "Graph and details" },
    h("section", "card padded stack", h("h2", {}, "Graph"), graph),
    h("section", "card padded stack", h("h2", {}, "Details"), details),
  );
  const announcement = h("p", { class: "unseen", role: "status" });
  const content = h("div", "process", header, announcement, h("div", "split", column, aside));
  /** @type {Definition | null} */
  let definition = null;

  const update = async () => {
    // In this order, so that the controls never belong to an older turn than the last one shown.
    await timeline.readNews();
    /** @type {Process} */
    const process = await get(`/processes/${id}`, {}, signal);
    // History still reads when its node is down, or its definition is no longer loaded.
    const nodeIsDown = process.node !== me.node && !(await readLiveNodes()).includes(process.node);
    if (!nodeIsDown) definition ??= await get(`/processes/${id}/definition`).catch(() => null);
    if (signal.aborted) return;
    const { label } = processStatus(process);
    setTitle(process.title);
    timeline.show(process, follower.following);
    dock.update(process, timeline.turns);
    column.classList.toggle("takes-commands", Boolean(commandAction(process)));
    if (announcement.textContent !== label) announcement.textContent = label;
    show.header([process.title, label, process.can, process.archived, nodeIsDown, !definition], () => [
      drawHeader(process, definition),
      nodeIsDown && notice("warn", `The node ${process.node} is down. This is what it last recorded.`),
    ]);
    show.hint(
      [process.turnId, process.actions, nodeIsDown],
      () => !nodeIsDown && explainMissingBox(process, definition),
    );
    show.details([process.params, process.state], () => drawDetails(process));
    show.graph([process.lastSeq, !definition, timeline.turns[0]?.id, timeline.turns.at(-1)?.id], () =>
      definition ? drawGraph(definition, process, timeline.turns) : h("p", "lead", "Its definition is not available."),
    );
  };
  return live(signal, content, update, { concerns: (changed) => changed.has(id), restMs: 80, everyMs: NODE_CHECK_MS })
    .element;
}

/**
 * A link that names a turn leads to its process.
 * @param {Visit} visit
 */
export function turnPage({ id, signal }) {
  const update = async () => location.replace(`#/processes/${(await get(`/turns/${id}`, {}, signal)).processId}`);
  return live(signal, h("div"), update).element;
}
