import { once } from "node:events";
import { text } from "node:stream/consumers";
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { AdjacentStates } from "../../../functions/engine/group/adjacent.ts";
import { connect } from "../../../functions/ssh/connect.ts";
import { SOFTWARE_TOOLS } from "../../../scripts/hosts/software.ts";
import { PATIENTLY, projectFolder } from "../../support/folder.ts";
import { describeOnHosts, useSandboxHost } from "../../support/sandbox.ts";
import { apply } from "../session.ts";

/** dpkg knows of no other package, which keeps apt quick. apt logs each of its transactions. */
const REPOSITORY = String.raw`
  mkdir -p /srv/repo /srv/build; cd /srv/repo
  build() {
    mkdir -p /srv/build/$1/DEBIAN
    printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: test\n%b' "$1" "$2" >/srv/build/$1/DEBIAN/control
    [ -z "$3" ] || { printf '#!/bin/sh\n%s\n' "${"$"}{4:-exit 1}" >/srv/build/$1/DEBIAN/$3; chmod 755 /srv/build/$1/DEBIAN/$3; }
    dpkg-deb -Znone -b /srv/build/$1 $1.deb >/dev/null
  }
  for name in aa bb cc lib; do build $name; done
  build web 'Depends: lib (>= 1)\nRecommends: cc\n'; build api 'Depends: lib\n'
  build exim 'Provides: mta\n'; build postfix 'Provides: mta\n'; build cron 'Depends: exim | mta\n'
  build rival 'Conflicts: aa\n'; build refuses '' preinst
  build broken '' postinst; build fond 'Recommends: broken\n'
  look='echo $0 sees $(dpkg-query -W -f "${"$"}{db:Status-Abbrev}${"$"}{Package} ") >>/run/seen'
  for name in mm nn oo pp; do build $name '' postinst "$look"; done; build early 'Depends: lib\n' preinst "$look"
  build eager 'Pre-Depends: lib\n'
  build curious 'Suggests: cc\n'
  build pins '' postinst 'printf "Package: bb\nPin: version *\nPin-Priority: -1\n" >/etc/apt/preferences.d/own'
  mkdir -p /srv/build/lean/etc/apt/apt.conf.d /srv/build/lean/DEBIAN
  echo 'APT::Install-Recommends "false";' >/srv/build/lean/etc/apt/apt.conf.d/own
  echo /etc/apt/apt.conf.d/own >/srv/build/lean/DEBIAN/conffiles; build lean
  build slow '' postinst 'echo waiting >/run/seen; until [ -e /run/release ]; do sleep 0.05; done'
  apt-ftparchive packages . >Packages
  : >/var/lib/dpkg/status; rm -rf /var/lib/dpkg/info/*.list /var/lib/dpkg/triggers/* /var/lib/apt/lists/* /etc/apt/apt.conf.d/70debconf
  echo 'DPkg::Pre-Install-Pkgs {"echo >>/run/transactions";};' >/etc/apt/apt.conf.d/count
  echo 'deb [trusted=yes] file:/srv/repo ./' >/etc/apt/sources.list; apt-get -qq update 2>/dev/null`;

const RESET = `dpkg-query -W -f '\${Package} ' | xargs -r dpkg -P >/dev/null 2>&1; : >/run/transactions >/run/seen
  rm -f /etc/apt/*.d/own /var/lib/apt/extended_states`;
const INSTALLED = "dpkg-query -W -f '${db:Status-Abbrev}${Package} ' 2>/dev/null || :";
const setting = (line) => `echo '${line}' >/etc/apt/apt.conf.d/own`;
const each = (...names) => names.map((name) => `${name}: pkg.installed`).join("\n");

describeOnHosts("adjacent package states", () => {
  const host = useSandboxHost({ name: "apt", packages: SOFTWARE_TOOLS });
  beforeAll(() => host.exec(REPOSITORY));
  afterEach(() => vi.restoreAllMocks());

  async function play(sls, from = "") {
    await host.exec(`${RESET}\n${from}`);
    const { shell } = await connect(host.login());
    const { results } = await apply(sls, { shell }).finally(() => shell.close());
    const installed = await host.exec(`${INSTALLED}; apt-mark showauto`);
    // apt names the program that it ran for dpkg.
    for (const result of results) result.comment = result.comment.replace(/Sub-process \S+/, "Sub-process");
    const seen = await host.exec("cat /run/seen");
    return { ends: { results, installed, seen }, transactions: Number(await host.exec("wc -l </run/transactions")) };
  }

  test.each([
    ["plain packages", each("aa", "bb", "cc"), 1],
    ["packages that bring each other's", each("web", "api", "cc", "aa"), 1],
    [
      "a list, a version and a watch",
      `x: {pkg.installed: [pkgs: [aa, bb: '1']]}\n${each("cc")}\ny: {test.nop: [onchanges: [cc]]}`,
      1,
    ],
    ["scripts that look at the other packages", each("pp", "early", "mm"), 1],
    ["more such packages than apt names singly", each("pp", "aa", "nn", "web", "early", "oo", "mm"), 1],
    ["a package that must be set up before another is unpacked", each("mm", "eager"), 2],
    ["a package that would spare an earlier one its first choice", each("cron", "postfix"), 2],
    ["packages that conflict", each("aa", "rival"), 2],
    ["a name that the index lacks", each("aa", "bb", "absent", "cc"), 2],
    ["a state that requires the one before", `${each("refuses")}\naa: {pkg.installed: [require: [refuses]]}`, 1],
    ["a state that fails hard", `refuses: {pkg.installed: [failhard: True]}\n${each("aa")}`, 1],
    ["a package that fails to install", each("aa", "refuses"), 1],
    ["a recommended package that cannot be configured", each("aa", "fond"), 1],
    ["a first package that fails", each("refuses", "aa", "bb"), 2],
    ["a package that cannot be configured, before another", each("aa", "broken", "bb"), 2],
    ["other options", `${each("aa")}\nweb: {pkg.installed: [install_recommends: False]}`, 2],
    ["a version of a package that an earlier one brings", `${each("api")}\nlib: {pkg.installed: [version: '1']}`, 1],
    ["a host that takes no recommendations", each("web", "cc"), 1, setting('APT::Install-Recommends "false";')],
    ["a host that takes suggestions", each("curious", "cc"), 1, setting('APT::Install-Suggests "true";')],
    ["a need that an installed package provides for", each("cron", "exim"), 2, "dpkg -i /srv/repo/postfix.deb"],
    ["a script that pins a later package", each("api", "pins", "bb", "cc"), 2],
    ["a package that holds a setting of apt's", each("api", "lean", "web", "aa"), 2],
  ])("end as they do in turn, with %s", async (_, sls, transactions, from) => {
    const shared = await play(sls, from);
    vi.spyOn(AdjacentStates.prototype, "of").mockReturnValue([]);
    expect(shared).toEqual({ ends: (await play(sls, from)).ends, transactions });
  });

  test("stop before the next state's packages at Ctrl-C, and none is said not to have run", async () => {
    await host.exec(RESET);
    const project = projectFolder({
      key: host.login().privateKeys[0].text,
      roster: `h: {host: ${host.address}, port: ${host.port}, priv: key}`,
      "states/a.sls": `${each("api", "slow", "mm")}\nlast: test.nop`,
    });
    const command = project.start("-i", "h", "state.apply", "a", "--out=json");
    await expect.poll(() => host.exec("cat /run/seen"), PATIENTLY).toBe("waiting\n");
    command.kill("SIGINT");
    const [stdout] = await Promise.all([text(command.stdout), once(command, "exit")]);
    await host.exec("touch /run/release");
    await expect.poll(() => host.exec("ls /var/lib/seaspray"), PATIENTLY).not.toContain("dpkg");
    expect(Object.values(JSON.parse(stdout).h).map(({ comment }) => comment.split(":")[0])).toEqual([
      ...Array(3).fill("State was interrupted, and may be partly applied"),
      "State was not run",
    ]);
    expect(await host.exec(`${INSTALLED}; apt-mark showauto`)).toBe("ii api ii lib ii slow lib\n");
  });

  test("all fail if apt does, though every package has arrived", async () => {
    await host.exec(`echo 'DPkg::Post-Invoke {"false";};' >/etc/apt/apt.conf.d/hook`);
    const { ends } = await play(each("aa", "bb")).finally(() => host.exec("rm /etc/apt/apt.conf.d/hook"));
    expect(ends.results).toMatchObject(
      ["aa", "bb"].map((name) => ({
        result: false,
        comment: expect.stringContaining("Post-Invoke"),
        changes: { [name]: { old: "", new: "1" } },
      })),
    );
  });
});
