import { beforeAll, expect, test } from "vitest";
import { ACCESS_TOOLS } from "../../../scripts/hosts/software.ts";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, useRunner } from "../software/converge.ts";
import { INSTALL_POLICY } from "./small-policy.ts";
import { testRefusals, testTogether } from "./together.ts";

const port = (type, ports) => ({ sel_type: type, protocol: "tcp", port: ports });
const switched = { old: "off", new: "on" };

// A sandbox has no /sys, so these tools see SELinux as disabled, and change only the store. The VM tests the rest.
describeOnDebian12("SELinux's store", () => {
  const host = useSandboxHost({ name: "selinux", packages: ACCESS_TOOLS });
  const runner = useRunner(host, { grains: DEBIAN, states: { "extra.cil": "(type extra_t)\n" } });
  beforeAll(() => host.exec(`${INSTALL_POLICY}; echo '(type other_t)' >/other.cil; echo '(type old_t)' >/extra.cil`));
  const look = `cat /var/lib/selinux/small/active/*.local | grep -cE 'srv.* -d .*web_t|8080.*http_port_t|web_on=1'
    semodule -lfull | tr -s ' ' | sed 's/ $//'`;

  testTogether(runner, "rules, booleans and modules are added", {
    states: [
      [
        "selinux.fcontext_policy_present: [name: '/srv/x(/.*)?', sel_type: web_t, filetype: d]",
        { old: {}, new: { "/srv/x(/.*)?": { filetype: "directory", sel_type: "web_t" } } },
      ],
      [
        "selinux.port_policy_present: [name: tcp/8080, sel_type: http_port_t]",
        { old: null, new: port("http_port_t", "8080, 80") },
      ],
      ["selinux.boolean: [name: web_on, value: True, persist: True]", { State: switched, Default: switched }],
      [
        "selinux.module: [name: extra, install: True, source: 'salt://extra.cil', module_state: Disabled]",
        { extra: "installed" },
      ],
      ["selinux.module_install: [name: /other.cil]", { "/other.cil": "installed" }],
    ],
    look,
    want: "3\n400 extra cil disabled\n400 other cil\n100 base cil",
    drift: "semodule -i /extra.cil -e extra",
  });

  test("a port whose type was changed locally does not count as having the policy's", async () => {
    await host.exec("semanage port -m -t http_port_t -p tcp 22");
    const { changes } = await runner.one("selinux.port_policy_present: [name: tcp/22, sel_type: ssh_port_t]");
    expect([changes.old.sel_type, changes.new.sel_type]).toEqual(["http_port_t", "ssh_port_t"]);
  });

  testTogether(runner, "and are removed", {
    states: [
      [
        "selinux.fcontext_policy_absent: [name: '/srv/x(/.*)?', filetype: d]",
        { old: { "/srv/x(/.*)?": expect.objectContaining({ sel_type: "web_t" }) }, new: {} },
      ],
      [
        "selinux.port_policy_absent: [name: web, protocol: tcp, port: 8080]",
        { old: port("http_port_t", "8080, 80"), new: null },
      ],
      ["selinux.module_remove: [name: other]", { other: "removed" }],
    ],
    look: "cat /var/lib/selinux/small/active/*.local | grep -cE 'srv|8080'; semodule -l",
    want: "0\nbase",
  });

  test("a port is not called absent while a range of ours still holds it", async () => {
    await host.exec("semanage port --add -N -t http_port_t -p tcp 9000-9010");
    const { result, comment } = await runner.one("selinux.port_policy_absent: [name: tcp/9005]");
    expect([result, comment]).toEqual([false, expect.stringContaining("9000-9010")]);
  });

  testRefusals(runner, "what the policy lacks is refused", {
    cases: [
      ["selinux.boolean: [name: none, value: on]", "not available"],
      ["selinux.module: [name: none]", "not available"],
      ["selinux.port_policy_present: [name: web, sel_type: http_port_t]", "names no port"],
      ["selinux.mode: [name: permissive]", "disabled until the host is rebooted"],
    ],
    look: "cat /etc/selinux/config",
  });
});
