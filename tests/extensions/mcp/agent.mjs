// `turnout mcp` behind the official client.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { program } from "../../support/node/server.mjs";

/** `env` adds to the environment in which the program reaches the server with that token. */
export async function connectAgent(server, token, env = {}) {
  const client = new Client({ name: "test", version: "1" });
  const transport = new StdioClientTransport({
    command: program,
    args: ["mcp"],
    env: { ...server.clientEnvironment(token), ...env },
    stderr: "pipe",
  });
  const faults = [];
  transport.stderr.on("data", (text) => faults.push(String(text)));
  client.onerror = (error) => faults.push(error.message);
  await client.connect(transport);

  return {
    client,

    /** The tool's report, with `isError` added. */
    async call(name, args = {}, options = {}) {
      const result = await client.callTool({ name, arguments: args }, undefined, { timeout: 120_000, ...options });
      assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
      return { ...result.structuredContent, isError: result.isError };
    },

    /** Waits for as long as the report is pending, as an agent should. */
    async settle(report) {
      let latest = await report;
      while (latest.status === "pending") latest = await this.call("wait_for_result", { handle: latest.handle });
      return latest;
    },

    /** Fails if the program wrote to stderr (as a sanitizer does), or sent anything that the client refused. */
    async close() {
      await client.close();
      // The client drops a call's progress handler before it handles progress that arrived with the answer.
      assert.deepEqual(
        faults.filter((fault) => !fault.includes("progress notification for an unknown token")),
        [],
      );
    },
  };
}
