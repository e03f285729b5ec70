import { beforeAll, expect, test } from "vitest";
import { ACCOUNT_TOOLS } from "../../../scripts/hosts/software.ts";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, testConvergence, testFailures, useRunner } from "../software/converge.ts";

const DIRECTORY = `sed -i -E 's/^(passwd|group):.*/\\1: files extrausers/' /etc/nsswitch.conf; cd /var/lib/extrausers
  echo ann:x:7000:7000::/home/ann:/bin/sh >passwd; printf 'crew:x:7000:\\n' >group`;
const NO_LOCAL =
  "sed -i -E '/^(ann|crew):/d; s/:ann$/:/' /etc/passwd /etc/shadow /etc/group /etc/gshadow; rm -rf /home/ann";
const look = "grep -hE '^(ann|crew):|:ann$' /etc/passwd /etc/group";

describeOnDebian12("accounts beside a directory service", () => {
  const host = useSandboxHost({ name: "accounts", user: "ops", packages: ACCOUNT_TOOLS });
  const runner = useRunner(host, { grains: DEBIAN });
  beforeAll(() => host.exec(DIRECTORY));

  testConvergence(runner, [
    {
      from: NO_LOCAL,
      state: "group.present: [name: crew, gid: 7100, members: [ann], local: True]",
      look,
      want: "crew:x:7100:ann",
      report: { changes: { name: "crew", gid: 7100, members: ["ann"] } },
    },
    {
      from: NO_LOCAL,
      state:
        "user.present: [name: ann, uid: 7200, gid: users, groups: [mail], fullname: Ann, local: True, loginclass: x]",
      look: `${look}; stat -c %u /home/ann`,
      want: "ann:x:7200:100:Ann:/home/ann:/bin/sh\nmail:x:8:ann\n7200",
    },
    { from: `${NO_LOCAL}; lgroupadd crew`, state: "group.absent: [name: crew, local: True]", look, want: "" },
    { from: `${NO_LOCAL}; luseradd -g users ann`, state: "user.absent: [name: ann, local: True]", look, want: "" },
  ]);

  testFailures(runner, [["user.present: [name: bob, nologinit: True, local: True]", 'Leave out "local"']]);

  test("the group functions answer as Salt's do", async () => {
    for (const [name, args, answer] of [
      ["group.add", ["team", 4000], true],
      ["group.add", ["team"], false],
      ["group.chgid", ["team", 4001], true],
      ["group.chgid", ["team", 0], false],
      ["group.members", ["team", "ops,root"], true],
      ["group.adduser", ["team", "none"], false],
      ["group.deluser", ["team", "root"], true],
      ["group.deluser", ["team", "root"], true],
      ["group.info", ["team"], { name: "team", passwd: "x", gid: 4001, members: ["ops"] }],
      ["group.delete", ["team"], true],
      ["group.delete", ["team"], false],
    ])
      expect([name, await runner.call(name, args)]).toEqual([name, answer]);
  });

  test("the shadow functions", async () => {
    const hash = String(await runner.call("shadow.gen_password", ["secret", "abc"]));
    expect(hash).toBe((await host.exec("perl -e 'print crypt(q(secret), q($6$abc))'")).trim());
    for (const [name, ...args] of [
      ["shadow.set_password", hash],
      ["shadow.lock_password"],
      ["shadow.lock_password"],
      ["shadow.set_maxdays", 30],
    ])
      expect(await runner.call(name, ["ops", ...args])).toBe(true);
    expect(await runner.call("shadow.info", ["ops"])).toMatchObject({ name: "ops", passwd: `!${hash}`, max: 30 });
    expect(runner.commands.join("")).not.toContain(hash);
    await runner.call("shadow.unlock_password", ["ops"]);
    expect((await runner.call("shadow.info", ["ops"])).passwd).toBe(hash);
    expect(await runner.call("shadow.unlock_password", ["ann"])).toBe(false);
    expect(await runner.call("shadow.info", ["ann"])).toMatchObject({ name: "", expire: "" });
  });
});
