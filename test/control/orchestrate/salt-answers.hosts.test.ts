// What `salt-run` of Salt 3007.1 answered for the files in salt-answers/, with a real master, the minions db1, web1 and
// web2, and down1, which was accepted and not running. `salt.parallel_runners` has no case, because it crashes there.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { isPlainObject, mapValues, omit, sortBy } from "es-toolkit";
import { expect, test } from "vitest";
import { push } from "../../../functions/control/rollout/push.ts";
import { parseArguments } from "../../../functions/language/sls/command-line.ts";
import { toPlain } from "../../../functions/language/values/plain.ts";
import { readConfig } from "../../../functions/project/config.ts";
import { BUILT_COMMAND } from "../../../scripts/paths.ts";
import { newWorld } from "../../support/world.ts";
import ANSWERS from "./salt-answers/answers.json" with { type: "json" };
import { callRunner, orchestrate } from "./support.ts";

const FOLDER = join(import.meta.dirname, "salt-answers");
const master = JSON.stringify({ file_roots: { base: [join(FOLDER, "base")], dev: [join(FOLDER, "dev")] } });

const step = (steps, id) => steps.find(({ __id__ }) => __id__ === id);

/** Where we answer otherwise on purpose, each turns Salt's steps into ours. */
const DIFFERENCES = {
  // A host that is down fails a salt.function too, where Salt passes over it unless the step expects it.
  "down-function"(steps) {
    const { result, comment, changes } = step(steps, "expected");
    return [{ ...steps[0], result, comment, changes }, ...steps.slice(1)];
  },
  // No step begins if any calls a function that does not exist.
  "unknown-function": () => [expect.stringMatching(/unknown-function.sls:\d+.*'nothing.here' is not available/)],
  "render-error": () => [expect.stringMatching(/render-error.sls:6.*'nothing' is undefined/)],
  "listen-use": (steps) => steps.with(-1, { ...steps.at(-1), __id__: "listener_listens", __sls__: "orch.listen-use" }),
};

/** Salt names minions in the order in which they answered. */
const withHostsSorted = (text) =>
  text.replaceAll(/\w+\d(, \w+\d)+/g, (names) => names.split(", ").toSorted().join(", "));

/** Leaves out what differs from run to run, and our own additions: an error's code, and the lines after the first. */
function steady(value) {
  if (Array.isArray(value)) return value.map(steady);
  if (typeof value === "string") {
    const [first] = value.replace(/^error\[missing-sls\]: (.*)\./, "$1").split(/\n(?=\w+\d: |  fix|Reason|$)/);
    return withHostsSorted(first).replace(/seen in [\d.]+ seconds/, "seen in N seconds");
  }
  if (!isPlainObject(value)) return value;
  if (value.seaspray_master) return steady({ master: value.seaspray_master });
  // Salt counts each attempt of a retry in `__run_num__`, so only the order is compared.
  if (Object.values(value).some((result) => result?.__run_num__ !== undefined))
    return sortBy(Object.entries(value), [([, result]) => result.__run_num__]).map(([tag, result]) => ({
      tag,
      ...steady(omit(result, ["__run_num__", "start_time", "duration", "__jid__"])),
    }));
  return mapValues(value, steady);
}

async function worldOfMinions() {
  const world = await newWorld({ files: { master }, hosts: ["db1", "web1", "web2", "down1"] });
  for (const [id, { grains }] of Object.entries(world.roster)) grains.role = id.slice(0, -1);
  world.folder.write({ roster: JSON.stringify(world.roster) });
  await push(readConfig({ configDir: world.folder.path }), {}, world.services, undefined, { force: true });
  await world.stopHost("down1");
  return world;
}

async function answerTo({ args: [runner, mods, ...words], events = [] }, world) {
  const kwargs = toPlain(parseArguments(words).kwargs);
  if (runner.endsWith("_show_sls")) return callRunner(world, runner, [mods], kwargs);
  const run = await orchestrate(world, mods, kwargs);
  for (const event of events) await world.job("db1", "event.send", event);
  if ((await run.job()).status === "running") await world.tickAfter(2);
  return run.result();
}

test("each file gives the steps, order, results and return code that Salt gives", async () => {
  const world = await worldOfMinions();
  for (const recorded of ANSWERS) {
    const wanted = steady(recorded.json);
    if (recorded.name in DIFFERENCES) wanted.data.master = DIFFERENCES[recorded.name](wanted.data.master);
    const answer = steady(await answerTo(recorded, world));
    // A subset is drawn at random.
    const drawn = (value) =>
      recorded.name === "subset" ? JSON.parse(JSON.stringify(value).replaceAll("web2", "web1")) : value;
    expect.soft(drawn(answer), recorded.name).toEqual(drawn(wanted));
    expect.soft(answer.retcode ?? 0, recorded.name).toBe(recorded.code);
  }
});

test("the command prints and exits as salt-run does, and on a terminal tells of each step as it goes", async () => {
  const { folder, roster, privateKey } = await worldOfMinions();
  folder.write({ key: privateKey, roster: JSON.stringify(mapValues(roster, (entry) => ({ ...entry, priv: "key" }))) });
  await folder.json("-i", "-L", "db1,web1,web2", "test.ping", "--static");
  const timeless = (text) => withHostsSorted(text).replaceAll(/(Started|Duration|Total run time): .*| +$/gm, "$1");
  for (const name of ["batch", "require", "nested"]) {
    const { code, stdout, stderr } = await folder.seaspray("run", "state.orch", `orch.${name}`, "--no-color");
    expect([code, timeless(stdout.replaceAll("seaspray_master", "master")), stderr]).toEqual([
      ANSWERS.find((recorded) => recorded.name === name).code,
      timeless(readFileSync(join(FOLDER, `${name}.txt`), "utf8")),
      "",
    ]);
  }

  const line = `'${process.execPath}' '${BUILT_COMMAND}' run state.orchestrate orch.release >/dev/null`;
  const { stdout } = await promisify(execFile)("script", ["-qec", line, "/dev/null"], { cwd: folder.path });
  expect(stdout).toMatch(/Orchestration \d{20}: running[^]*database: running, waits for job \d{20}/);
  expect(stdout).toMatch(/database: changed[^]*web: changed[^]*ping: changed/);
});
