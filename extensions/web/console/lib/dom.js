// Builds elements. Strings only ever become text nodes or attribute values: nothing here parses markup.

/** @typedef {Node | string | number | null | undefined | false | Children} Child */
/** @typedef {{[index: number]: Child, length: number, flat: unknown}} Children An array; JSDoc cannot nest one. */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @param {Child[]} children
 * @returns {(Node | string)[]}
 */
function flatten(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return flatten(child);
    if (child === null || child === undefined || child === false || child === "") return [];
    return child instanceof Node ? child : String(child);
  });
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...flatten(children));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes | string} attributes A string is the class.
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (typeof value === "string" || typeof value === "number") element.setAttribute(name, String(value));
  }
  fill(element, children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes | string} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes | string} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Makes `nodes` the children, without moving those that are in place, so that focus and selection last.
 * @param {Element} parent
 * @param {Element[]} nodes
 */
export function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const node of nodes) {
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Gives a function that shows items as the parent's children, drawing again only those that changed.
 * @template T
 * @param {Element} parent
 * @param {(item: T) => string} keyOf
 * @param {(item: T) => Element} draw
 */
export function keyedList(parent, keyOf, draw) {
  /** @type {Map<string, {version: string, node: Element}>} */
  let shown = new Map();
  return (/** @type {T[]} */ items) => {
    const focusedKey = [...shown].find(([, { node }]) => node.contains(document.activeElement))?.[0];
    const before = shown;
    shown = new Map();
    for (const item of items) {
      const version = JSON.stringify(item);
      const old = before.get(keyOf(item));
      shown.set(keyOf(item), old?.version === version ? old : { version, node: draw(item) });
    }
    arrange(
      parent,
      [...shown.values()].map(({ node }) => node),
    );
    if (focusedKey && document.activeElement === document.body) {
      const control = shown.get(focusedKey)?.node.querySelector("a, button");
      if (control instanceof HTMLElement) control.focus({ preventScroll: true });
    }
  };
}

/**
 * Gives a function that redraws the element only when `version` differs from the last one.
 * @param {Element} element
 */
export function region(element) {
  let shown = "";
  return (/** @type {unknown[]} */ version, /** @type {() => Child} */ draw) => {
    const text = JSON.stringify(version);
    if (text !== shown) fill(element, draw());
    shown = text;
  };
}

let idCount = 0;
export const uniqueId = () => `id${++idCount}`;
