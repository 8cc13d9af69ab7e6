import assert from "node:assert/strict";
import { test } from "node:test";
import { newDatabase, scratch, startServer } from "../../support/node/server.mjs";
import { runbooks, takeTour } from "./tour.mjs";

test("every kind of turn completes through a node that has no runbooks, with a kill -9 of the owner in each", async (t) => {
  const databaseUrl = newDatabase();
  const folder = scratch("app");
  const actors = { oncall: {}, lead: {} };
  const app = { path: folder, sandbox: "none", operators: ["oncall"], approvers: ["lead"] };
  const config = {
    extension_loading: { sources: ["hosted-workspace", "runbooks"] },
    commands: { shell: ["sh", "-c"] },
    actors,
    extensions: {
      runbooks,
      "hosted-workspace": { shell_enabled: true, approval_mode: "default", files_enabled: true, workspaces: { app } },
    },
  };
  const hub = await startServer({ name: "hub", databaseUrl, config: { extension_loading: { sources: [] }, actors } });
  const edge = await startServer({ name: "edge", databaseUrl, config });
  const oncall = await hub.tokenFor("oncall");
  const lead = await hub.tokenFor("lead");
  let path;
  t.after(() => Promise.all([hub.stop(), edge.stop()]));

  async function act(token, action, pattern, input) {
    const { turnId, actions } = await hub.get(path, token);
    assert(actions.some(({ id }) => id === action));
    const turn = await hub.get(`/turns/${turnId}`, token);
    assert.match(turn.question ?? turn.markdown, pattern);
    await hub.post(`${path}/actions/${action}`, { turnId, input }, token);
  }

  await takeTour(edge, folder, "api", {
    async launch(version) {
      const { process } = await hub.post(
        "/processes",
        { definition: "tour", node: "edge", input: { version } },
        oncall,
      );
      path = `/processes/${process.id}`;
    },
    allow: (pattern) => act(lead, "allow", pattern),
    answer: (pattern, text) => act(oncall, "answer", pattern, { text }),
    seeCompleted: async () => assert.equal((await hub.get(`${path}?wait=40`, oncall)).status, "completed"),
  });
});
