// A launcher's form, drawn from its definition, beside the graph that it will run.
import { ApiError, change, getList } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { recall, remember } from "../lib/memory.js";
import { Fields, form } from "../parts/form.js";
import { drawGraph } from "../parts/graph.js";
import { live } from "../parts/live.js";
import { button, pageHeader } from "../parts/widgets.js";

/** @import {Definition, Field, Values, Visit} from "../lib/types.js" */

const RECENT_MAX = 5;

// No definition's field can have these names.
const TITLE = "$title";
const NODE = "$node";

/**
 * @param {string[]} nodes
 * @param {string} here
 * @returns {Field[]}
 */
function commonFields(nodes, here) {
  const node = {
    name: NODE,
    type: "choice",
    label: "Node",
    choices: nodes,
    default: here,
    help: "The machine to run on.",
  };
  return [...(nodes.length > 1 ? [node] : []), { name: TITLE, type: "string", label: "Title" }];
}

/**
 * @param {Definition} definition
 * @param {Values} values
 */
async function launch(definition, { [TITLE]: title, [NODE]: node, ...input }) {
  try {
    return await change("/processes", { definition: definition.id, input, title, node });
  } catch (error) {
    for (const fault of error instanceof ApiError ? error.errors : []) {
      if (!definition.fields.some(({ name }) => name === fault.field)) fault.field = `$${fault.field}`;
    }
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
 * @param {string[]} nodes
 */
function drawForm({ me }, definition, nodes) {
  const described = [...definition.fields, ...commonFields(nodes, me.node)];
  const fields = new Fields(described);
  const memory = `actor:${me.actor}:launch:${definition.id}`;
  /** @type {Values[]} */
  const recent = recall(memory);

  // Settings come back by themselves. A command, and the machine that it runs on, only when asked for.
  const settings = definition.fields.filter(({ type }) => type !== "text" && type !== "boolean");
  fields.set(Object.fromEntries(settings.map(({ name }) => [name, recent[0]?.[name]])));
  const chips = recent
    .filter((values) => describe(described, values))
    .map((values) => button(h("span", {}, describe(described, values)), () => fields.set(values), "chip"));

  /** @param {Values} values */
  const run = async (values) => {
    const { process } = await launch(definition, values);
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
    const [definitions, nodes] = await Promise.all([getList("/definitions"), getList("/nodes")]);
    /** @type {Definition | undefined} */
    const definition = definitions.items.find(({ id }) => id === visit.id);
    if (!definition) throw new ApiError(404, { detail: `There is no launcher “${visit.id}” that you may use.` });
    const names = nodes.items.filter(({ up }) => up).map(({ name }) => name);
    const graph = h("section", "card padded stack", h("h2", {}, "Graph"), drawGraph(definition));
    visit.setTitle(definition.title);
    fill(
      content,
      pageHeader(definition.title, definition.description),
      h("div", "split", h("div", "card padded", drawForm(visit, definition, names)), graph),
    );
  };
  return live(visit.signal, content, update, { concerns: () => false }).element;
}
