import { expect, test } from "vitest";
import { checkProject } from "../../../functions/control/check/check-project.ts";
import { masterFunctions } from "../../../functions/control/orchestrate/master-functions.ts";
import { formatDiagnostic } from "../../../functions/errors/diagnostic.ts";
import { readConfig } from "../../../functions/project/config.ts";
import { snapshot } from "../../../functions/project/revision/snapshot.ts";
import { projectFolder } from "../../support/folder.ts";

const TREE = { "states/top.sls": "base: {'*': [web]}", "states/web.sls": "fine: test.nop", "pillar/top.sls": "" };
const scheduled = (more = "") => `schedule: {nightly: {function: state.orchestrate, args: [release], days: 1${more}}}`;

async function check(files) {
  const { path } = projectFolder({ ...TREE, ...files });
  const { source } = snapshot(readConfig({ configDir: path }));
  const secrets = { read: async () => undefined };
  const report = await checkProject(source, { hosts: [{ id: "web-1" }], secrets, leftOut: [] });
  const textOf = (findings) => findings.map((found) => formatDiagnostic(found, found.severity)).join("\n");
  return { ...report, counted: textOf(report.findings), aside: textOf(report.unassigned.findings) };
}

test("a sound orchestration, and a file that only includes it, are not taken for a host's states", async () => {
  const report = await check({
    "states/release.sls": "web:\n  salt.state:\n    - tgt: web*\n    - sls: web",
    "states/all.sls": "include: [release]",
    "states/comment.sls": "# salt.state: is only mentioned\nfine: test.nop",
  });
  expect(report).toMatchObject({ passed: true, counted: "", aside: "", unassigned: { sls: ["comment"] } });
  expect(report.orchestrations).toEqual([
    { sls: "all", steps: 1, passed: true },
    { sls: "release", steps: 1, passed: true },
  ]);
});

test.each([
  ["a: {salt.state: [tgt: '*', sls: web, bacth: 1]}", /release.sls:1.*bacth/],
  ["a: {salt.state: [tgt: '*', sls: wbe]}", /release.sls:1.*No matching sls found for 'wbe'/],
  ["a: {salt.state: [sls: web]}", /release.sls:1.*tgt/],
  ["a: {salt.function: [tgt: '*', name: test.pong]}", /'test.pong' is not available/],
  ["a: {salt.state: [tgt: '*', sls: web, require: [salt: b]]}", /unknown-requisite/],
  ["a: {salt.runner: [name: state.orchestrate, mods: gone]}", /No matching sls found for 'gone'/],
  ["a: {salt.state: [tgt: '*', sls: web]}\nb: {cmd.run: [name: ls]}", /release.sls:2.*no-master/],
])("%s is an error if a schedule starts it, and is shown aside if nothing does", async (text, why) => {
  const [named, alone] = [
    await check({ "states/release.sls": text, master: scheduled() }),
    await check({ "states/release.sls": text }),
  ];
  expect(named).toMatchObject({ passed: false, counted: expect.stringMatching(why), aside: "" });
  expect(alone).toMatchObject({ passed: true, counted: "", aside: expect.stringMatching(why) });
  expect(alone.orchestrations).toMatchObject([{ sls: "release", passed: false }]);
});

test("a schedule's pillar is known, and a command's or a reactor's is not", async () => {
  const files = { "states/release.sls": "a: {salt.state: [tgt: '{{ pillar.hosts }}', sls: web]}" };
  expect(await check({ ...files, master: scheduled(", kwargs: {pillar: {hosts: web}}") })).toMatchObject({
    passed: true,
    orchestrations: [{ steps: 1 }],
  });
  expect(await check({ ...files, master: scheduled() })).toMatchObject({ passed: false });
  const reactor = {
    master: "reactor: [deploy: [salt://react.sls]]",
    "states/react.sls":
      "go:\n  runner.state.orchestrate:\n    - mods: release\n    - pillar: {hosts: {{ data.hosts }} }",
  };
  expect(await check({ ...files, ...reactor })).toMatchObject({
    passed: true,
    counted: expect.stringMatching(/unchecked.*hosts[^]*may only lack the pillar/),
  });
  expect(await check(reactor)).toMatchObject({
    passed: false,
    counted: expect.stringMatching(/react.sls:3.*No matching sls found for 'release'/),
  });
});

test.each([
  [scheduled(), /In master's schedule:nightly: No matching sls found for 'release'/],
  [
    "schedule: {nightly: {function: state.apply, days: 1}}",
    /In master's schedule:nightly: state.apply is not a runner/,
  ],
])("%s is an error", async (master, why) => {
  expect(await check({ master })).toMatchObject({ passed: false, counted: expect.stringMatching(why) });
});

test("pillar that fails only for the master is an error, and hides no mistake of the file", async () => {
  const { counted } = await check({
    master: scheduled(),
    "pillar/top.sls": "base: {'*_master': [broken]}",
    "pillar/broken.sls": "{{ nothing }}",
    "states/release.sls": "a: {salt.state: [tgt: '*', sls: web, bacth: 1]}",
  });
  expect(counted).toMatch(/broken.sls:1.*error.*In the pillar of seaspray_master[^]*release.sls:1.*error.*bacth/);
});

test("no function that only an orchestration's templates have is taken for a mistake", async () => {
  for (const { name } of masterFunctions({}, {})) {
    const release = `a: {salt.function: [name: test.echo, tgt: '*', arg: ['{{ salt.${name}("x") }}']]}`;
    expect((await check({ "states/release.sls": release })).orchestrations, name).toMatchObject([{ passed: true }]);
  }
});

test("a file that the settings keep from being rendered does not end the check", async () => {
  const master = "{saltenv: base, lock_saltenv: True, file_roots: {base: [states], dev: [dev]}}";
  expect(await check({ master, "dev/release.sls": "a: {salt.state: [tgt: '*', sls: web]}" })).toMatchObject({
    passed: true,
    aside: expect.stringContaining("lock_saltenv"),
  });
});
