import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, readlinkSync, renameSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { attempt, range } from "es-toolkit";
import { globSync } from "tinyglobby";
import { expect, onTestFinished, test } from "vitest";
import { SqliteStore } from "../../../functions/adapters/local/sqlite-store.ts";
import { compareRevisions } from "../../../functions/control/rollout/compare.ts";
import { draftWith, repeatsLastPush } from "../../../functions/control/rollout/push.ts";
import { rollBack } from "../../../functions/control/rollout/revisions.ts";
import { repr } from "../../../functions/language/values/repr.ts";
import { readConfig } from "../../../functions/project/config.ts";
import { git } from "../../../functions/project/git/run-git.ts";
import { unstoredRevision } from "../../../functions/project/revision/folder-tree.ts";
import { Remotes } from "../../../functions/project/revision/remotes.ts";
import { snapshot } from "../../../functions/project/revision/snapshot.ts";
import { PATIENTLY, projectFolder } from "../../support/folder.ts";
import { gitRemote } from "../../support/git-remote.ts";
import { newWorld } from "../../support/world.ts";

const masterOf = (url, more = "") => `fileserver_backend: [gitfs]\ngitfs_remotes: ['${url}']\n${more}`;
const textOf = async (states, environment, path) => String(await states.file(environment, path).read());

async function read(project, remotes = new Remotes()) {
  const config = readConfig({ configDir: project.path });
  const { source, warnings } = snapshot(config, undefined, await remotes.read(config));
  return { ...unstoredRevision(source), warnings: warnings.map(({ cause }) => cause) };
}

/** Serves a repository by git's plain HTTP protocol, to those who give the password. */
async function overHttp(remote, login = "ci:hunter2") {
  remote.git("update-server-info");
  const server = createServer(({ url, headers }, response) => {
    const path = join(remote.url, url.split("?")[0]);
    if (headers.authorization !== `Basic ${btoa(login)}`)
      response.writeHead(401, { "WWW-Authenticate": 'Basic realm="git"' }).end();
    else if (existsSync(path)) response.end(readFileSync(path));
    else response.writeHead(404).end();
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  return { server, address: `127.0.0.1:${server.address().port}` };
}

test("follows a force-push, a deleted branch and one that becomes a folder, while commands fetch at once", async () => {
  const remote = gitRemote({ master: { a: "one" }, topic: { a: "topic" } });
  const project = projectFolder({ master: masterOf(remote.url) });
  const together = async () => {
    const all = await Promise.all(range(4).map(() => read(project)));
    return Promise.all(
      all.map(async (it) => [await textOf(it.states, "base", "a"), it.states.environments, it.warnings]),
    );
  };
  expect(await together()).toEqual(Array(4).fill(["one", ["base", "topic"], []]));
  remote.git("branch", "-D", "topic");
  remote.set({ master: { a: "two" }, "topic/x": { a: "x" } });
  remote.git("-c", "user.name=A", "-c", "user.email=a@example.org", "tag", "-m", "Annotated", "v1", "master");
  expect(await together()).toEqual(Array(4).fill(["two", ["base", "topic/x", "v1"], []]));
  remote.git("branch", "-m", "master", "main");
  expect((await read(project)).warnings).toEqual([expect.stringContaining('has no branch, tag or commit "master"')]);
});

test("a remote that is down gives a command its last fetch, and fails a push or another URL", async () => {
  const remote = gitRemote({ master: { a: "one" } });
  const world = await newWorld({ files: { master: masterOf(remote.url) } });
  renameSync(remote.url, `${remote.url}.away`);
  const { states, warnings } = await read(world.folder);
  expect(await textOf(states, "base", "a")).toBe("one");
  expect(warnings).toEqual([expect.stringMatching(/could not be fetched, so its fetch of 2\S+ is used. fatal: /)]);
  await expect(world.push()).rejects.toThrow(/master:2:1: .*could not be fetched\. fatal: /);
  world.folder.write({ master: masterOf(`${remote.url}.other`) });
  await expect(read(world.folder)).rejects.toThrow("could not be fetched");
});

test("a remote that has become empty counts as down", async () => {
  const remote = gitRemote({ master: { a: "one" } });
  const world = await newWorld({ files: { master: masterOf(remote.url) } });
  remote.git("update-ref", "-d", "refs/heads/master");
  const { states, warnings } = await read(world.folder);
  expect([await textOf(states, "base", "a"), warnings]).toEqual(["one", [expect.stringContaining("It is empty")]]);
  await expect(world.push()).rejects.toThrow("It is empty");
});

test("a password in a URL logs in, and is in no revision, message or file of the mirror", async () => {
  const remote = gitRemote({ master: { "a.sls": "", "top.sls": "base: {'*': [a]}" } });
  const { server, address } = await overHttp(remote);
  const url = `http://ci:hunter2@${address}/`;
  const world = await newWorld({ files: { master: masterOf(url, `ext_pillar: [git: ['master ${url}']]`) } });
  const { options, states, sources, commits } = await world.services.revisions.current();
  expect(states.paths("base")).toEqual(["a.sls", "top.sls"]);
  server.close();
  server.closeAllConnections();
  const { warnings } = await read(world.folder);
  expect(warnings).toHaveLength(1);
  const shown = [repr(options), sources.environments, commits, states.file("base", "a.sls").origin, warnings];
  const onDisk = globSync(".seaspray/git/**", { cwd: world.folder.path, dot: true, absolute: true });
  const all = [shown, await world.all("revisions"), onDisk.map((path) => readFileSync(path, "latin1"))];
  expect(JSON.stringify(all)).not.toContain("hunter2");
});

test.each([
  ["ci:p%40ss%20hunter2", "ci:p@ss hunter2"],
  ["a-long-token-of-hunter2", "a-long-token-of-hunter2:"],
])("the login %s is in no program's arguments", async (written, sent) => {
  const { server, address } = await overHttp(gitRemote({ master: { a: "one" } }), sent);
  const seen = [];
  const argumentsOf = (pid) => attempt(() => readFileSync(`/proc/${pid}/cmdline`, "utf8"))[1] ?? "";
  server.on("request", () =>
    seen.push(
      ...readdirSync("/proc")
        .map(argumentsOf)
        .filter((line) => line.includes(address)),
    ),
  );
  const { states } = await read(projectFolder({ master: masterOf(`http://${written}@${address}/`) }));
  expect(await textOf(states, "base", "a")).toBe("one");
  expect(seen.length).toBeGreaterThan(0);
  expect(seen.join()).not.toContain("hunter2");
});

test("git neither asks for a password nor hangs", async () => {
  const remote = gitRemote({ master: { a: "" } });
  const { server, address } = await overHttp(remote);
  await expect(read(projectFolder({ master: masterOf(`http://${address}/`) }))).rejects.toThrow("prompts disabled");
  const hungUp = new Promise((resolve) =>
    server.removeAllListeners("request").on("request", ({ socket }) => socket.on("close", resolve)),
  );
  const listing = git(remote.url, ["ls-remote", `http://${address}/`], { silenceSeconds: 2 });
  await expect(listing).rejects.toThrow("did not answer for 2 seconds");
  await hungUp;
});

test("a pushed revision holds each file once for hundreds of branches, and needs no remote after that", async () => {
  const shared = { ...Object.fromEntries(range(30).map((n) => [`s/${n}`, `${n}`])), large: "x".repeat(200_000) };
  const remote = gitRemote({ master: { ...shared, "r.sls": "r: {}" } });
  remote.set(Object.fromEntries(range(300).map((n) => [`b${n}`, { "s/0": "0", own: `own ${n}` }])));
  const world = await newWorld({ files: { master: masterOf(remote.url, "reactor: [x: salt://r.sls]") } });
  const { revision } = await world.push();
  expect(revision.files).toBe(1 + 32 + 300);
  renameSync(remote.url, `${remote.url}.away`);
  const { states, reactors } = await world.services.revisions.current();
  expect([states.environments.length, await textOf(states, "b299", "own")]).toEqual([301, "own 299"]);
  expect([await textOf(states, "base", "large"), reactors[0].text]).toEqual([shared.large, "r: {}"]);
});

test("revisions are compared by commit, and a timed push does not undo a rollback", async () => {
  const remote = gitRemote({ master: { a: "one\n" }, old: { a: "" } });
  const at = (ref) => `${ref} at ${remote.git("rev-parse", "--short=10", ref)}`;
  const world = await newWorld({ files: { master: masterOf(remote.url) } });
  const [{ services }, wasMaster, wasOld] = [world, at("master"), at("old")];
  const old = await services.revisions.current();
  remote.set({ master: { a: "two\n" } });
  remote.git("branch", "-D", "old");
  await world.push();
  expect(await compareRevisions(old, await services.revisions.current(), { hosts: [] })).toEqual({
    remotes: {
      [`base: ${remote.url}`]: `${wasMaster} -> ${at("master")}`,
      [`old: ${remote.url}`]: `${wasOld} -> none`,
    },
    states: { a: { change: "changed", diff: "@@ -1,1 +1,1 @@\n-one\n+two" } },
  });
  await rollBack(undefined, "admin", services);
  const isRepeat = async () =>
    repeatsLastPush(await draftWith(readConfig({ configDir: world.folder.path }), {}, services, {}), services);
  expect(await isRepeat()).toBe(true);
  remote.set({ master: { a: "three\n" } });
  expect(await isRepeat()).toBe(false);
});

test("one process fetches again only when the interval has passed, and takes up what a command has fetched", async () => {
  const remote = gitRemote({ master: { a: "one" } });
  const [project, remotes] = [
    projectFolder({ master: masterOf(remote.url, "gitfs_update_interval: 9999") }),
    new Remotes(),
  ];
  const seen = async () => {
    await remotes.fetchDue(readConfig({ configDir: project.path }));
    return textOf((await read(project, remotes)).states, "base", "a");
  };
  expect(await seen()).toBe("one");
  remote.set({ master: { a: "two" } });
  expect(await seen()).toBe("one");
  await read(project);
  expect(await seen()).toBe("two");
});

test("file.recurse copies a link to a folder only as a link, and keeps a program's mode", async () => {
  const remote = gitRemote({ master: { "d/run*": "x", "d/up -> ../e": "", "e/f": "" } });
  const project = projectFolder({ master: masterOf(remote.url) });
  const copy = [
    "call",
    "state.single",
    "file.recurse",
    join(project.path, "copy"),
    "source=salt://d",
    "file_mode=keep",
  ];
  expect(await project.seaspray(...copy)).toMatchObject({ code: 1, stdout: expect.stringContaining("#master:d/up") });
  await project.json(...copy, "keep_symlinks=True");
  const at = (name) => join(project.path, "copy", name);
  expect([statSync(at("run")).mode & 0o777, readlinkSync(at("up"))]).toEqual([0o755, "../e"]);
});

test("call, check, revisions.list and serve all take states and pillar from git", async () => {
  const tree = (word) => ({
    "states/top.sls": "base: {'*': [a]}",
    "states/a.sls": "{{ pillar.word }}: test.nop",
    "pillar/top.sls": "base: {'*': [a]}",
    "pillar/a.sls": `word: ${word}`,
  });
  const remote = gitRemote({ master: tree("one"), "tags/old": { "states/broken.sls": "a: b: c" } });
  const more = `gitfs_root: states\ngitfs_update_interval: 1\next_pillar: [git: [{master ${remote.url}: [root: pillar]}]]`;
  const project = projectFolder({ master: masterOf(remote.url, more) }, { GIT_DIR: "/nowhere" });
  expect(Object.keys((await project.json("call", "state.show_highstate")).local)).toEqual(["one"]);
  expect(await project.json("check")).toMatchObject({ passed: true, hosts: [{ states: 1 }] });
  const commit = `master at ${remote.git("rev-parse", "--short=10", "master")}`;
  expect(await project.json("run", "revisions.list")).toMatchObject([
    { remotes: { [`base: ${remote.url} (states)`]: commit, [`pillar master: ${remote.url} (pillar)`]: commit } },
  ]);

  const serve = project.start("serve");
  onTestFinished(() => void serve.kill());
  await once(serve.stderr, "data");
  remote.set({ master: tree("two") });
  const store = new SqliteStore(join(project.path, ".seaspray/store.sqlite"));
  await expect.poll(() => store.count("revisions"), PATIENTLY).toBe(2);
});
