import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { HONOURED, OF_NO_BEARING, REFUSED } from "../../functions/language/sls/settings/table.ts";
import { dictFromPlain } from "../../functions/language/values/plain.ts";
import { readConfig } from "../../functions/project/config.ts";
import { ownGrains, ownId } from "../../functions/project/masterless.ts";
import { unstoredRevision } from "../../functions/project/revision/folder-tree.ts";
import { snapshot } from "../../functions/project/revision/snapshot.ts";
import { readRoster } from "../../functions/project/roster/roster.ts";
import { call, sessionOf } from "../modules/session.ts";
import { projectFolder } from "../support/folder.ts";
import { memoryTree } from "../support/memory-tree.ts";
import { newWorld } from "../support/world.ts";

const configOf = (files, more) => readConfig({ configDir: projectFolder(files).path, ...more });

function revisionOf(files, links = {}) {
  const { path } = projectFolder({ "states/x": "", "pillar/x": "", ...files });
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(path, name));
  return unstoredRevision(snapshot(readConfig({ configDir: path })).source);
}

describe("the table of settings", () => {
  test("gives each name one verdict", () => {
    const names = [...HONOURED, ...REFUSED, ...OF_NO_BEARING].flatMap((row) => row.names);
    expect(names.filter((name, index) => names.indexOf(name) !== index)).toEqual([]);
  });

  test.each([
    [{ master: "pillar_opts: True" }, /master:1:1: .*"pillar_opts" is not supported.*\n  fix: /],
    [{ "master.d/a.conf": "a: 1\ngrains_dirs: [/x]" }, /a.conf:2:1: .*"grains_dirs"/],
    [{ master: "ssh_minion_opts: {disabled_requisites: [require]}" }, /"disabled_requisites"/],
    [{ master: "pillar_roots: {__env__: [pillar]}" }, /__env__ in pillar_roots/],
  ])("refuses %j", (files, message) => {
    expect(() => configOf(files)).toThrow(message);
  });

  test("refuses a minion's setting in minion and in the roster, but not in master", async () => {
    const text = "providers: {pkg: aptpkg}";
    expect(() => configOf({ minion: text }, { masterless: true })).toThrow(/minion:1:1: .*"providers"/);
    await expect(readRoster(configOf({ roster: `h: {minion_opts: {${text}}}` }))).rejects.toThrow('"providers"');
    expect(configOf({ master: text }).options.has("providers")).toBe(true);
  });

  test("lets through Salt's defaults, what has no bearing, and the user's own keys", () => {
    const master = `{ext_pillar: [], pillar_opts: False, fileserver_backend: [roots], default_include: master.d/*.conf,
      worker_threads: 9, external_auth: {pam: {}}, gitfs_provider: pygit2, site: x, ssh_minion_opts: {cmd_safe: True}}`;
    expect(configOf({ master }).options.get("site")).toBe("x");
  });

  test("refuses a key of pillar only in a run that it bears on", async () => {
    const pillar = { "top.sls": "base: {'*': [a]}", "a.sls": "hosts.file: /etc/hosts.local" };
    const single = (name) => call(sessionOf({ pillar }), "state.single", [name, "x"]);
    expect((await single("host.absent")).value).toEqual([expect.stringContaining('"hosts.file" is not supported')]);
    expect((await single("test.nop")).retcode).toBe(0);
  });

  test("ssh_minion_opts reach a host that the roster does not list", async () => {
    const world = await newWorld({ files: { master: "ssh_minion_opts: {backup_mode: minion}" } });
    expect((await world.services.revisions.current()).optionsFor("vm-1").get("backup_mode")).toBe("minion");
  });
});

describe("an honoured setting", () => {
  const pillar = memoryTree({
    base: { "top.sls": "base: {'*': [a]}", "a.sls": "from: base" },
    dev: { "top.sls": "dev: {'*': [a]}", "a.sls": "from: dev" },
  });
  const states = memoryTree({ base: { "a.sls": "a: test.nop" }, dev: { "a.sls": "dev: test.nop" } });
  test.each([
    [{ pillarenv_from_saltenv: true }, "pillar.get", ["from"], { saltenv: "base" }, "base"],
    [{ pillarenv_from_saltenv: true, saltenv: "base" }, "pillar.get", ["from"], {}, "base"],
    [{ environment: "dev" }, "state.show_sls", ["a"], {}, { dev: expect.anything() }],
    [{ lock_saltenv: true }, "state.apply", ["a"], { saltenv: "dev" }, [expect.stringContaining("lock_saltenv")]],
    [
      { renderer_blacklist: ["jinja"] },
      "pillar.items",
      [],
      {},
      expect.arrayContaining([expect.stringContaining("renderer_blacklist")]),
    ],
  ])("%j in %s", async (options, name, args, kwargs, value) => {
    const revision = { states, pillar, sources: memoryTree({}), options: dictFromPlain(options) };
    expect((await call(sessionOf({ revision }), name, args, kwargs)).value).toEqual(value);
  });

  test("pillar's _errors fails pillar", async () => {
    const session = sessionOf({ pillar: { "top.sls": "base: {'*': [a]}", "a.sls": "_errors: [no key]" } });
    expect((await call(session, "state.single", ["test.nop", "x"])).retcode).toBe(5);
  });

  test.each([
    [{ minion_id_lowercase: true }, "web.example.org"],
    [{ minion_id_remove_domain: true, append_domain: "lan" }, "Web.lan"],
    [{ minion_id_remove_domain: "org" }, "Web.example"],
    [{ id: "One", minion_id_lowercase: true }, "One"],
  ])("%j gives the ID %s", (options, id) => {
    expect(ownId(dictFromPlain(options), "Web.example.org")).toBe(id);
  });

  test("seaspray call reads the file of grains beside minion", () => {
    const config = configOf({ minion: "grains: {a: 1}", grains: "{a: 2, b: 2}" }, { masterless: true });
    expect([...ownGrains(config)]).toEqual([
      ["a", 1n],
      ["b", 2n],
    ]);
  });

  test("file_ignore_glob and file_ignore_regex keep files out of the state tree, and not out of pillar", () => {
    const { states: tree, pillar: data } = revisionOf({
      master: "{file_ignore_glob: ['*.swp', 'site/tmp'], file_ignore_regex: '/\\.env$'}",
      ...Object.fromEntries(
        [".env", "site/.env", "site/.a.swp", "site/tmp/kept"].map((name) => [`states/${name}`, ""]),
      ),
      "pillar/a.swp": "",
    });
    expect([tree.paths("base"), data.paths("base")]).toEqual([
      ["site/tmp/kept", "x"],
      ["a.swp", "x"],
    ]);
    expect(() => revisionOf({ master: "file_ignore_regex: ['(']" })).toThrow(/master:1:1/);
  });

  test.each([
    ["fileserver_followsymlinks: False", ["d/a", "file", "x"]],
    ["fileserver_ignoresymlinks: True", ["d/a", "folder/a", "x"]],
  ])("%s", (master, paths) => {
    const links = { "states/file": "x", "states/folder": "d" };
    expect(revisionOf({ master, "states/d/a": "" }, links).states.paths("base")).toEqual(paths);
  });
});

describe("a link that leaves the roots", () => {
  const files = { "out/a.sls": "", "states/ok.sls": "a: test.nop", "states/site/index": "" };
  const using = (template) => ({ "states/use.sls": `${template}\na: test.nop` });
  test.each([
    ["pillar's top file", { "pillar/top.sls": "../out/a.sls" }, {}, "ok"],
    [
      "an optional pillar file",
      { "pillar/a": "../out" },
      { "pillar/top.sls": "base: {'*': [ignore_missing: True, a.a]}" },
      "ok",
    ],
    ["what a glob would match", { "states/okay.sls": "../out/a.sls" }, {}, "ok*"],
    ["an optional include", { "states/lib": "../out" }, using("{% include 'lib/a.sls' ignore missing %}"), "use"],
    ["a listing", { "states/site/more": "../../out" }, using("{% do salt['cp.list_master'](prefix='site') %}"), "use"],
  ])("fails a run when it is %s", async (_title, links, more, mods) => {
    const revision = revisionOf({ ...files, ...more }, links);
    const { retcode, value } = await call(sessionOf({ revision }), "state.apply", [mods]);
    expect([retcode > 0, JSON.stringify(value)]).toEqual([true, expect.stringContaining("leads outside the roots")]);
  });

  test("does not give way to the file of a later root", () => {
    const project = { ...files, master: "file_roots: {base: [first, later]}", "first/x": "", "later/a.sls": "" };
    const { states } = revisionOf(project, { "first/a.sls": "../out/a.sls" });
    expect(() => states.file("base", "a.sls")).toThrow("leads outside the roots");
  });

  test("does not fail a run that has no need of it", async () => {
    const revision = revisionOf(files, { "states/other": "../out", "pillar/notes": "../out/a.sls" });
    expect((await call(sessionOf({ revision }), "state.apply", ["ok*"])).retcode).toBe(0);
  });
});
