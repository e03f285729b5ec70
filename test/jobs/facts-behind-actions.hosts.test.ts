import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { HostFolder } from "../../functions/engine/journal/host-folder.ts";
import { TOPICS } from "../../functions/ports/bus.ts";
import { newWorld } from "../support/world.ts";

afterEach(() => vi.restoreAllMocks());

/** Runs a command, and then a state whose file was right before the command. */
async function commandThenFile(command, prepare = () => {}) {
  const sls = `first: {cmd.run: [name: '${command}']}\nsecond: {file.managed: [name: {{ grains.home }}/f, contents: right]}`;
  const world = await newWorld({ hosts: ["h1"], files: { "states/top.sls": "base: {'*': [a]}", "states/a.sls": sls } });
  const file = join(world.homeOf("h1"), "f");
  writeFileSync(file, "right\n");
  prepare(file);
  await world.publish(TOPICS.jobs, { requestId: "r", target: "*", function: "state.apply" });
  await world.settle();
  return { run: await world.get("runs", "h1", "request:r"), text: readFileSync(file, "utf8") };
}

test("the facts that are asked for behind an action are those of the host after it", async () => {
  expect(await commandThenFile("sleep 0.3; echo wrong >f")).toMatchObject({
    run: { status: "succeeded", states: { changed: 2 } },
    text: "right\n",
  });
});

test("they are not used if the action has left the host shutting down", async () => {
  const loseFileInRestart = (file) =>
    vi.spyOn(HostFolder.prototype, "run").mockImplementationOnce(async function (lockName, ...rest) {
      const ending = await this.run(lockName, ...rest);
      // Requests are answered in order, so after this one the facts have been read.
      await this.renew(lockName);
      rmSync(file);
      return { ...ending, isGoingDown: true };
    });
  expect(await commandThenFile("true", loseFileInRestart)).toMatchObject({
    run: { status: "succeeded", attempt: 2, states: { changed: 2 } },
    text: "right\n",
  });
});
