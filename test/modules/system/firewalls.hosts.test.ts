import assert from "node:assert/strict";
import { beforeAll } from "vitest";
import { sh } from "../../../functions/ssh/command.ts";
import { ACCESS_TOOLS } from "../../../scripts/hosts/software.ts";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, useRunner } from "../software/converge.ts";
import { testRefusals, testTogether } from "./together.ts";

const WEB = `chain: web, jump: ACCEPT, proto: tcp, dport: 80, comment: 'say "$(hi)"'`;
const NFT = "table: t, family: inet";

const ENTER = sh`nsenter --net=/run/network /bin/sh`;

// Each test builds on those before. What happens to a connection that is cut off is tested in the VM.
describeOnDebian12("iptables, ipset and nftables", () => {
  const sandbox = useSandboxHost({ name: "rules", packages: ACCESS_TOOLS });
  // A sandbox shares this machine's network, so every login and every script enters a namespace of its own.
  beforeAll(() =>
    sandbox.exec(`touch /run/network; unshare --net=/run/network true
      printf '#!/bin/sh\\nexec ${ENTER.text} "$@"\\n' >/bin/enter; chmod +x /bin/enter; usermod -s /bin/enter root`),
  );
  const host = { login: sandbox.login, exec: (script) => sandbox.exec(sh`${ENTER} -ec ${script}`.text) };
  const runner = useRunner(host, { grains: DEBIAN });
  beforeAll(async () => {
    const own = `net:[${(await sandbox.exec("stat -c %i /run/network")).trim()}]`;
    assert.equal(await runner.call("cmd.run", ["readlink /proc/self/ns/net"], { shell: "/bin/sh" }), own);
  });

  testTogether(runner, "sets, chains and rules are made and saved", {
    states: [
      ["ipset.set_present: [name: ok, set_type: 'hash:net', comment: True]", { locale: "ok" }],
      ["ipset.present: [name: e, set_name: ok, entry: [10.0.0.0/8, 10.1.0.0-10.1.0.2], comment: a b]", { locale: "e" }],
      ["iptables.chain_present: [name: web]", { locale: "web" }],
      [`iptables.append: [name: a, ${WEB}]`, { locale: "a" }],
      [
        "iptables.insert: [name: i, rules: [{name: r, chain: web, position: -1, match-set: '! ok src', jump: DROP}]]",
        { locale: ["r"] },
      ],
      ["iptables.set_policy: [name: p, chain: FORWARD, policy: DROP, save: True]", { locale: "p" }],
    ],
    look: "ipset save | grep ^add | sort; iptables -S web; grep -cE '^:FORWARD DROP|^-A web' /etc/iptables/rules.v4",
    want: [
      ...["10.0.0.0/8", "10.1.0.0/31", "10.1.0.2"].map((member) => `add ok ${member} comment "a b"`),
      "-N web",
      "-A web -m set ! --match-set ok src -j DROP",
      '-A web -p tcp -m tcp --dport 80 -m comment --comment "say \\"$(hi)\\"" -j ACCEPT',
      "3",
    ].join("\n"),
    drift: "ipset del ok 10.1.0.2; iptables -D web 1; : >/etc/iptables/rules.v4",
  });

  testTogether(runner, "nftables recognises its rules, although it lists them in other words", {
    states: [
      ["nftables.table_present: [name: t, family: inet]", { locale: "t" }],
      [`nftables.chain_present: [name: c, ${NFT}, table_type: filter, hook: forward, priority: 0]`, { locale: "c" }],
      [
        `nftables.append: [name: a, ${NFT}, chain: c, connstate: 'related,established', proto: tcp, dport: 22, jump: accept]`,
        { locale: "a" },
      ],
      [
        `nftables.insert: [name: i, ${NFT}, chain: c, source: '2001:DB8:0::1', jump: drop, comment: x]`,
        { locale: "i" },
      ],
      [`nftables.set_policy: [name: p, ${NFT}, chain: c, policy: DROP, save: True]`, { locale: "p" }],
    ],
    look: "nft list table inet t | tr -d '\\t' | sed -n 3,5p; grep -c db8 /etc/nftables",
    want: `type filter hook forward priority filter; policy drop;
ip6 saddr 2001:db8::1 drop comment "x"
ct state { established, related } tcp dport 22 accept
1`,
    drift: "nft flush table inet t",
  });

  testRefusals(runner, "what is in use or mistyped is left as it is", {
    from: "iptables -A FORWARD -j web",
    cases: [
      ["iptables.chain_absent: [name: web]", "Failed to delete"],
      ["ipset.set_absent: [name: ok]", "in use"],
      ["ipset.set_present: [name: ok, set_type: 'hash:ip']", "another type"],
      [
        `nftables.chain_present: [name: c, ${NFT}, table_type: filter, hook: input, priority: 0]`,
        "another type or hook",
      ],
      ["iptables.delete: [chain: web, dprot: 80]", "unknown option"],
      ["ipset.present: [set_name: ok, entry: [192.0.2.1, 192.0.2.0/99]]", "out of range"],
      [`nftables.append: [${NFT}, chain: c, limit: 1/s, jump: accept]`, 'does not support "limit"'],
      [`nftables.append: [${NFT}, chain: none, jump: accept]`, "Chain none in table t in family inet does not exist"],
    ],
    look: "iptables -S; ipset save; nft list table inet t",
  });

  testTogether(runner, "rules and members are removed", {
    from: "iptables -A web -j DROP; iptables -A web -j DROP",
    states: [
      ["iptables.delete: [name: d, chain: web, jump: DROP]", { locale: "d" }],
      ["iptables.flush: [name: f, chain: FORWARD]", { locale: "f" }],
      ["ipset.absent: [name: e, set_name: ok, entry: 10.1.0.0-10.1.0.2]", { locale: "e" }],
      [`nftables.delete: [name: d, ${NFT}, chain: c, source: '2001:db8::1', jump: drop]`, { locale: "d" }],
    ],
    look: "iptables -S | grep -c ^-A; ipset save | grep -c ^add; nft list table inet t | grep -cE 'saddr|dport'",
    want: "2\n1\n1",
  });

  testTogether(runner, "each address of a list is added or removed by itself", {
    from: "iptables -N some; iptables -A some -s 192.0.2.1 -j DROP; iptables -A some -s 192.0.2.3 -j ACCEPT",
    states: [
      ["iptables.append: [name: a, chain: some, source: '192.0.2.1,192.0.2.2', jump: DROP]", { locale: "a" }],
      ["iptables.delete: [name: d, chain: some, source: '192.0.2.3,192.0.2.4', jump: ACCEPT]", { locale: "d" }],
    ],
    look: "iptables -S some",
    want: "-N some\n-A some -s 192.0.2.1/32 -j DROP\n-A some -s 192.0.2.2/32 -j DROP",
  });

  testTogether(runner, "chains, sets and tables are emptied and removed", {
    from: "ipset create spare hash:ip; ipset add spare 192.0.2.1; nft 'add table u; add chain u a; add chain u b; add rule u b drop'",
    states: [
      ["iptables.chain_absent: [name: web]", { locale: "web" }],
      ["ipset.flush: [name: ok]", { locale: "ok" }],
      ["ipset.set_absent: [name: spare]", { locale: "spare" }],
      ["nftables.chain_absent: [name: a, table: u]", { locale: "a" }],
      ["nftables.flush: [name: f, table: u]", { locale: "f" }],
      ["nftables.table_absent: [name: t, family: inet]", { locale: "t" }],
    ],
    look: "iptables -S | grep web; ipset save | cut -d ' ' -f 1,2; nft list tables inet; nft list table u | tr -d '\\t\\n'",
    want: "create ok\ntable ip u {chain b {}}",
  });
});
