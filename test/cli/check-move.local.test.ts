import { describe, expect, test } from "vitest";
import { projectFolder } from "../support/folder.ts";

const roster = "web1: 127.0.0.1\nweb2: {host: 127.0.0.1, grains: {role: db}}\n";
const site = (sls, more) => ({ roster, "states/top.sls": "base: {'*': [a]}", "states/a.sls": sls, ...more });

async function check(files) {
  const { code, stdout } = await projectFolder(files).seaspray("check", "--out=json");
  const report = JSON.parse(stdout);
  const found = report.findings.map(({ severity, code: kind, lacks, unknown }) =>
    [severity, kind, lacks ?? (unknown && `${unknown}?`)].filter(Boolean).join(" "),
  );
  return { ...report, code, found };
}

const ASKS = "{% set seen = salt['file.file_exists']('/x') %}\n";
const HOST = "unchecked needs-host";

describe.concurrent("seaspray check, as a team that is about to move reads it", () => {
  test.each([
    ["a state of Salt's", "a: zpool.present", ["error unknown-function zpool.present"]],
    ["a typo", "a: pkg.instaled", ["error unknown-function pkg.instaled?"]],
    [
      "calls that a template makes, in either spelling",
      "{{ salt.zpool.healthy() }}\n{% do salt['zfs.list']() %}\n{% do salt.zpool.helthy() %}",
      ["zpool.healthy", "zfs.list", "zpool.helthy?"].map((name) => `error unknown-function ${name}`),
    ],
    [
      "no call that the template tests for",
      "a: test.nop\n{% if salt['zfs.list'] is defined or salt.zfs is defined %}{{ salt.zfs.list() }}{% endif %}",
      [],
    ],
    ["a state below a call to the host", `${ASKS}a: zpool.present`, [HOST, "error unknown-function zpool.present"]],
    [
      "a state that only one answer leads to",
      `${ASKS}{% if seen %}a: zpool.present{% endif %}`,
      [HOST, "unchecked unknown-function zpool.present"],
    ],
    [
      "a state below an answer that cannot be empty",
      "{% set v = salt.cmd.run('v').split()[0] %}\na: zpool.present",
      [HOST, "error unknown-function zpool.present"],
    ],
    [
      "what a file seems to use, if it does not render at all",
      "{{ pillar.private }}\na:\n  zpool.present:\n    - name: {{ salt['zfs.list']() }}\n# b: zfs.volume_present\nc: pkg.installed",
      ["error undefined-variable", "unchecked unknown-function zpool.present", "unchecked unknown-function zfs.list"],
    ],
    ["nothing that a guess has caused", "/a: {file.managed: [source: 'salt://{{ salt.cmd.run('v') }}.conf']}", [HOST]],
    [
      "states that keep a minion going",
      "salt-minion: service.running\n/etc/salt/minion.d/x: file.managed\nb: {pkg.purged: [name: salt-minion]}",
      ["warning manages-salt", "warning manages-salt"],
    ],
    [
      "a cron job that runs Salt",
      "/usr/bin/salt-call state.apply: cron.present\nsalt-call state.apply: cron.absent",
      ["warning manages-salt"],
    ],
    ["a crontab that is not in the tree", "salt://tab: cron.file", ["error missing-source"]],
    [
      "the functions that states call later",
      `a: {loop.until_no_eval: [name: zfs.list]}
b: {schedule.present: [function: zpool.scrub, days: 1]}
c: {module.run: [mine.send: [pools, mine_function: zpool.list]]}
d: {module.run: [mine.send: [name: test.ping, allow_tgt: web1]]}
e: {module.run: [mine.send: [up, mine_function: test.ping]]}`,
      [
        ...["zfs.list", "zpool.scrub", "zpool.list"].map((name) => `error unknown-function ${name}`),
        "error unsupported allow_tgt in the mine",
      ],
    ],
    [
      "a condition that only Python can read",
      "test.ping: {loop.until: [condition: all(x for x in m_ret)]}\ntest.true: {loop.until: [condition: m_ret is True]}",
      ["error template-syntax"],
    ],
    [
      "a value that Salt takes and Seaspray does not",
      "/a: {rsync.synchronized: [source: 'salt://a.sls']}",
      ["error unsupported-argument this source in rsync.synchronized"],
    ],
  ])("names %s", async (_, sls, found) => {
    expect((await check(site(sls))).found).toEqual(found);
  });

  test("renders the template of cron.file", async () => {
    const files = site("salt://tab: {cron.file: [template: jinja]}", {
      "states/tab": "{{ user + '/' }}{{ salt['zfs.list']() }}",
    });
    expect((await check(files)).found).toEqual(["error unknown-function zfs.list"]);
  });

  test("warns of a mine function that would fail", async () => {
    const pillar = {
      "pillar/top.sls": "base: {'*': [p]}",
      "pillar/p.sls": "mine_functions: {zfs.list: [], test.ping: []}",
    };
    expect((await check(site("a: test.nop", pillar))).found).toEqual(["warning unknown-function zfs.list"]);
  });

  test("counts a missing GPG key as one blocker", async () => {
    const value = JSON.stringify("-----BEGIN PGP MESSAGE-----\n\nAA==\n-----END PGP MESSAGE-----");
    const pillar = { "pillar/top.sls": "base: {'*': [p]}", "pillar/p.sls": `#!yaml|gpg\na: ${value}\nb: ${value}` };
    const { found, blockers } = await check(site("a: test.nop", pillar));
    expect(found).toEqual(["error gpg-key", "error gpg-key"]);
    expect(blockers).toMatchObject([{ name: "gpg-key", states: 2 }]);
  });

  test("reads on past an unsupported setting of one host", async () => {
    const files = site("a: zpool.present", { roster: "web1: {host: 127.0.0.1, minion_opts: {providers: {pkg: x}}}" });
    expect((await check(files)).found).toEqual([
      "error unsupported-setting the setting providers",
      "error unknown-function zpool.present",
    ]);
  });

  test("does not render a binary file that file.recurse would copy", async () => {
    const sls = "/a: {file.recurse: [source: 'salt://d', template: jinja]}";
    expect((await check(site(sls, { "states/d/b.zip": Buffer.of(0x50, 0, 0xff) }))).found).toEqual([]);
  });

  test("does not take a function of the tree's Python for a typo, however its def is spaced", async () => {
    const { found } = await check(site("{{ salt['net.ip']() }}", { "states/_modules/net.py": "def  ip (a):\n  pass" }));
    expect(found).toEqual(["unchecked needs-host"]);
  });

  test("reads on past a module.run of the tree's Python", async () => {
    const files = site("a: {module.run: [net.ip: []]}\nb: zpool.present", {
      "states/_modules/net.py": "def ip():\n  pass",
    });
    expect((await check(files)).found).toContain("error unknown-function zpool.present");
  });

  test("reads on past an unsupported setting", async () => {
    expect(await check(site("a: zpool.present", { master: "ext_pillar: [{ours: {}}]" }))).toMatchObject({
      code: 1,
      found: ["error unsupported-setting the ext_pillar ours", "error unknown-function zpool.present"],
    });
  });

  test("does not take pillar, or a file that no name leads to, for states", async () => {
    const files = { master: "pillar_roots: {base: [states/p]}", "states/p/top.sls": "base: {'*': [q]}" };
    const others = { "states/p/q.sls": "teams: {ops: [ann]}", "states/.ci/b.sls": "b: test.nop" };
    expect((await check(site("a: test.nop", { ...files, ...others }))).unassigned).toEqual({ sls: [], findings: [] });
  });

  test.each(["states", "."])("still checks the states when the pillar's root is %s", async (root) => {
    const files = { roster, master: `pillar_roots: {base: [${root}]}`, "states/a.sls": "a: zpool.present" };
    expect((await check(files)).found).toContain("error unknown-function zpool.present");
  });

  test("ends with each blocker once, and each host", async () => {
    const sls = `
ok: test.nop
{% if grains.get('role') == 'db' %}
one: zpool.present
two: zpool.present
needs: {test.nop: [require: [one]]}
needs-that: {test.nop: [watch: [needs]]}
rescue: {test.nop: [onfail: [one]]}
include: [b]
{% endif %}`;
    const { stdout } = await projectFolder(site(sls, { "states/b.sls": "{{ nope }}" })).seaspray("check");
    expect(stdout.slice(stdout.indexOf("Blockers")).replace(/^Assumed.*\n/m, ""))
      .toBe(`Blockers, and what each holds up:
  undefined-variable at states/b.sls:1: 6 states on 1 host
  zpool.present (not in Seaspray): 4 states on 1 host

Hosts:
  web1: ready (1 of 1 state)
  web2: not ready (4 of 6 states, and 1 SLS file that did not render)

1 SLS file did not render. Of the rest, 5 of 7 states ready, on 2 hosts. 3 errors.
`);
  });
});
