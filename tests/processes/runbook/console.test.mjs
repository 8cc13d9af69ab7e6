import { test } from "node:test";
import { button, configuration, Rig, see, skip } from "../../extensions/web/browser.mjs";
import { scratch } from "../../support/node/server.mjs";
import { runbooks, takeTour } from "./tour.mjs";

// The pages are never reloaded, so they must find the server again by themselves.
test("every kind of turn completes through the console, with a kill -9 in each", { skip }, async (t) => {
  const rig = new Rig();
  const folder = scratch("app");
  const config = configuration(folder);
  config.extensions.runbooks = runbooks;
  await rig.start(config);
  const launcher = await rig.open("oncall");
  const approver = await rig.open("lead");
  const waiting = (page, pattern) => page.locator(".needs-person").filter({ hasText: pattern });
  t.after(() => rig.stop());

  await takeTour(rig.server, folder, "web", {
    async launch(version) {
      await launcher.getByRole("link", { name: "Grand tour" }).click();
      await launcher.locator("[name=version]").fill(version);
      await button(launcher, "Launch").click();
      await approver.getByRole("region", { name: "Needs you" }).getByRole("link").first().click();
      await see(launcher, "It is waiting for lead.");
    },
    allow: (pattern) => button(waiting(approver, pattern), "Allow").click(),
    async answer(pattern, text) {
      await waiting(launcher, pattern).locator("[name=text]").fill(text);
      await waiting(launcher, pattern).locator(".primary").click();
    },
    seeCompleted: () => see(launcher.locator(".page-header"), "Completed"),
  });
});
