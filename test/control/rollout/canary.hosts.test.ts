import { describe, expect, test } from "vitest";
import { compareRevisions } from "../../../functions/control/rollout/compare.ts";
import { rollBack } from "../../../functions/control/rollout/revisions.ts";
import { setPause } from "../../../functions/hosts/pauses.ts";
import { startJob } from "../../../functions/jobs/start-job.ts";
import { Dict } from "../../../functions/language/values/value.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { newRolloutWorld, tree } from "../../support/rollouts.ts";
import { dyingAt } from "../../support/world.ts";

const CANARY = { canary: "canary" };

const current = (world) => world.services.revisions.current();
const story = (world, { id }) =>
  world.events.filter(({ tag }) => tag.startsWith(`seaspray/rollout/${id}/`)).map(({ tag }) => tag.split("/").at(-1));
const pause = (world, host) =>
  setPause(
    world.services.store,
    [host],
    {
      reason: "incident",
      user: "ops",
      since: new Date(0),
      until: new Date("2031-01-01"),
    },
    world.services.clock.now(),
  );

describe("a push that is checked", () => {
  const everything = (world) => Promise.all(["revisions", "blobs", "hosts", "rollouts"].map((name) => world.all(name)));

  test.each([
    ["a state that does not exist", { "states/app.sls": "a: pkg.instaled" }, /app.sls:1.*pkg.installed/s],
    [
      "a reactor that does not parse",
      { master: "reactor: [{a: salt://r.sls}]", "states/r.sls": "{% if %}" },
      /r.sls:1.*template-syntax/,
    ],
    [
      "a wheel reaction",
      { master: "reactor: [{a: r.sls}]", "r.sls": "a:\n  wheel.key.accept:\n" },
      /r.sls:2.*wheel.key.accept/,
    ],
    ["a reactor file that is missing", { master: "reactor: [{a: salt://ap.sls}]" }, /master:1.*salt:\/\/app.sls/s],
    ["a reactor setting that is no list", { master: "reactor: {a: b}" }, /master:1.*must be a list/],
  ])("changes nothing for %s", async (_title, files, message) => {
    const world = await newRolloutWorld(["canary"]);
    const before = await everything(world);
    await expect(world.pushWith({ roster: "", ...files }, { checks: true })).rejects.toThrow(message);
    expect(await everything(world)).toEqual(before);
  });

  test("goes by the grains that the project has stored, and does not take a reactor for a state", async () => {
    const world = await newRolloutWorld(["canary"]);
    const files = {
      "states/app.sls": "a: {{ 'pkg.instaled' if grains.machine_id == '0' * 32 else 'test.nop' }}",
      "states/r.sls": "a:\n  local.test.ping:\n    - tgt: {{ data.id }}",
      master: "reactor: [{a: salt://r.sls}]",
    };
    await expect(world.pushWith(files, { checks: true })).rejects.toThrow("--skip-check");
    await world.job("*", "grains.items");
    expect(await world.pushWith(files, { checks: true })).toMatchObject({ status: "promoted" });
  });
});

test("a revision is tried on the canaries alone, whom older jobs leave be, and is current once they pass", async () => {
  const world = await newRolloutWorld();
  const rollout = await world.pushWith(tree("v2"), CANARY);
  await world.ticks(1);
  await world.job("*", "state.apply");
  expect([world.versionOn("canary"), world.versionOn("other")]).toEqual(["v2", "v1"]);
  await world.ticks(1);
  expect(await current(world)).toMatchObject({ id: rollout.revision });
  expect(story(world, rollout)).toEqual(["testing", "promoted"]);
  expect(await world.all("rollouts", { orderBy: ["dueAt", "asc"] })).toEqual([]);
});

test("a revision that fails is withdrawn, and no late job brings it back", async () => {
  const world = await newRolloutWorld();
  const rollout = await world.pushWith(tree("v2", ["canary"]), { canary: "*" });
  await world.ticks(3);
  expect(await world.get("rollouts", rollout.id)).toMatchObject({
    status: "withdrawn",
    cause: "Not every canary passed: canary (failed).",
    unrestored: [],
  });
  expect(story(world, rollout)).toEqual(["testing", "withdrawn", "restored"]);
  const revision = { ...(await world.services.revisions.get(rollout.revision)), since: rollout.startedAt };
  const call = { function: "state.apply", args: [], kwargs: new Dict() };
  const late = { id: "late", origin: "message", user: "", target: "*", targetType: "glob", whenBusy: "wait" };
  await startJob({ ...late, call, revision, publishedAt: world.services.clock.now() }, world.services);
  await world.settle();
  expect([world.versionOn("canary"), world.versionOn("other"), (await current(world)).id]).toEqual([
    "v1",
    "v1",
    world.first,
  ]);
});

test.each([
  ["is out of reach", (world) => world.stopHost("canary"), "canary (unreachable)"],
  ["is paused after the push", (world) => pause(world, "canary"), "canary (skipped)"],
  ["is not reached for two hours", (world) => world.advance(7200), "canary (expired)"],
  [
    "leaves the roster",
    (world) => world.services.store.commit([{ key: { collection: "hosts", id: "canary" } }]),
    "No host matches",
  ],
])("a canary that %s lets nothing through", async (_title, mishap, cause) => {
  const world = await newRolloutWorld(["canary"]);
  const { id } = await world.pushWith(tree("v2"), CANARY);
  await mishap(world);
  await world.ticks(2);
  expect(await world.get("rollouts", id)).toMatchObject({
    cause: expect.stringContaining(cause),
    finishedAt: expect.any(Date),
  });
  expect([(await current(world)).id, world.versionOn("canary")]).toEqual([world.first, undefined]);
});

test("a canary that matches no host, or a paused one, is refused; one that turns out to match none is withdrawn", async () => {
  const world = await newRolloutWorld();
  await pause(world, "other");
  await expect(world.pushWith(tree("v2"), { canary: "nobody" })).rejects.toThrow("No host matches the canary");
  await expect(world.pushWith({}, { canary: "*" })).rejects.toThrow("paused canary cannot try the revision: other");
  await expect(world.pushWith({}, { canary: "G@kernel:Linux" })).rejects.toThrow("No host matches the canary");
  const { id } = await world.pushWith({}, { canary: "G@home:*/canary and not G@kernel:*" });
  await world.ticks(2);
  expect(await world.get("rollouts", id)).toMatchObject({ status: "withdrawn", cause: "No canary tried it." });
  expect((await current(world)).id).toBe(world.first);
});

test("a second push ends the first one's trial and restores its canaries, but the same push joins it", async () => {
  const world = await newRolloutWorld();
  const first = await world.pushWith(tree("v2"), CANARY);
  await world.ticks(1);
  expect((await world.pushWith({}, CANARY)).id).toBe(first.id);
  const second = await world.pushWith(tree("v3"), { canary: "other" });
  await world.ticks(2);
  expect([story(world, first), story(world, second)]).toEqual([
    ["testing", "replaced", "restored"],
    ["testing", "promoted"],
  ]);
  expect([world.versionOn("canary"), world.versionOn("other")]).toEqual(["v1", "v3"]);
});

test("a rollback withdraws a trial, or else goes back one push, and `since` rises though the clock goes back", async () => {
  const world = await newRolloutWorld([]);
  const times = [];
  const note = async () => {
    world.advance(-1);
    const { id, since } = await current(world);
    times.push(since.getTime());
    return id;
  };
  await world.addHosts(["canary"]);
  const good = await world.pushWith(tree("v2"));
  await note();
  times.push((await world.pushWith(tree("v3"), CANARY)).startedAt.getTime());
  await rollBack(undefined, "ops", world.services);
  expect(await note()).toBe(good.revision);
  await rollBack(undefined, "ops", world.services);
  expect(await note()).toBe(good.previous);
  await rollBack(good.revision.slice(0, 8), "ops", world.services);
  expect(await note()).toBe(good.revision);
  expect(times).toEqual([...new Set(times)].toSorted((one, other) => one - other));
  await world.ticks(1);
  expect(await world.all("jobs")).toEqual([]);
});

test.each([
  ["passes", [], "promoted"],
  ["fails", ["canary"], "withdrawn"],
])(
  "a canary that %s ends the same, whichever write the push or a doubled tick dies at",
  async (_title, failsOn, status) => {
    const world = await newRolloutWorld(["canary"]);
    for (let fatal = 1, died = true; died; fatal++) {
      const { life, services } = dyingAt(fatal, world.services);
      const before = (await current(world)).id;
      const push = (through) => world.pushWith(tree(`try-${fatal}`, failsOn), CANARY, through);
      const rollout = await push(services).catch(() => push(world.services));
      for (let ticks = 0; ticks < 6; ticks++) {
        world.advance(60);
        const tick = { topic: TOPICS.tick, text: '{"periodSeconds": 0.001}', messageId: "", publishedAt: new Date(0) };
        await (life.died
          ? Promise.all([world.deliver(tick), world.deliver(tick)])
          : world.deliver(tick, services).catch(String));
        await world.settle();
      }
      const passed = status === "promoted";
      expect([fatal, await world.get("rollouts", rollout.id)]).toMatchObject([
        fatal,
        { status, finishedAt: expect.any(Date) },
      ]);
      expect([(await current(world)).id, world.versionOn("canary")]).toEqual(
        passed ? [rollout.revision, `try-${fatal}`] : [before, "v1"],
      );
      expect([...new Set(story(world, rollout))]).toEqual(["testing", status, ...(passed ? [] : ["restored"])]);
      died = life.died;
    }
  },
  120_000,
);

test("a comparison shows what changed, and pillar's text only when asked", async () => {
  const world = await newRolloutWorld([]);
  const { revision } = await world.pushWith({
    ...tree("v2"),
    "pillar/db.sls": "password: hunter2\n",
    "states/blob": "\0",
    master: "token: hunter2",
  });
  const [old, next] = await Promise.all([world.first, revision].map((id) => world.services.revisions.get(id)));
  const hidden = await compareRevisions(old, next, { hosts: [] });
  expect(hidden).toEqual({
    states: {
      "app.sls": { change: "changed", diff: expect.stringMatching(/^-.*v1.*\n\+.*v2/m) },
      blob: { change: "added", diff: "<binary>" },
    },
    pillar: { "db.sls": { change: "added", diff: "<hidden: add show_pillar=True>" } },
    settings: ["token"],
  });
  expect((await compareRevisions(old, next, { hosts: [], showsPillar: true })).pillar["db.sls"].diff).toContain(
    "+password: hunter2",
  );
});
