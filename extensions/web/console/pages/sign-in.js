// Trades a token or a one-time link for a cookie that scripts cannot read. The token itself is never stored.
import { request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { Fields, form } from "../parts/form.js";
import { notice } from "../parts/widgets.js";

/** @param {string} token */
export function openSession(token) {
  return request("POST", "/session", { body: { token: token.trim().replace(/^.*#login=/, "") } });
}

/**
 * @param {string} problem Why the person is here, if not simply because they are new.
 * @param {() => Promise<void>} onSignedIn
 */
export function signInPage(problem, onSignedIn) {
  const fields = new Fields([{ name: "token", type: "password", label: "Token", required: true }]);
  const run = (/** @type {import("../lib/types.js").Values} */ { token }) =>
    openSession(String(token)).then(onSignedIn);
  fill(fields.alert, problem && notice("warn", problem));
  requestAnimationFrame(() => fields.views[0].control.focus());
  return h(
    "main",
    "sign-in",
    h("img", { src: "console/icon.svg", alt: "", width: 52, height: 52 }),
    h("h1", {}, "Sign in to Turnout"),
    h("div", "card padded", form(fields, [{ label: "Sign in", kind: "primary", run }])),
    h("p", "lead", "No token at hand? For a one-time link, run"),
    h("code", "command-block", "turnout login --web"),
  );
}
