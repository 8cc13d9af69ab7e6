import assert from "node:assert/strict";
import { test } from "node:test";
import { LEAD, ONCALL, Rig } from "../../extensions/telegram/rig.mjs";
import { runbooks, takeTour } from "./tour.mjs";

test("every kind of turn completes through Telegram, with a kill -9 in each", async (t) => {
  const rig = await Rig.start({ sources: ["hosted-workspace", "runbooks"], extensions: { runbooks } });
  const { telegram } = rig;
  let thread;
  t.after(() => rig.stop());

  await takeTour(rig.server, rig.folder, "telegram", {
    async launch(version) {
      const menu = await rig.ask(ONCALL, "/launch", /What will you launch/);
      telegram.say(ONCALL, version, { replyTo: await rig.tap(ONCALL, menu, "Grand tour", /Version/) });
    },
    async allow(pattern) {
      const request = await telegram.waitFor(pattern, { button: "Allow" });
      thread = request.thread;
      assert.equal(await telegram.press(LEAD, request, "Allow"), "Done.");
    },
    async answer(pattern, text) {
      telegram.say(ONCALL, text, { replyTo: await telegram.waitFor(pattern, { button: "Answer" }) });
    },
    seeCompleted: () => telegram.waitFor(/Completed/, { thread }),
  });
});
