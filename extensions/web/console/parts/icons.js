import { svg } from "../lib/dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";

/** Strokes on a 24 by 24 grid. */
const PATHS = {
  again: "M19.5 12a7.5 7.5 0 1 1-2.6-5.7L20 9M20 4v5h-5",
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.3v.2",
  check: "m5 12.5 4.5 4.5L19 7.5",
  chevron: "m9 6 6 6-6 6",
  clock: `${RING}M12 7.5V12l3 2`,
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  cross: "M6 6l12 12M18 6 6 18",
  dot: "M12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 20h14",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  folder: "M3 5h6l2 3h10v11H3z",
  graph: "M3 17h18M3 17c10 0 6-10 18-10",
  info: `${RING}M12 11v5.5M12 7.6v.2`,
  more: "M5 11.5v1M12 11.5v1M19 11.5v1",
  question: `${RING}M9.5 9.5c0-3 5-3 5 0 0 1.8-2.5 1.8-2.5 4M12 16.8v.2`,
  shield: "M12 3 5 6v6c0 4.5 3 7.5 7 9 4-1.5 7-4.5 7-9V6zM9 12l2.2 2.2L15 10",
  spinner: "M12 4a8 8 0 1 1-8 8",
  stop: "M7 7h10v10H7z",
  terminal: "m5 7 5 5-5 5M12.5 17.5H19",
  user: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4.5 20.5c1-7 14-7 15 0",
};

/** @typedef {keyof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const attributes = { class: `icon icon-${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
