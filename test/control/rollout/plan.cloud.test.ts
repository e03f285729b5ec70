import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FirestoreStore } from "../../../functions/adapters/google/firestore-store.ts";
import { COLLECTIONS } from "../../../functions/control/backup/documents.ts";
import { createServices } from "../../../functions/control/create-services.ts";
import { generateKeyPair } from "../../../functions/ssh/keys.ts";
import { describeOnEmulators, newProjectId } from "../../support/emulators.ts";
import { projectFolder } from "../../support/folder.ts";
import { gitRemote } from "../../support/git-remote.ts";
import { commit, describeProjects, git, rosterOf, TREE } from "./project.ts";

const common = (text) => ({ "states/common.sls": text });
const RECURSE = { ...common("/d: {file.recurse: [source: salt://d]}"), "states/d/a": "a" };

describeProjects("a push's plan", (newProject) => {
  test.each([
    ["a comment", {}, common("# why\ncommon: test.nop"), {}],
    ["a state of all", {}, common("other: test.nop"), { states: ["db", "web"] }],
    [
      "a branch for one",
      {},
      common("common: test.nop\n{% if grains.id == 'db' %}x: test.nop{% endif %}"),
      { states: ["db"] },
    ],
    ["a template", {}, { "states/site.conf": "other" }, { states: ["web"] }],
    ["a file in a copied folder", RECURSE, { "states/d/b": "b" }, { states: ["db", "web"] }],
    ["a file that nobody gets", RECURSE, { "states/unused": "b" }, {}],
    ["a value that a template reads", {}, { "pillar/token.sls": "token: x" }, { states: ["web"], pillar: ["web"] }],
    ["a value that nothing reads", {}, { "pillar/token.sls": "token: first-live-token\nb: 1" }, { pillar: ["web"] }],
    [
      "an assigned grain",
      common("{{ grains.get('role', 'none') }}: test.nop"),
      { roster: rosterOf(["db", { grains: { role: "a" } }], "web") },
      { states: ["db"] },
    ],
    [
      "a host that leaves the mine",
      { "states/site.conf": "{{ salt['mine.get']('*', 'test.ping') }}" },
      { roster: rosterOf("web") },
      { unknown: ["web"] },
    ],
    [
      "a file beside chance and the time",
      common("'{{ range(99999) | random }} {{ None | strftime('%f') }}': test.nop"),
      { "states/unused": "b" },
      {},
    ],
    [
      "a file beside a template that asks the host",
      { "states/site.conf": "{{ salt['cmd.run']('id') }}" },
      { "states/unused": "b" },
      { unknown: ["web"] },
    ],
  ])("the plan names the hosts that are touched by %s", async (_title, before, after, wanted) => {
    const project = await newProject();
    await project.push(before);
    expect((await project.plan(after)).affected).toMatchObject({ states: [], pillar: [], unknown: [], ...wanted });
  });

  test("the plan names files, settings and hosts, shows no value, and writes nothing", async () => {
    const project = await newProject();
    await project.push({ roster: rosterOf("db", "old", "web") });
    await project.addVm("vm");
    const before = await project.documents();
    project.remove("states/site.conf");
    const plan = await project.plan({
      roster: rosterOf(["db", { user: "ops" }], "new", "web"),
      master: "state_output: terse",
      "states/large": "x".repeat(100_000),
      "pillar/token.sls": "token: second-live-token",
    });
    expect(plan).toMatchObject({
      files: { states: { large: "added", "site.conf": "removed" }, pillar: { "token.sls": "changed" } },
      settings: ["state_output"],
      roster: { added: ["new"], removed: ["old"], changed: ["db"] },
    });
    expect(JSON.stringify(plan)).not.toContain("live-token");
    expect(await project.documents()).toEqual(before);
  });

  test("the same folder has an empty plan and the same revision, with or without its roster file", async () => {
    const project = await newProject({
      ...TREE,
      roster: rosterOf(["web", { ssh_options: ["ProxyJump=ops@127.0.0.1:2"], grains: { a: 1.0 } }], "db"),
      "states/large": "x".repeat(100_000),
      "cloud.profiles": "p: {provider: gce, project: demo, image: debian-12, size: e2-small, location: us-central1-a}",
    });
    const { revision } = await project.push();
    for (const change of [() => {}, () => project.remove("roster")]) {
      change();
      const { plan, ...report } = await project.push();
      expect([report.revision.revision, plan.settings, plan.doubts]).toEqual([revision.revision, [], []]);
      expect(plan.roster).toEqual({ added: [], removed: [], changed: [] });
    }
  });

  test.each([
    ["no pillar folder", (project) => project.remove("pillar")],
    ["no top file", (project) => project.remove("pillar/top.sls")],
    ["a top file that matches nobody", ({ folder }) => folder.write({ "pillar/top.sls": "base: {x: [token]}" })],
    ["files that hold nothing", ({ folder }) => folder.write({ "pillar/token.sls": "# none" })],
    ["a mistyped root", ({ folder }) => folder.write({ master: "pillar_roots: {base: [pilar]}" })],
  ])("a push with %s is refused and writes nothing, unless it is forced", async (_title, lose) => {
    const project = await newProject();
    const first = await project.push();
    const before = await project.documents();
    lose(project);
    await expect(project.push({ roster: rosterOf("web") }, { canary: "web" })).rejects.toThrow("pillar-dropped");
    expect(await project.documents()).toEqual(before);
    expect((await project.push({}, { force: true })).rollout.previous).toBe(first.revision.revision);
  });

  test("a push may take the pillar of some hosts, or the only host that has any", async () => {
    const project = await newProject();
    await project.push({ "pillar/top.sls": "base: {'*': [token]}" });
    expect((await project.push(TREE)).plan.affected.pillar).toEqual(["db"]);
    expect((await project.push({ roster: rosterOf("db"), "pillar/token.sls": "a: 1" })).plan.refusals).toEqual([]);
  });

  test("a push mends a current revision that does not open", async () => {
    const project = await newProject({ ...TREE, "cloud.profiles": "" });
    const { store } = project.services;
    await project.push();
    await store.commit((await store.query("blobs")).map(({ key }) => ({ key })));
    const { plan } = await project.push(
      { ...common("b: test.nop"), roster: "" },
      { through: createServices(project.services) },
    );
    expect(plan.doubts).toContainEqual(expect.stringContaining("Cannot compare with the current revision"));
  });
});

describeOnEmulators("the command", () => {
  test("with --if-new, pushes only when a git remote has moved", async () => {
    const remote = gitRemote({ master: { "a.sls": "a: test.nop" } });
    const folder = projectFolder({ master: `{fileserver_backend: [gitfs], gitfs_remotes: [${remote.url}]}` });
    const words = ["push", "--if-new", "--project", newProjectId()];
    const { revision } = await folder.json(...words);
    expect(await folder.json(...words)).toMatchObject({ revision, pushed: false });
    remote.set({ master: { "a.sls": "b: test.nop" } });
    expect((await folder.seaspray(...words)).stdout).toMatch(/Git remotes:\n.*-> master at [^]*Pushed revision/);
  });

  test("prints the plan, stops there in a dry run, and needs --force to go back", async () => {
    const projectId = newProjectId();
    const store = new FirestoreStore(projectId);
    onTestFinished(() => store.close());
    const documents = () => Promise.all(COLLECTIONS.map((collection) => store.query(collection)));
    const folder = projectFolder({ ...TREE, ".gitignore": ".seaspray\nhome" });
    const push = (...words) => folder.seaspray("push", "--project", projectId, ...words);
    const old = commit(folder);
    folder.write({ ".seaspray/secrets/seaspray-ssh-key": generateKeyPair().privateKey });

    expect(await push("--dry-run")).toMatchObject({ code: 0, stdout: expect.stringContaining("Hosts added: db, web") });
    expect((await documents()).flat()).toEqual([]);
    expect(readdirSync(join(folder.path, ".seaspray/secrets"))).toEqual(["seaspray-ssh-key"]);
    expect(existsSync(join(folder.path, ".seaspray/store.sqlite"))).toBe(false);

    const newer = commit(folder, {
      roster: rosterOf("db", "new", "web"),
      "pillar/token.sls": "token: second-live-token",
    });
    expect(JSON.parse((await push("--out=json")).stdout)).toMatchObject({ hosts: 3, plan: { commit: newer } });
    const before = await documents();
    git(folder.path, "checkout", old);
    for (const words of [[], ["--dry-run"], ["--out=json"]]) {
      const { code, stdout, stderr } = await push(...words);
      expect([code, stderr]).toEqual([1, expect.stringMatching(/checkout-behind[^]*--force/)]);
      expect(stdout).toMatch(/token\.sls[^]*removed\W+new[^]*pillar[\w ]+\W+web/);
      expect(stdout + stderr).not.toContain("live-token");
    }
    expect(await documents()).toEqual(before);

    expect(await push("--force")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("warning[checkout-behind]"),
    });
    expect(await folder.json("run", "revisions.rollback", "--project", projectId)).toMatchObject({
      commit: newer,
      roster: ["Back in the roster: new"],
    });
  });
});
