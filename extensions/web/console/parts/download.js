// Saves a command's stream to a file. A reply stops at a gap, and a browser would save it as if it were whole.
import { ApiError, apiUrl, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask } from "./form.js";

/**
 * @param {string} path
 * @param {string} stream
 * @param {number} offset
 */
async function isKept(path, stream, offset) {
  try {
    await (await request("GET", path, { query: { stream, offset, wait: 0 } })).body?.cancel();
    return true;
  } catch (error) {
    if (error instanceof ApiError && error.code === "output_gone") return false;
    throw error;
  }
}

/**
 * The server keeps a start and a tail, so the stream is whole if the byte before the tail is there.
 * @param {string} path
 * @param {string} stream
 */
async function isWhole(path, stream) {
  const tail = await request("GET", path, { query: { stream, latest: true, wait: 0 } });
  const tailOffset = Number(tail.headers.get("Turnout-Next-Offset")) - (await tail.arrayBuffer()).byteLength;
  return tailOffset === 0 || isKept(path, stream, tailOffset - 1);
}

/**
 * @param {string} turnId
 * @param {"stdout" | "stderr"} stream
 */
export async function downloadOutput(turnId, stream) {
  const path = `/turns/${turnId}/output`;
  /** @type {(suffix: string, latest?: boolean) => HTMLAnchorElement} */
  const link = (suffix, latest) =>
    h("a", { href: apiUrl(path, { stream, latest }), download: `${turnId}.${stream}${suffix}.log` });
  if (await isWhole(path, stream)) return link("").click();

  const hasStart = await isKept(path, stream, 0);
  ask({
    title: "Part of this output was not kept",
    text: hasStart
      ? "It outgrew the server's commands.log_limit, so the middle is missing. The start and the last 128 KiB remain."
      : "The server no longer has its log, or was set to keep none. The last 128 KiB remain.",
    fields: hasStart
      ? [{ name: "part", type: "choice", label: "Part", choices: ["start", "end"], default: "start" }]
      : [],
    label: hasStart ? "Download" : "Download the end",
    run: async ({ part = "end" }) => link(`.${part}`, part === "end").click(),
  });
}
