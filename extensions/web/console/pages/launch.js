// A launcher's form, drawn from its definition, beside the graph that it will run.
import { ApiError, change, getList } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { recall, remember } from "../lib/memory.js";
import { Fields, form } from "../parts/form.js";
import { drawGraph } from "../parts/graph.js";
import { live } from "../parts/live.js";
import { launchLink, nodePicker, readLiveNodes } from "../parts/node-picker.js";
import { button, pageHeader } from "../parts/widgets.js";

/** @import {Definition, Field, Values, Visit} from "../lib/types.js" */

const RECENT_MAX = 5;

/** No definition's field can have this name. */
const TITLE = "$title";

/**
 * @param {Definition} definition
 * @param {string | undefined} node
 * @param {Values} values
 */
async function launch(definition, node, { [TITLE]: title, ...input }) {
  try {
    return await change("/processes", { definition: definition.id, input, title, node });
  } catch (error) {
    const fault = error instanceof ApiError && error.errors.find(({ field }) => field === "title");
    if (fault && !definition.fields.some(({ name }) => name === "title")) fault.field = TITLE;
    throw error;
  }
}

/**
 * What sets one launch apart: the values that are not the defaults.
 * @param {Field[]} fields
 * @param {Values} values
 */
function describe(fields, values) {
  const own = fields.filter((field) => values[field.name] && values[field.name] !== String(field.default));
  return own.map(({ name, label }) => (values[name] === true ? label : values[name])).join(" · ");
}

/**
 * @param {Visit} visit
 * @param {Definition} definition
 * @param {string | undefined} node
 */
function drawForm({ me }, definition, node) {
  const described = [...definition.fields, { name: TITLE, type: "string", label: "Title" }];
  const fields = new Fields(described);
  const memory = `actor:${me.actor}:launch:${definition.id}`;
  /** @type {Values[]} */
  const recent = recall(memory);

  // Settings come back by themselves. A command or a switch does only when asked for.
  const settings = definition.fields.filter(({ type }) => type !== "text" && type !== "boolean");
  fields.set(Object.fromEntries(settings.map(({ name }) => [name, recent[0]?.[name]])));
  const chips = recent
    .filter((values) => describe(described, values))
    .map((values) => button(h("span", {}, describe(described, values)), () => fields.set(values), "chip"));

  /** @param {Values} values */
  const run = async (values) => {
    const { process } = await launch(definition, node, values);
    remember(memory, values, RECENT_MAX);
    location.hash = `#/processes/${process.id}`;
  };
  const recentRow = chips.length > 0 && h("div", "chips", h("span", {}, "Recent"), chips);
  const layout = [recentRow, h("div", "field-grid", fields.elements)];
  return form(fields, [{ label: "Launch", kind: "primary", run }], { layout });
}

/** @param {Visit} visit */
export function launchPage(visit) {
  const content = h("div");
  const update = async () => {
    if (content.hasChildNodes()) return;
    const node = visit.query.get("node") ?? undefined;
    const [definitions, nodes] = await Promise.all([getList("/definitions", { node }), readLiveNodes()]);
    /** @type {Definition | undefined} */
    const definition = definitions.items.find(({ id }) => id === visit.id);
    if (!definition) throw new ApiError(404, { detail: `There is no launcher “${visit.id}” that you may use.` });
    const picker = nodePicker(nodes, node ?? visit.me.node, (name) => location.assign(launchLink(visit.id, name)));
    const graph = h("section", "card padded stack", h("h2", {}, "Graph"), drawGraph(definition));
    visit.setTitle(definition.title);
    fill(
      content,
      pageHeader(definition.title, definition.description, picker),
      h("div", "split", h("div", "card padded", drawForm(visit, definition, node)), graph),
    );
  };
  return live(visit.signal, content, update, { concerns: () => false }).element;
}
