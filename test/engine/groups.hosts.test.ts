import fc from "fast-check";
import { range } from "es-toolkit";
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { GroupSender } from "../../functions/engine/group/sender.ts";
import { Upcoming } from "../../functions/engine/group/upcoming.ts";
import { HostLock } from "../../functions/engine/journal/host-lock.ts";
import { Journal } from "../../functions/engine/journal/journal.ts";
import { useFileHost } from "../modules/file-host.ts";
import { apply } from "../modules/session.ts";
import { describeOnHosts } from "../support/sandbox.ts";
import { randomCase, ROOT, TREE_FILES } from "./random-trees.ts";

/** Runs the other program as soon as a first file has been moved into place, whoever moves it. */
const MEDDLING_MV = `#!/bin/sh
/bin/mv "$@" || exit
case $* in *" ..") [ ! -e /tmp/case/meanwhile ] || { cd /; umask 022; . /tmp/case/meanwhile; rm /tmp/case/meanwhile; } ;; esac`;

const LOOK = `cd ${ROOT}; find . -printf '%p %y %m %u %g %l\\n' | sort; find . -type f -exec sha256sum {} + | sort; cat log 2>&1 || :`;

const { GROUP_SEED = "18", GROUP_CASES = "30" } = process.env;

/** Opens the journal of a run's first attempt, or that of a later one, which resumes it. */
async function journalOn(shell, attempt) {
  const resumes = attempt > 1 ? 1 : undefined;
  const terms = { place: { stateDir: "/tmp/state" }, job: "job", function: "f", lifeSeconds: 60, attempt, resumes };
  const lock = await HostLock.take(shell, terms);
  const sealer = { seal: (plain) => Buffer.from(plain), open: (sealed) => Buffer.from(sealed) };
  const journal = new Journal({ shell: async () => shell, lock: async () => lock, beforeFirstAction() {}, sealer });
  await journal.open(lock, attempt > 1);
  return journal;
}

describeOnHosts("groups", () => {
  const bench = useFileHost();
  beforeAll(() => bench.host.exec(`cat >/usr/local/bin/mv <<'END'\n${MEDDLING_MV}\nEND\nchmod +x /usr/local/bin/mv`));
  afterEach(() => vi.restoreAllMocks());

  /** Applies an SLS, and counts the groups and the chains of guards that it sent. */
  async function run(sls, settings) {
    const sent = { groups: 0, chains: 0, earlyGuards: 0, requests: 0 };
    const shell = {
      run(command, options) {
        sent.requests++;
        sent.groups += Number(command.text.includes("exec sh -s"));
        sent.chains += Number(command.text.includes(".2.go"));
        sent.earlyGuards += Number(command.text.includes('[ "$_code" = 0 ])'));
        return (settings?.shell ?? bench.shell).run(command, options);
      },
    };
    const pillar = { "top.sls": "base: {'*': [data]}", "data.sls": "seen: []" };
    const journal = settings?.attempt && (await journalOn(shell, settings.attempt));
    const { value, results } = await apply(sls, {
      states: TREE_FILES,
      pillar,
      ...settings,
      shell: journal?.shell ?? shell,
      journal,
    });
    return { value, results, sent, journal };
  }

  test(
    "give the results, order and files of one action at a time, and can be replayed",
    { timeout: 3_600_000 },
    async () => {
      const met = { groups: 0, chains: 0, earlyGuards: 0, failures: 0, meddled: 0 };
      const play = async ({ sls, before, meanwhile }, attempt) => {
        await bench.exec(
          `rm -rf w /tmp/state; mkdir -p w/d; ln -s d w/l; ${before}\ncat >meanwhile <<'END'\n${meanwhile}\nEND`,
        );
        const { value, results, sent } = await run(sls, { attempt });
        const text = JSON.stringify(value, null, 1).replace(/\.seaspray\.\w+/g, "");
        return { sent, results, seen: [text, await bench.exec(LOOK)] };
      };
      await fc.assert(
        fc.asyncProperty(randomCase, async (given) => {
          const grouped = await play(given, 1);
          const { journal } = await run(given.sls, { attempt: 2 });
          expect([journal.failure, journal.isReplaying]).toEqual([undefined, false]);
          vi.spyOn(Upcoming.prototype, "after").mockReturnValue([]);
          vi.spyOn(GroupSender.prototype, "send").mockResolvedValue(undefined);
          const single = await play(given).finally(() => vi.restoreAllMocks());
          expect([single.sent.groups, single.sent.chains]).toEqual([0, 0]);
          expect(grouped.seen).toEqual(single.seen);
          met.groups += grouped.sent.groups;
          met.chains += grouped.sent.chains;
          met.earlyGuards += grouped.sent.earlyGuards;
          met.failures += grouped.results.filter(({ result }) => result === false).length;
          met.meddled += Number((await bench.exec("ls")) === "w\n");
        }),
        { seed: Number(GROUP_SEED), numRuns: Number(GROUP_CASES), endOnFailure: true },
      );
      expect(Math.min(...Object.values(met))).toBeGreaterThan(3);
    },
  );

  const files = (count, args = "") =>
    range(count)
      .map((n) => `/tmp/case/d/${n}: {file.managed: [contents: '${n}'${args}]}`)
      .join("\n");

  test("give new files what their directory gives them, as a single write does", async () => {
    await bench.exec("mkdir d; chgrp ops d; chmod 2775 d; setfacl -d -m u:ops:rwx d");
    const look = "cd d; for n in 0 1 2; do getfacl -cp $n; stat -c '%U %G %a' $n; done; rm ?; ls -A";
    for (const args of ["", ", mode: '0640'", ", user: ops, mode: '4755'", ", group: root"]) {
      expect((await run(files(3, args))).sent.groups).toBe(1);
      const grouped = await bench.exec(look);
      for (const sls of files(3, args).split("\n")) await run(sls);
      expect(grouped).toBe(await bench.exec(look));
    }
  });

  test.each([
    ["nothing odd", ":", "1 3"],
    ["an owner, setuid and a capability", "chown ops:ops 1; chmod 4750 1; setcap cap_net_raw+p 1", "1 3"],
    ["an ACL and an attribute", "setfacl -m u:ops:rw 1; setfattr -n user.a -v b 1", "1 3"],
    ["a directory that gives new files an ACL", "setfacl -d -m u:ops:rwx .", "2 0"],
    ["a second name", "ln 1 other", "2 2"],
    ["a writer", "exec 3>>1; sleep 60 </dev/null >/dev/null 2>&1 & echo $! >../pid", "2 2"],
    ["a mount of it", "touch other; mount --bind 1 other", "2 2"],
  ])("replace files as a single write does, with %s", async (_, oddity, groupsAndRenames) => {
    const tidy = "[ ! -e pid ] || kill $(cat pid); umount d/other 2>/dev/null || :; rm -rf d pid";
    const play = async (parts) => {
      await bench.exec(`mkdir d; cd d; for n in 0 1 2; do echo old >$n; done; ${oddity}; stat -c %i 0 1 2 >../inodes`);
      let groups = 0;
      for (const sls of parts) groups += (await run(sls)).sent.groups;
      const renames = await bench.exec("cd d; stat -c %i 0 1 2 | grep -cvxFf ../inodes || :");
      const look = "cd d; for n in *; do cat $n; stat -c '%n %h %U %G %a' $n; getfattr -d -m - -e hex $n; done; ls -A";
      return { groups, renames: Number(renames), seen: await bench.exec(`(${look}); { ${tidy}; }`) };
    };
    const [grouped, single] = [await play([files(3)]), await play(files(3).split("\n"))];
    expect({ ...grouped, groups: 0 }).toEqual(single);
    expect(`${grouped.groups} ${grouped.renames}`).toBe(groupsAndRenames);
  });

  test.each([1, 2 ** 21])("give each file its own diff, beside one of %i bytes", async (size) => {
    await bench.exec(`mkdir d; printf 'a\\n\\n' >d/0; : >d/1; head -c ${size} /dev/zero >d/2; echo é >d/3`);
    const { results } = await run(files(4));
    expect([0, 1, 3].map((n) => results[n].changes.diff.split("@@\n")[1])).toEqual(["-a\n-\n+0\n", "+1\n", "-é\n+3\n"]);
  });

  test("write any bytes", async () => {
    const bytes = Buffer.from(range(512).map((n) => (n + 45) % 256));
    const states = { "all/a": bytes, "all/b": bytes.subarray(1), "all/empty": "" };
    expect((await run("/tmp/case/d: {file.recurse: [source: salt://all]}", { states })).sent.groups).toBe(1);
    expect(await bench.exec("cat d/a d/empty d/b | base64 -w0")).toBe(
      Buffer.concat([bytes, bytes.subarray(1)]).toString("base64"),
    );
  });

  test("report a write that the login may not make as a single write does, and leave no draft", async () => {
    await bench.exec("mkdir d; chown ops d");
    const sls = `${files(2)}\n/tmp/case/d/x: {file.managed: [contents: x, user: root]}\n/tmp/case/d/y: file.managed`;
    const { results } = await run(sls, await bench.asOps());
    expect(results.map(({ result }) => result)).toEqual([true, true, false, true]);
    expect([results[2].comment, await bench.exec("ls -A d")]).toEqual([
      expect.stringContaining("Operation not permitted"),
      "0\n1\ny\n",
    ]);
  });

  test("check an account again after a member has written the file that it is in", async () => {
    await bench.exec("mkdir d; cp /etc/passwd passwd");
    const renumber = "/etc/passwd: {file.replace: [pattern: '^ops:x:\\d+', repl: 'ops:x:4242', backup: False]}";
    const [first, second] = files(2, ", user: ops").split("\n");
    await run([first, renumber, second].join("\n"));
    expect(await bench.exec("stat -c %u d/1; cat passwd >/etc/passwd")).toBe("4242\n");
  });

  test("let a template change grains only for those after it, and only once", async () => {
    await bench.exec("mkdir d");
    const states = { show: "{{ grains.get('n', 0) }}", add: "{% do grains.update(n=grains.get('n', 0) + 1) %}" };
    const sls = ["show", "show", "add", "show", "add", "show"].map(
      (name, n) => `/tmp/case/d/${n}: {file.managed: [source: salt://${name}, template: jinja]}`,
    );
    // The second write to a file ends the group, so the templates after it are rendered again.
    sls.splice(1, 0, "again: {file.managed: [name: /tmp/case/d/0, contents: x]}");
    await run(sls.join("\n"), { states });
    expect(await bench.exec("cat d/*")).toBe("x\n012");
  });

  test("detect a slow grain after the changes of the states before its first reader", async () => {
    const sls = `
      /etc/resolv.conf: {file.managed: [contents: nameserver 192.0.2.53]}
      /tmp/case/dns: {file.managed: [source: salt://dns, template: jinja]}`.replace(/^ +/gm, "");
    await bench.exec("cp /etc/resolv.conf resolv");
    await run(sls, { states: { dns: "{{ grains.dns.nameservers | join }}" } });
    expect(await bench.exec("cat dns; cat resolv >/etc/resolv.conf")).toBe("192.0.2.53");
  });

  test("waste requests only in proportion when no guard holds its state back", async () => {
    const sls = (count) =>
      range(count)
        .map((n) => `c${n}: {cmd.run: [name: 'true', unless: 'false']}`)
        .join("\n");
    const [few, many] = [await run(sls(20)), await run(sls(60))];
    expect(many.sent.requests / few.sent.requests).toBeLessThan(3.2);
  });
});
