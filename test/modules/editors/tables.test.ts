import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { cronStates } from "../../../functions/modules/cron/states.ts";
import { HEADING, parseCrontab } from "../../../functions/modules/cron/table.ts";
import * as hostStates from "../../../functions/modules/host/states.ts";
import { mounted, unmounted } from "../../../functions/modules/mount/states.ts";
import { decode } from "../../../functions/modules/shared/file/edit.ts";
import * as authStates from "../../../functions/modules/ssh/auth.ts";
import { knownHostsStates } from "../../../functions/modules/ssh/known-hosts.ts";
import { sysctlPresent } from "../../../functions/modules/sysctl/sysctl.ts";
import {
  besidesOthers,
  BOM,
  bytesOf,
  converged,
  fileAt,
  forAll,
  NOISE,
  planOf,
  reportOf,
  untidyFiles,
} from "./edit.ts";

vi.mock("../../../functions/modules/shared/file/write.ts", async (original) => ({
  ...(await original()),
  ...(await import("./fake-write.ts")),
}));

describe("a crontab", () => {
  const [present, absent, envPresent, envAbsent] = cronStates;
  const tableIn = (text) => parseCrontab(decode(bytesOf(text)));
  const foundIn = (text, claimed = []) => ({ table: tableIn(text), hostId: "h1", claimed });
  const table = (...lines) => `${lines.join("\n").replace("^", HEADING).replaceAll("ID:", "SALT_CRON_IDENTIFIER:")}\n`;
  const JOB = { name: "/opt/a", identifier: "a", minute: 5 };
  const OURS = ["# ID:a", "5 * * * * /opt/a"];

  test.each([
    [
      "a note below the label",
      ["^", "# ID:a", "# ask first", "9 * * * * /old"],
      ["^", "# ID:a", "# ask first", OURS[1]],
    ],
    ["a blank line below the label", ["^", "# ID:a", "", "9 * * * * /opt/a -v"], ["^", "# ID:a", "", OURS[1]]],
    ["a variable below the label", ["^", "# ID:a", "A = b", "9 * * * * /old"], ["^", "# ID:a", "A = b", OURS[1]]],
    ["tabs and an indent", ["^", "# ID:a ", " 5\t*  * * *\t/opt/a "], ["^", "# ID:a ", " 5\t*  * * *\t/opt/a "]],
    ["a carriage return in the command", ["^\r", "# ID:a\r", `${OURS[1]}\r`], ["^\r", "# ID:a\r", OURS[1]]],
    ["the job twice", ["^", "# ID:a", "@daily /opt/a", ...OURS], ["^", ...OURS]],
    ["the job under its command's label", ["^", "# why ID:/opt/a", OURS[1]], ["^", "# why ID:a", OURS[1]]],
    ["the same, at another time", ["^", "# why ID:/opt/a", "@daily /opt/a"], ["^", "# why ID:a", OURS[1]]],
    ["the job under both labels", ["^", "# ID:/opt/a", OURS[1], ...OURS], ["^", ...OURS]],
    ["the job with no label", ["^", "9 * * * * /opt/a"], ["^", ...OURS]],
    ["the same job typed in by hand", [OURS[1]], OURS],
    ["the command at another time, typed in by hand", ["@daily /opt/a"], ["@daily /opt/a", "^", ...OURS]],
    ["no heading", ["# ID:a", "9 * * * * /opt/a"], OURS],
    ["another's job with the same command", ["^", "# ID:b", OURS[1]], ["^", "# ID:b", OURS[1], ...OURS]],
    [
      "a label whose job was commented out",
      ["^", "# ID:a", `#${OURS[1]}`, "@daily /other"],
      ["^", "# ID:a", `#${OURS[1]}`, "@daily /other", ...OURS],
    ],
  ])("cron.present, given %s", async (_title, before, after) => {
    expect(await converged(present, JOB, foundIn, table(...before))).toBe(table(...after));
  });

  test("a job that another state of the run names is not renamed", async () => {
    const before = ["^", "# ID:/opt/a", OURS[1]];
    const after = await converged(present, JOB, (text) => foundIn(text, ["/opt/a", "a"]), table(...before));
    expect(after).toBe(table(...before, ...OURS));
  });

  test("a state with no identifier leaves a job that has one and another schedule", async () => {
    const before = ["^", "# ID:b", "@daily /opt/a"];
    const after = await converged(present, { name: "/opt/a", minute: 5 }, foundIn, table(...before));
    expect(after).toBe(table(...before, "# ID:/opt/a", OURS[1]));
  });

  test("a comment of several lines is replaced whole, and a note above a bare label stays", async () => {
    const args = { ...JOB, comment: "x\ny" };
    const labelled = ["# x", "# y ID:a", OURS[1]];
    expect(await converged(present, args, foundIn, table("^", "# p", "# q ID:a", OURS[1]))).toBe(
      table("^", ...labelled),
    );
    expect(await converged(present, args, foundIn, table("^", "# n", ...OURS))).toBe(table("^", "# n", ...labelled));
  });

  test("cron.absent removes every job with the identifier, and tells of one that is not its own", async () => {
    const before = table("@hourly /opt/a", "^", "# mine", ...OURS, "# p", "# q ID:a", "@daily /opt/a");
    expect(await converged(absent, JOB, tableIn, before)).toBe(table("@hourly /opt/a", "^", "# mine"));
    expect((await reportOf(planOf(absent, JOB, tableIn(before)))).warnings).toEqual([
      expect.stringContaining("@hourly"),
    ]);
  });

  test.each([
    [
      ["^", "A = 'x'", ...OURS],
      ["^", "A = 'x'", ...OURS],
    ],
    [
      ["^", "A=x", "B=1", "A=y", ...OURS],
      ["^", "A=x", "B=1", "A=x", ...OURS],
    ],
    [
      ["^", "B=1", "# n", ...OURS, "A=x"],
      ["^", "B=1", "A=x", "# n", ...OURS],
    ],
  ])("cron.env_present, given %j", async (before, after) => {
    expect(await converged(envPresent, { name: "A", value: "x" }, tableIn, table(...before))).toBe(table(...after));
  });

  test("other entries are unchanged", async () => {
    const others = [...NOISE, "B = 1\r", "@daily  /x\xe9", "# ID:b\n5 * * * * /opt/a", "#DISABLED#1 * * * * /y"];
    const ours = [OURS.join("\n"), "# ID:a\n@daily /old", "A=old", " A = x"];
    await forAll(fc.array(fc.constantFrom(...others, ...ours), { maxLength: 8 }), async (entries) => {
      const before = table("MAILTO=me", "^", ...entries);
      const without = (pattern) => table("MAILTO=me", "^", ...entries.filter((entry) => !pattern.test(entry)));
      for (const [state, args, found, pattern, undo] of [
        [present, JOB, foundIn, /ID:a/, absent],
        [envPresent, { name: "A", value: "x" }, tableIn, /^ ?A ?=/, envAbsent],
      ]) {
        expect(await converged(undo, args, tableIn, before)).toBe(without(pattern));
        expect(await converged(undo, args, tableIn, await converged(state, args, found, before))).toBe(
          without(pattern),
        );
      }
    });
  });
});

describe("fstab", () => {
  const foundIn = (text) => ({ fstab: fileAt("/etc/fstab", text), hasPoint: true });
  const DATA = { name: "/data", device: "/dev/b", fstype: "ext4", mount: false };
  const LINE = "/dev/b\t\t/data\text4\tdefaults\t0 0\n";
  const SPARE = "/dev/spare /data ext4 ro,noauto 0 0\n";

  test.each([
    ["another device that is mounted by hand", {}, SPARE, LINE + SPARE],
    ["the same, below the entry", {}, LINE + SPARE, LINE + SPARE],
    ["the same, and an old entry", {}, `/dev/a /data ext4\n${SPARE}`, `/dev/b /data ext4 defaults 0 0\n${SPARE}`],
    ["its own device with noauto", {}, "/dev/b /data ext4 noauto 0 0\n", "/dev/b /data ext4 defaults 0 0\n"],
    [
      "noauto, and a device that is mounted at boot",
      { opts: "noauto" },
      "/dev/a /data ext4\n",
      `/dev/a /data ext4\n${LINE.replace("defaults", "noauto")}`,
    ],
    ["the device at another point", {}, "/dev/b /view ext4 ro 0 0\n", `/dev/b /view ext4 ro 0 0\n${LINE}`],
    [
      "another device at the point",
      {},
      "/dev/a  /data/ ext4 defaults 0 0 # big\n",
      "/dev/b  /data/ ext4 defaults 0 0 # big\n",
    ],
    ["the old entry above the new", {}, `/dev/a /data ext4 defaults 0 0\n${LINE}`, LINE],
    ["three fields", {}, "/dev/b /data ext4", "/dev/b /data ext4"],
    [
      "four fields and a comment",
      { pass_num: 2 },
      "/dev/b /data ext4 ro # x\n",
      "/dev/b /data ext4 defaults 0 2 # x\n",
    ],
    ["a quoted tag", { device: "UUID=1" }, 'UUID="1" /data ext4\n', 'UUID="1" /data ext4\n'],
    ["a name in UTF-8", { name: "/voilà" }, "/dev/a /voil\xc3\xa0 ext4\n", "/dev/b /voil\xc3\xa0 ext4 defaults 0 0\n"],
    ["escapes", { name: "/é b" }, "/dev/b /\\303\\251\\040b ext4\n", "/dev/b /\\303\\251\\040b ext4\n"],
    ["a remount of the point", {}, "none /data none remount,ro\n", `none /data none remount,ro\n${LINE}`],
    ["match_on", { match_on: "device" }, "/dev/b /old ext4 defaults 0 0\n", "/dev/b /data ext4 defaults 0 0\n"],
  ])("mount.mounted, given %s", async (_title, args, before, after) => {
    expect(await converged(mounted, { ...DATA, ...args }, foundIn, before)).toBe(after);
  });

  test("other entries are unchanged", async () => {
    const others = [...NOISE, " #/dev/b /data ext4", "/dev/b /data2 ext4 ro 0 0", "/swap\tnone swap sw", "junk"];
    const ours = ["/dev/a /data xfs", " /dev/b //data/ ext4 defaults 0 0"];
    await forAll(untidyFiles([...others, SPARE.trim()], ours), async (file) => {
      expect(besidesOthers(file, await converged(mounted, DATA, foundIn, file.text))).toHaveLength(1);
    });
    await forAll(untidyFiles(others, ours), async (file) => {
      const added = besidesOthers(file, await converged(mounted, DATA, foundIn, file.text));
      expect(added).toEqual([expect.stringMatching(/^ ?\/dev\/b\s+\/+data\/?\sext4\sdefaults\s0 0$/)]);
      const gone = { name: "/data", persist: true };
      const after = await converged(unmounted, gone, (text) => [undefined, foundIn(text).fstab], file.text);
      expect(besidesOthers(file, after)).toEqual([]);
    });
  });
});

describe("/etc/hosts", () => {
  const { present, absent } = hostStates;
  const foundIn = (text) => fileAt("/etc/hosts", text);

  test.each([
    [present, "::1", "0:0::1  DB\n", "0:0::1  DB\n"],
    [present, "10.0.0.1", "10.0.0.1  a\tb  #c\r\n", "10.0.0.1  a\tb db  #c\r\n"],
    [present, "10.0.0.1", `${BOM}10.0.0.1 db\n`, `${BOM}10.0.0.1 db\n10.0.0.1\t\tdb\n`],
    [absent, "10.0.0.1", "10.0.0.1\tDb  db2 # db", "10.0.0.1  db2 # db"],
  ])("$name of %s, given %j", async (state, ip, before, after) => {
    expect(await converged(state, { name: "db", ip }, foundIn, before)).toBe(after);
  });

  test("other entries are unchanged", async () => {
    const others = [...NOISE, "10.0.0.11  db1 # db", "#10.0.0.1 db", "::1\tlocalhost", "10.0.0.9"];
    await forAll(untidyFiles(others, ["10.0.0.1 db", " 10.0.0.1\tDB # x"], { head: ["# hosts"] }), async (file) => {
      const args = { name: "db", ip: "10.0.0.1" };
      expect(besidesOthers(file, await converged(present, args, foundIn, file.text)).join()).toMatch(/10.0.0.1\s+db/i);
      expect(besidesOthers(file, await converged(absent, args, foundIn, file.text))).toEqual([]);
    });
  });
});

test("in sysctl.conf, other entries are unchanged", async () => {
  const others = [...NOISE, "; vm.a = 2", "vm.a_b=3", "vm.* = 1", "-vm.a"];
  await forAll(untidyFiles(others, ["vm.a=2", " vm/a = 3 ", "-vm.a = 4"]), async (file) => {
    const foundIn = (text) => ({ live: "1", file: fileAt("/etc/sysctl.conf", text), installed: [] });
    const after = await converged(sysctlPresent, { name: "vm.a", value: 1 }, foundIn, file.text);
    expect(besidesOthers(file, after)).toEqual([expect.stringMatching(/^-?vm\.a = 1$/)]);
  });
});

describe("sysctl.present and the other files that are read at boot", () => {
  const OWN = "/etc/sysctl.d/99-salt.conf";
  const reportFor = (texts, { config = OWN, hasSystemd = true, links = {} } = {}) => {
    const installed = Object.entries(texts).map(([path, text]) => ({ path, target: links[path] ?? path, text }));
    const found = { live: "1", hasSystemd, file: fileAt(config, "vm.a = 1\n"), installed };
    return reportOf(planOf(sysctlPresent, { name: "vm.a", value: 1 }, found));
  };
  const links = { "/etc/sysctl.d/99-sysctl.conf": "/etc/sysctl.conf" };

  test.each([
    ["/etc/sysctl.d/zz.conf", "vm.a=2\n", {}],
    ["/usr/lib/sysctl.d/zz.conf", "vm.a=1\r\n -vm/a = 2\r\n", {}],
    ["/etc/sysctl.d/99-sysctl.conf", "vm.a=2", { links }],
    ["/etc/sysctl.conf", "vm.a=2", { hasSystemd: false }],
    ["/etc/sysctl.d/10-a.conf", "vm.a=2", { config: "/etc/sysctl.conf" }],
  ])("fails if %s overrides it", async (path, text, host) => {
    const comment = expect.stringContaining(path);
    expect(await reportFor({ [path]: text }, host)).toMatchObject({ result: false, comment });
  });

  test.each([
    ["an earlier file", { "/run/sysctl.d/10-a.conf": "vm.a=2" }, {}],
    ["a comment and a pattern", { "/etc/sysctl.d/zz.conf": "#vm.a=2\nvm.*=2" }, {}],
    ["a last file that agrees", { "/etc/sysctl.d/y.conf": "vm.a=2", "/lib/sysctl.d/z.conf": "vm.a=1" }, {}],
    ["a file that is masked", { "/usr/lib/sysctl.d/zz.conf": "vm.a=2", "/etc/sysctl.d/zz.conf": "" }, {}],
    ["a sysctl.conf that systemd does not read", { "/etc/sysctl.conf": "vm.a=2" }, {}],
    [
      "a link to its own file",
      { "/etc/sysctl.d/10-a.conf": "vm.a=2", "/etc/sysctl.d/99-sysctl.conf": "vm.a=2" },
      { config: "/etc/sysctl.conf", links },
    ],
  ])("succeeds, given %s", async (_title, texts, host) => {
    expect(await reportFor(texts, host)).toMatchObject({ result: true });
  });
});

describe("ssh's files", () => {
  const userFile = (text) => ({ path: "/k", content: decode(bytesOf(text)), attributes: {}, owner: {}, missing: [] });
  const key = { options: "", type: "ssh-rsa", blob: "AAAA", comment: "me" };
  const withKey = (text, more) => ({ file: userFile(text), keys: [{ ...key, ...more }], label: "AAAA" });
  const AUTH = { name: "AAAA", user: "ops" };
  const HOST = { name: "db", user: "ops", key: "AAAA", enc: "ssh-rsa", hash_known_hosts: false };
  const withSalt = (text) => ({ file: userFile(text), salt: Buffer.alloc(20) });

  test("in authorized_keys, other entries are unchanged", async () => {
    const others = [
      ...NOISE,
      " # ssh-rsa AAAA",
      'command="echo ssh-rsa AAAA x" ssh-rsa BBBB',
      "ssh-rsa  AAAAAAAA AAAA",
    ];
    await forAll(untidyFiles(others, ["ssh-rsa AAAA", 'from="a b"\tssh-rsa AAAA x'], { head: ["#"] }), async (file) => {
      const added = besidesOthers(file, await converged(authStates.present, AUTH, withKey, file.text));
      expect(new Set(added)).toEqual(new Set(["ssh-rsa AAAA me"]));
      expect(besidesOthers(file, await converged(authStates.absent, AUTH, withKey, file.text))).toEqual([]);
    });
  });

  test("options that sshd could not read are refused", async () => {
    expect(await reportOf(planOf(authStates.present, AUTH, withKey("", { options: "command=a b" })))).toMatchObject({
      result: false,
      comment: expect.stringContaining("double quotes"),
    });
  });

  test("a line of known_hosts keeps its other hosts", async () => {
    const before = "web,DB,10.0.0.1 ssh-rsa BBBB c\nd* ssh-rsa CCCC\n";
    const kept = "web,10.0.0.1 ssh-rsa BBBB c\nd* ssh-rsa CCCC\n";
    expect(await converged(knownHostsStates[0], HOST, withSalt, before)).toBe(`${kept}db ssh-rsa AAAA\n`);
    expect(await converged(knownHostsStates[1], HOST, userFile, before)).toBe(kept);
    expect((await reportOf(planOf(knownHostsStates[1], HOST, userFile(kept)))).warnings).toHaveLength(1);
  });

  test("in known_hosts, other entries are unchanged", async () => {
    const others = [
      ...NOISE,
      "db2 ssh-rsa AAAA",
      "[db]:2222 ssh-rsa AAAA",
      "@revoked db ssh-rsa DDDD",
      "* ssh-rsa EEEE",
    ];
    await forAll(untidyFiles(others, ["db ssh-rsa BBBB", " DB\tssh-rsa CCCC c"]), async (file) => {
      const after = await converged(knownHostsStates[0], HOST, withSalt, file.text);
      expect(besidesOthers(file, after)).toEqual(["db ssh-rsa AAAA"]);
      expect(besidesOthers(file, await converged(knownHostsStates[1], HOST, userFile, file.text))).toEqual([]);
    });
  });
});
