import { mapValues } from "es-toolkit";
import { expect, test } from "vitest";
import { readConfig } from "../../../functions/project/config.ts";
import { unstoredRevision } from "../../../functions/project/revision/folder-tree.ts";
import { Remotes } from "../../../functions/project/revision/remotes.ts";
import { snapshot } from "../../../functions/project/revision/snapshot.ts";
import { call, sessionOf } from "../../modules/session.ts";
import { projectFolder } from "../../support/folder.ts";
import { gitRemote } from "../../support/git-remote.ts";
// The answers are those of Salt 3007.1 with GitPython, for these repositories and settings.
import recorded from "./recorded.json" with { type: "json" };

const { one, two, p, q } = mapValues(recorded.repos, gitRemote);
const words = { ONE: one.url, TWO: two.url, PP: p.url, QQ: q.url, COMMIT: two.git("rev-parse", "--short=12", "qa") };
const project = projectFolder(recorded.files);
const remotes = new Remotes();

async function revisionOf(master) {
  project.write({ master: master.replace(/ONE|TWO|PP|QQ|COMMIT/g, (word) => words[word]) });
  const config = readConfig({ configDir: project.path });
  return unstoredRevision(snapshot(config, undefined, await remotes.read(config)).source);
}

test.each(recorded.states)("gitfs: $title", async ({ master, answer }) => {
  const { states } = await revisionOf(master);
  const served = {};
  for (const environment of ["base", ...states.environments, "other"]) {
    served[environment] = {};
    for (const path of states.paths(environment)) {
      const file = states.file(environment, path);
      served[environment][file.mode & 0o100 ? `${path}*` : path] = String(await file.read());
    }
  }
  expect(served).toEqual(answer);
});

test.each(recorded.pillar)("git pillar: $title", async ({ master, answer }) => {
  expect((await call(sessionOf({ revision: await revisionOf(master) }), "pillar.items")).value).toEqual(answer);
});

test("where Salt would go on without a pillar remote, it fails", async () => {
  await expect(revisionOf("ext_pillar: [git: [typo PP]]")).rejects.toThrow('has no branch or tag "typo"');
  await expect(revisionOf("ext_pillar: [git: [{master PP: [root: no]}]]")).rejects.toThrow("has no folder");
  for (const [remote, cause] of [
    ["{master PP: [env: dev]}, __env__ QQ", 'has no branch or tag "dev"'],
    ["{__env__ PP: [root: sub, fallback: master]}", 'has no file in "sub" for "dev"'],
  ]) {
    const revision = await revisionOf(`pillarenv: dev\next_pillar: [git: [${remote}]]`);
    const { value, retcode } = await call(sessionOf({ revision }), "state.single", ["test.nop", "x"]);
    expect([retcode, value.join()]).toEqual([5, expect.stringContaining(cause)]);
  }
});

test("as in Salt, a pillar remote's top file may not give a host another environment", async () => {
  const revision = await revisionOf("ext_pillar: [git: [{dev PP: [env: base]}]]");
  const { value } = await call(sessionOf({ revision }), "state.single", ["test.nop", "x"]);
  expect(value.join()).toContain("No matching sls found for 'a' in env 'dev'");
});

test("a blacklist of commands holds when it comes from git pillar", async () => {
  const { url } = gitRemote({ master: { "top.sls": "base: {'*': [a]}", "a.sls": "cmd_blacklist_glob: ['ls*']" } });
  const revision = await revisionOf(`ext_pillar: [git: [master ${url}]]`);
  expect((await call(sessionOf({ revision, trustHostGrains: false }), "cmd.run", ["ls"])).value).toContain(
    "not permitted",
  );
});

test("a link that leads to no file of the repository is kept as a link, and is never read", async () => {
  const revision = await revisionOf("fileserver_backend: [gitfs]\ngitfs_remotes: [{ONE: [name: one, fallback: dev]}]");
  const { states } = revision;
  expect(Object.fromEntries(states.links("base"))).toMatchObject({ "s/dir": "../d", "s/abs": "/etc/hostname" });
  expect(() => states.file("base", "s/abs")).toThrow(/^one#master:s\/abs: .*no file of its repository/);
  expect(states.file("base", "s/dir/e")).toBeUndefined();
  expect((await call(sessionOf({ revision }), "cp.list_master")).value).toContain("s/up");
  expect([states.paths("any"), states.paths(words.COMMIT)]).toEqual([["a", "s/b"], []]);
});

test.each([
  ["gitfs_privkey: /k", /"gitfs_privkey" is not supported.*\n.*credential helper/],
  ["gitfs_remotes: [{ONE: [password: hunter2]}]", /master:2:1: .*the setting "password" is not supported/],
  ["gitfs_remotes: [{ONE: [refspecs: ['+refs/pull/*:refs/pr/*']]}]", /"refspecs" is not supported/],
  ["gitfs_remotes: [{ONE: [roots: s]}]", /unknown setting "roots".*\n.*"root"/],
  ["gitfs_remotes: [{ONE: [root: ../x]}]", /leads out of the tree/],
  ["gitfs_remotes: [{ONE: [ref_types: [head]]}]", /"head" is not one of/],
  ["gitfs_remotes: [{ONE: null, root: s}]", /neither a URL nor one URL with its settings/],
  ["gitfs_remotes: ONE", /must be a list/],
  ["ext_pillar: [git: [{master PP: [privkey: /k]}]]", /"privkey" is not supported/],
])("refuses %s", async (master, message) => {
  await expect(revisionOf(`fileserver_backend: [gitfs]\n${master}`)).rejects.toThrow(message);
});

test("a branch's modules are loaded only if the top file names it, or it is the saltenv of a state run", async () => {
  const saying = (word) => `import { defineFunction, z } from "seaspray";
export const say = defineFunction("own.${word.split(" ")[0]}", { summary: "", args: z.object({}), run: async () => "${word}" });`;
  const common = { "top.sls": "base: {'*': [a]}\nnamed: {}", "a.sls": "{{ salt['own.say']() }}: test.nop" };
  const { url } = gitRemote({
    master: { ...common, "_modules/say.ts": saying("say base") },
    named: { "_modules/more.ts": saying("more") },
    topic: { ...common, "_modules/say.ts": saying("say topic") },
    "tags/old": { "_modules/x.ts": "export const = ;", "_states/test.py": "def nop(name): pass" },
  });
  const master = `fileserver_backend: [gitfs]\ngitfs_remotes: [${url}]\n`;
  const session = sessionOf({ revision: await revisionOf(master) });
  const applied = async (...given) => Object.values((await call(session, "state.sls", ...given)).value);
  expect(await applied(["a"])).toMatchObject([{ name: "say base", result: true }]);
  expect(await applied(["a"], { saltenv: "topic" })).toMatchObject([{ name: "say topic" }]);
  expect((await applied(["a"], { saltenv: "old" })).join("")).toContain("#old:_modules/x.ts:1");
  expect((await call(session, "own.more")).value).toBe("more");
  const onTopic = sessionOf({ revision: await revisionOf(`${master}saltenv: topic`) });
  expect((await call(onTopic, "own.say")).value).toBe("say topic");
});

test("a pinned commit that no remote has is an error, though another remote has files", async () => {
  const pinned = (remotes) => revisionOf(`fileserver_backend: [gitfs]\ngitfs_remotes: ${remotes}`);
  await expect(pinned("[{ONE: [base: 0123456789ab]}, TWO]")).rejects.toThrow("leads to the commit 0123456789ab");
  expect((await pinned("[ONE, TWO]\ngitfs_base: 'COMMIT'")).states.paths("base")).toEqual(["c"]);
});
