import { expect, onTestFinished, test } from "vitest";
import { sh } from "../../functions/ssh/command.ts";
import { ranOutOfTime } from "../../functions/ssh/time-limit.ts";
import { useFileHost } from "../modules/file-host.ts";
import { apply } from "../modules/session.ts";
import { describeOnDebian12 } from "../support/sandbox.ts";

const OWN_STATES = `
import { changing, defineFact, defineState, Dict, linesOf, sh, text, unchanged, z } from "seaspray";
const state = (name, kind) => {
  const fact = defineFact({ describe: (path) => "read " + path, parse: (output) => linesOf(output), ...kind });
  return defineState(name, {
    summary: "Writes the number after the one that it finds.",
    args: z.object({ name: text }),
    probe: ({ name }, host) => host.read(fact(name)),
    plan({ name }, found) {
      const report = { comment: found, changes: Dict.of({ old: found }) };
      return changing({ action: { run: sh\`echo \${String(Number(found) + 1)} >\${name}\` }, preview: report, success: report, failure: () => report });
    },
  });
};
export const all = [
  state("own.count", { ask: (paths) => sh\`cat \${paths}\` }),
  state("own.spin", { ask: () => sh\`sh -c 'while :; do :; done' spinner\`, timeLimits: { together: 1, alone: 1 } }),
];`;

describeOnDebian12("a decision", () => {
  const bench = useFileHost();

  /** `meanwhile` runs on the host just before each of the first `times` actions gets there. */
  async function run(sls, meanwhile, times = 1) {
    const shell = {
      async run(command, options) {
        if (meanwhile && command.text.includes("The host changed after") && times-- > 0) await bench.exec(meanwhile);
        return bench.shell.run(command, options);
      },
    };
    const { results, value } = await apply(sls, { shell, states: { "_states/own.ts": OWN_STATES } });
    return results.length > 0 ? results : value;
  }

  test.each([
    [
      "f: {file.replace: [name: /tmp/case/f, pattern: a, repl: b]}",
      "echo a >f",
      "echo other >>f",
      "cat f",
      "b\nother\n",
    ],
    ["f: {file.append: [name: /tmp/case/f, text: b]}", "echo a >f", "echo b >>f", "cat f", "a\nb\n"],
    ["f: {file.managed: [name: /tmp/case/f, contents: x, replace: False]}", ":", "echo theirs >f", "cat f", "theirs\n"],
    ["f: {cmd.run: [name: touch /tmp/case/ran, creates: /tmp/case/f]}", ":", "touch f", "ls", "f\n"],
    ["/tmp/case/f: own.count", "echo 1 >f", "echo 10 >f", "cat f", "11\n"],
    [
      "id: {cron.present: [user: ops]}",
      "echo '@daily a' | crontab -u ops -",
      "echo '@daily b' | crontab -u ops -",
      "crontab -u ops -l | grep @",
      "@daily b\n",
    ],
  ])("is made again if the host changes before the action: %s", async (sls, from, meanwhile, look, want) => {
    await bench.exec(from);
    expect(await run(sls, meanwhile)).toMatchObject([{ result: true }]);
    expect(await bench.exec(look)).toBe(want);
  });

  test("fails, having changed nothing, if the host never holds still", async () => {
    await bench.exec("echo a >f");
    const [{ result, comment }] = await run(
      "/tmp/case/f: {file.replace: [pattern: a, repl: b]}",
      "sed -i 1ix f",
      Infinity,
    );
    expect([result, comment]).toEqual([false, expect.stringContaining("Another program keeps changing")]);
    expect(await bench.exec("uniq -c f | xargs")).toBe("10 x 1 a\n");
  });

  test.each([
    "test.nop: [onlyif: rm /tmp/case/f /tmp/case/made]",
    "test.nop: [check_cmd: rm /tmp/case/f /tmp/case/made]",
    `file.managed: [name: /tmp/case/empty, template: jinja, contents: "{% raw %}{{ salt['cmd.run']('rm /tmp/case/f /tmp/case/made') }}{% endraw %}"]`,
  ])("that nothing needs doing does not rest on what was so before %s", async (between) => {
    await bench.exec("echo x >f; touch made empty");
    await run(`
/tmp/case: file.directory
between: {${between}}
/tmp/case/f: {file.managed: [contents: x]}
touch /tmp/case/made: {cmd.run: [creates: /tmp/case/made]}`);
    expect(await bench.exec("ls")).toBe("empty\nf\nmade\n");
  });

  async function mountDead() {
    const device = "[ -e /dev/fuse ] || mknod /dev/fuse c 10 229; exec 3<>/dev/fuse";
    const mount = "mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 dead /mnt";
    const pid = await bench.exec(`${device}; ${mount}; sleep 999 </dev/null >/dev/null 2>&1 & echo $!`);
    onTestFinished(() => bench.exec(`kill -9 ${pid.trim()}; umount -l /mnt`));
  }

  test("makes a symlink to a dead mount, and goes on", async () => {
    await mountDead();
    const results = await run("/tmp/case/l: {file.symlink: [target: /mnt/data]}\n/tmp/case/f: file.managed");
    expect(results.map(({ result }) => result)).toEqual([true, true]);
    expect(await bench.exec("readlink l; rm l")).toBe("/mnt/data\n");
  });

  test("gives up on a path that a new symlink has led to a dead mount", async () => {
    await mountDead();
    const results = await run(
      "/tmp/case/l: {file.symlink: [target: /mnt]}\n/tmp/case/l/f: {file.managed: [makedirs: True]}",
    );
    await bench.exec("rm l");
    expect(results).toMatchObject([{ result: true }, { result: false, comment: expect.stringContaining("no answer") }]);
  });

  test("does not wait on a dead mount that a guard or a requisite keeps a state from", async () => {
    await mountDead();
    const results = await run(`
/tmp/case: file.directory
/mnt/a: {file.directory: [onchanges: [/tmp/case]]}
/mnt/b: {file.directory: [creates: /tmp/case]}
/mnt/c: {file.directory: [onlyif: "false"]}
is-up: test.fail_without_changes
/mnt/d: {file.directory: [require: [is-up]]}
/tmp/case/f: file.managed`);
    expect(results.map(({ result }) => result)).toEqual([true, true, true, true, false, false, true]);
    expect(results[5].comment).toBe("One or more requisite failed: web.is-up");
    expect((await apply("/mnt: mount.unmounted", { shell: bench.shell, test: true })).results).toMatchObject([
      { result: null },
    ]);
  });

  test("whose fact never comes fails alone, and leaves nothing running", async () => {
    expect(await run("/tmp/case/x: own.spin\n/tmp/case/f: file.managed")).toMatchObject([
      {
        result: false,
        comment: expect.stringContaining("Could not read /tmp/case/x: The host gave no answer within 1 seconds"),
      },
      { result: true },
    ]);
    // The brackets keep grep from counting its own command line.
    expect(await bench.exec("cat /proc/[0-9]*/cmdline | tr '\\0' '\\n' | grep -cx 'spinne[r]' || :")).toBe("0\n");
  });

  test("is not held up by a symlink that points below itself", async () => {
    await bench.exec("ln -s /tmp/case/a/old a; ln -s c b; ln -s b c");
    const results = await run("/tmp/case/a: file.absent\n/tmp/case/b: {file.managed: [contents: x]}");
    expect(results).toMatchObject([{ result: true }, { result: false, comment: expect.stringContaining("loop") }]);
    expect(await bench.exec("ls")).toBe("b\nc\n");
  });

  test("a request with a time limit keeps its input, its outputs and its exit code", async () => {
    const reply = await bench.shell.run(sh`cat; echo e >&2; exit 124`, { stdin: Buffer.from("i"), limitSeconds: 60 });
    expect([`${reply.stdout}`, `${reply.stderr}`, reply.code, ranOutOfTime(reply)]).toEqual(["i", "e\n", 124, false]);
  });
});
