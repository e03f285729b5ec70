import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, utimesSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { HostLock } from "../../functions/engine/journal/host-lock.ts";
import { openLocalShell } from "../../functions/ssh/local.ts";
import { PATIENTLY, projectFolder } from "../support/folder.ts";

/** Its state `slow` says that it has started, and then waits for the file `go`. */
function slowProject() {
  const project = projectFolder({ "states/quick.sls": "quick: test.nop" });
  const at = (name) => join(project.path, name);
  const command = `echo in >>log; until [ -e go ] || [ ! -e ${project.path} ]; do sleep 0.1; done; echo out >>log`;
  project.write({ "states/slow.sls": `slow: {cmd.run: [name: "${command}", cwd: ${project.path}]}` });
  async function takeAsOverSsh() {
    const shell = await openLocalShell();
    onTestFinished(() => shell.close());
    const place = { stateDir: at("home/state") };
    const job = "20300101000000000000-a";
    return HostLock.take(shell, { place, job, function: "state.highstate", attempt: 1, lifeSeconds: 600 });
  }
  async function startSlow() {
    const child = project.start("call", "state.apply", "slow");
    const ended = once(child, "exit");
    await expect.poll(() => existsSync(at("log")), PATIENTLY).toBe(true);
    return { child, ended };
  }
  const quick = (...more) => project.seaspray("call", "state.apply", "quick", ...more);
  return { ...project, at, takeAsOverSsh, startSlow, quick };
}

test("a call keeps other state runs out until it ends, and one with queue=True waits", async () => {
  const project = slowProject();
  const { ended } = await project.startSlow();
  const queued = project.seaspray("call", "state.apply", "slow", "queue=True");
  const refusal = { code: 1, stdout: expect.stringContaining('The function "state.apply" is running') };
  expect(await project.quick("test=True")).toMatchObject(refusal);
  await expect(project.takeAsOverSsh()).rejects.toMatchObject({ trouble: "busy" });
  expect(await project.json("call", "test.ping")).toEqual({ local: true });
  project.write({ go: "" });
  expect([(await ended)[0], (await queued).code]).toEqual([0, 0]);
  expect(readFileSync(project.at("log"), "utf8")).toBe("in\nout\nin\nout\n");
});

test("a call is refused while a run over SSH holds the machine", async () => {
  const project = slowProject();
  const lock = await project.takeAsOverSsh();
  expect((await project.quick()).stdout).toContain('The function "state.highstate" is running');
  await lock.release();
  expect((await project.quick()).code).toBe(0);
});

test.each(["SIGKILL", "SIGTERM"])("after %s, a call holds the machine only while its command lives", async (signal) => {
  const project = slowProject();
  const { child, ended } = await project.startSlow();
  child.kill(signal);
  await ended;
  const [lockName] = readdirSync(project.at("home/state/lock"));
  expect(lockName).toMatch(signal === "SIGKILL" ? /^held/ : /^free/);
  const earlier = new Date(Date.now() - 16_000);
  utimesSync(project.at(`home/state/lock/${lockName}`), earlier, earlier);
  expect((await project.quick()).stdout).toContain("is running");
  project.write({ go: "" });
  await expect.poll(async () => (await project.quick()).code, PATIENTLY).toBe(0);
});

test("a state folder that was asked for and cannot be made fails the run", async () => {
  const { code, stdout } = await slowProject().quick("--state-dir", "states/quick.sls/below");
  expect([code, stdout]).toEqual([1, expect.stringContaining("cannot be written")]);
});

test("a source that starts with salt://| is taken literally", async () => {
  const project = projectFolder({ "states/what?.txt": "hello" });
  const target = join(project.path, "copy");
  await project.json("call", "state.single", "file.managed", target, "source=salt://|what?.txt");
  expect(readFileSync(target, "utf8")).toBe("hello");
});

test.each(["json", "highstate"])("a loud command's result is printed as %s", async (out) => {
  const words = ["state.single", "cmd.run", "seq -f 'line %g of a verbose build log' 600000", `--out=${out}`];
  const { code, stdout } = await projectFolder({ "states/top.sls": "" }).seaspray("call", ...words);
  expect([code, stdout.includes("[Output was cut at 16 MiB.]")]).toEqual([0, true]);
});

test("no report shows a URL's password", async () => {
  const project = projectFolder();
  const server = createServer((_request, response) => response.writeHead(404).end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  const address = `127.0.0.1:${server.address().port}`;
  const states = ["Zq8/Zq8", "Zq8#Zq8", "Zq8 Zq8", "Zq8@Zq8%"].flatMap((password, index) => {
    const url = `http://ci:${password}@${address}/a.tar`;
    const name = join(project.path, `file${index}`);
    return [
      [name, { "file.managed": [{ source: url }, { skip_verify: true }] }],
      [`${name}-hash`, { "file.managed": [{ source: `http://${address}/a` }, { source_hash: url }] }],
      [`${name}-archive`, { "archive.extracted": [{ source: url }, { skip_verify: true }] }],
      [`echo '${url}'`, "cmd.run"],
    ];
  });
  project.write({ "states/urls.sls": `#!yaml\n${JSON.stringify(Object.fromEntries(states))}` });
  const { stdout, stderr } = await project.seaspray("call", "state.apply", "urls", "--out=json");
  expect(Object.keys(JSON.parse(stdout).local)).toHaveLength(states.length);
  expect(stdout + stderr).not.toContain("Zq8");
});

test("grains that a call sets go into the file beside minion, unless minion would override them", async () => {
  const project = projectFolder({ minion: "grains: {fixed: 1}", grains: "old: [a]\n" });
  await project.json("call", "state.single", "grains.list_present", "old", "value=b");
  expect(readFileSync(join(project.path, "grains"), "utf8")).toBe("old:\n- a\n- b\n");
  expect(await project.json("call", "grains.get", "old")).toEqual({ local: ["a", "b"] });
  expect(await project.seaspray("call", "grains.setval", "fixed", "2")).toMatchObject({ code: 1 });
});

test("the mine of a call has only this machine, and only after mine.update, as a masterless Salt's", async () => {
  const project = projectFolder({ minion: "id: here\nmine_functions: {word: [mine_function: test.echo, hello]}" });
  const get = async (target) => (await project.json("call", "mine.get", target, "word")).local;
  expect(await get("*")).toEqual({});
  await project.json("call", "mine.update");
  expect([await get("h*"), await get("other")]).toEqual([{ here: "hello" }, {}]);
});
