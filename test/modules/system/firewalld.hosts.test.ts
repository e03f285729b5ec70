import { beforeAll } from "vitest";
import { SOFTWARE_TOOLS } from "../../../scripts/hosts/software.ts";
import { describeOnHosts, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, testConvergence, testFailures, useRunner } from "../software/converge.ts";

const RULE = "rule family=ipv4 source address=192.0.2.0/24 accept";

describeOnHosts("firewalld", () => {
  const host = useSandboxHost({ name: "fw", packages: SOFTWARE_TOOLS });
  const runner = useRunner(host, { grains: DEBIAN });
  // In a network namespace of its own, since a sandbox shares this machine's network.
  beforeAll(() =>
    host.exec(`mkdir -p /run/dbus; dbus-daemon --system >/dev/null 2>&1
      setsid unshare --net firewalld --nofork --nopid >/dev/null 2>&1 &
      for try in $(seq 100); do firewall-cmd --state && exit; sleep 0.5; done; cat /var/log/firewalld >&2; exit 1`),
  );

  testConvergence(runner, [
    {
      state: `firewalld.present: [name: web, ports: [80/tcp], port_fwd: ['8080:80:tcp'], rich_rules: [${RULE}], masquerade: True]`,
      from: "rm -f /etc/firewalld/zones/web.xml; firewall-cmd --reload",
      look: "firewall-cmd --zone=web --list-all 2>&1 | grep -cE 'ports: 80/tcp|masquerade: yes|toport=80:|192.0.2.0/24'",
      want: "4",
    },
    {
      state: "firewalld.present: [name: work, default: True, services: [http], prune_services: True]",
      from: "rm -f /etc/firewalld/zones/work.xml; firewall-cmd --reload; firewall-cmd --set-default-zone=public 2>&1",
      look: "firewall-cmd --get-default-zone; firewall-cmd --list-services",
      want: "work\nhttp",
    },
    {
      state: "firewalld.service: [name: app, ports: [81/tcp], protocols: [igmp]]",
      from: `echo '<service><port port="82" protocol="tcp"/></service>' >/etc/firewalld/services/app.xml; firewall-cmd --reload`,
      look: "firewall-cmd --info-service=app | grep -E ' (ports|protocols):' | tr -d ' '",
      want: "ports:81/tcp\nprotocols:igmp",
      report: { changes: { ports: { old: ["82/tcp"], new: ["81/tcp"] }, protocols: { old: [], new: ["igmp"] } } },
    },
  ]);

  testFailures(runner, [
    ["firewalld.present: [name: work, services: [nonesuch]]", "INVALID_SERVICE"],
    ["firewalld.service: [name: fresh, ports: [many/tcp]]", "INVALID_PORT"],
  ]);
});
