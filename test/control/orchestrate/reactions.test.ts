import { expect, test } from "vitest";
import { newWorld } from "../../support/world.ts";
import { callRunner, handleOn } from "./support.ts";

const PASS_ON = "runner.state.orchestrate: [args: [mods: FILE, pillar: {who: {{ data.who | json }}, hosts: 'web*'}]]";

/** Sends an event to a reactor with this reaction, and gives the world and what it started. */
async function reactTo(who, reaction, sls = "") {
  const world = await newWorld({
    files: {
      master: "reactor: [go: [salt://react.sls]]",
      "states/react.sls": `r: {${reaction}}`,
      "states/orch.sls": sls,
      "states/outer.sls": "in: {salt.runner: [name: state.orch, mods: orch, pillar: {{ pillar | json }}]}",
    },
  });
  await callRunner(world, "event.send", ["go", { who }]);
  const job = (await world.all("jobs")).find(({ id }) => id.startsWith("reactor:"));
  return { world, run: job && handleOn(world, job.id) };
}

const NOTICE = "say:\n  test.show_notification:\n    - text: {{ pillar.who }}";
const AIMED = "ping: {salt.state: [tgt: {{ pillar.who | json }}, sls: orch, expect_minions: False]}";
const NEW_STEP = "x\nmine:\n  salt.runner: [name: event.send, tag: stolen]";

const cases = [
  ["a plain name as a target", "web-1", AIMED, true],
  ["the reactor's own pattern as a target", "a, b!", AIMED.replace("pillar.who", "pillar.hosts"), true],
  ["any text as data", NEW_STEP, NOTICE.replace("who", "who | json"), true],
  ["text that writes a step", NEW_STEP, NOTICE, false],
  ["a pattern as a target", "*", AIMED, false],
  [
    "a keyword among a function's arguments",
    "runas=root",
    "f: {salt.function: [name: test.arg, tgt: a, arg: [{{ pillar.who | json }}]]}",
    false,
  ],
];
for (const [title, who, sls, isAllowed] of cases) {
  test.each(["orch", "outer"])(`an event ${isAllowed ? "may" : "may not"} give %s ${title}`, async (file) => {
    const { world, run } = await reactTo(who, PASS_ON.replace("FILE", file), sls);
    expect(await run.status()).toBe(isAllowed ? "succeeded" : "failed");
    expect(JSON.stringify(await run.result()).includes("event-injection")).toBe(!isAllowed);
    expect(world.events.map(({ tag }) => tag)).not.toContain("stolen");
  });
}

test.each([
  ["web-1,web-2", "runner.cloud.destroy: [instances: {{ data.who | json }}]", "event-injection"],
  ["x", "runner.secrets.rotate: []", "unknown-function"],
])("the event %s is refused for %s", async (who, reaction, code) => {
  const { world, run } = await reactTo(who, reaction);
  expect([run, (await world.all("refusals")).map((refusal) => refusal.code)]).toEqual([undefined, [code]]);
});

test("a loop through a runner ends", async () => {
  const { world } = await reactTo("x", "runner.event.send: [tag: go]");
  expect(await world.all("jobs")).toHaveLength(5);
  expect((await world.all("refusals")).map(({ code }) => code)).toEqual(["reactor-loop"]);
});
