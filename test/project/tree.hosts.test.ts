import { randomBytes } from "node:crypto";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readConfig } from "../../functions/project/config.ts";
import { snapshot } from "../../functions/project/revision/snapshot.ts";
import { projectFolder } from "../support/folder.ts";
import { newWorld } from "../support/world.ts";

test("the first root wins, globs expand, and links are followed only within the roots", () => {
  const { path } = projectFolder({
    master: "file_roots: {base: [first, 'formulas/*']}",
    "first/a.sls": "",
    "first/.git/config": "",
    "first/_states/old.py": "",
    "formulas/x/a.sls": "",
    "formulas/x/b.sls": "",
    secret: "",
  });
  const links = { inside: "../formulas/x/b.sls", outside: "../secret", parent: "..", loop: ".", dangling: "nowhere" };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(path, "first", name));
  const { source, warnings } = snapshot(readConfig({ configDir: path }));
  const shown = (file) => file.replace(`${path}/`, "");
  expect(source.states.files.map(({ origin }) => shown(origin))).toEqual([
    "first/_states/old.py",
    "first/a.sls",
    "formulas/x/b.sls",
    "first/inside",
  ]);
  expect(source.states.links).toContainEqual({ environment: "base", path: "inside", target: "../formulas/x/b.sls" });
  expect(source.states.links).toContainEqual({ environment: "base", path: "dangling", target: "nowhere" });
  expect(warnings.map(({ code, at }) => `${code} ${shown(at.file)}`).toSorted()).toEqual([
    "link-leaves-roots first/outside",
    "link-leaves-roots first/parent",
  ]);
});

test("a revision is named by its content, never changes, and holds files of any size", async () => {
  const large = randomBytes(2_500_000);
  const world = await newWorld({ files: { "states/a": "one", "states/large": large } });
  mkdirSync(join(world.folder.path, "states/logs/empty"), { recursive: true });
  const { revision: first } = await world.push();
  expect((await world.push()).revision).toEqual(first);
  expect((await world.push({ "states/a": "two" })).revision.revision).not.toBe(first.revision);
  const { states } = await world.services.revisions.get(first.revision);
  expect(Buffer.from(await states.file("base", "a").read()).toString()).toBe("one");
  expect(states.emptyFolders("base")).toEqual(["logs/empty"]);
  expect(large.equals(await states.file("base", "large").read())).toBe(true);
});

test.each([
  ["passwd: hunter2", "passwd: secret://NAME"],
  ["priv: agent-forwarding", "the SSH agent"],
  ["priv: secret://absent", 'The secret "absent" does not exist'],
  ["priv: secret://../../key", "not a secret's name"],
  ["ssh_options: [ProxyCommand=nc %h %p]", "Use ProxyJump"],
])("push refuses a host with %s, and changes nothing", async (setting, fix) => {
  const world = await newWorld({ hosts: ["h1"] });
  const before = await world.get("revisions", "current");
  await expect(world.push({ roster: `h2:\n  ${setting}\n`, "states/new": "" })).rejects.toThrow(fix);
  expect([await world.get("revisions", "current"), (await world.all("hosts")).map(({ id }) => id)]).toEqual([
    before,
    ["h1"],
  ]);
});

test("a profile that cannot be used is a warning, and an error only for whoever asks for it", async () => {
  const world = await newWorld({ hosts: ["h1"] });
  const { warnings } = await world.push({ "cloud.profiles": "aws: {provider: ec2}" });
  expect(warnings).toMatchObject([{ code: "bad-profile" }]);
  expect(await world.job("*", "test.ping")).toEqual({ h1: true });
  await world.send("seaspray-provision", { requestId: "r", action: "create", profile: "aws", names: ["a"] });
  expect(world.events.at(-1).data.cause).toContain('The provider "ec2" is not defined');
});

test.each([
  ["ext_pillar: {vault: x}", /master:1:1: .*"ext_pillar" must be a list/],
  ["fileserver_backend: [s3fs]", /master:1:1: .*"s3fs" is not supported.*\n.*only roots/],
  ["run_timeout: 15", /"run_timeout" has no effect at the top level.*\n.*under "seaspray:"/],
  ["seaspray: {slice_sise: 1}", /"slice_sise" is not supported.*\n.*"slice_size"/],
])("master with %s is refused by name", (master, message) => {
  expect(() => readConfig({ configDir: projectFolder({ master }).path })).toThrow(message);
});

test("a root that is named and does not exist is a warning", () => {
  const { path } = projectFolder({ master: "pillar_roots: {base: [pilar]}" });
  expect(snapshot(readConfig({ configDir: path })).warnings).toMatchObject([
    { code: "missing-root", at: { file: join(path, "pilar") } },
  ]);
});

test("a revision holds the Python of extension_modules apart from the states, and nothing else of that folder", async () => {
  const large = `# ${"x".repeat(100_000)}`;
  const world = await newWorld({ files: { master: "extension_modules: ext", "states/a": "", "ext/cache/a.py": "" } });
  const { revision: without } = await world.push();
  const { revision } = await world.push({ "ext/pillar/a.py": large, "ext/pillar/a.pyc": "", "ext/utils/b/c.py": "" });
  const { revisions } = world.services;
  expect((await revisions.get(without.revision)).sources.environments).toEqual([]);
  const { sources, states } = await revisions.get(revision.revision);
  expect([sources.paths("extension_modules"), states.paths("base")]).toEqual([
    ["pillar/a.py", "utils/b/c.py"],
    ["a", "top.sls"],
  ]);
  expect(Buffer.from(await sources.file("extension_modules", "pillar/a.py").read()).toString()).toBe(large);
  expect(revision.fileBlobs).toHaveLength(1);
});
