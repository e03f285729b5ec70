import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { AdjacentStates } from "../../../functions/engine/group/adjacent.ts";
import { connect } from "../../../functions/ssh/connect.ts";
import { SOFTWARE_TOOLS } from "../../../scripts/hosts/software.ts";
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
  apt-ftparchive packages . >Packages
  : >/var/lib/dpkg/status; rm -rf /var/lib/dpkg/info/*.list /var/lib/dpkg/triggers/* /var/lib/apt/lists/* /etc/apt/apt.conf.d/70debconf
  echo 'DPkg::Pre-Install-Pkgs {"echo >>/run/transactions";};' >/etc/apt/apt.conf.d/count
  echo 'deb [trusted=yes] file:/srv/repo ./' >/etc/apt/sources.list; apt-get -qq update 2>/dev/null`;

const RESET = "dpkg-query -W -f '${Package} ' | xargs -r dpkg -P >/dev/null 2>&1; : >/run/transactions >/run/seen";
const each = (...names) => names.map((name) => `${name}: pkg.installed`).join("\n");

describeOnHosts("adjacent package states", () => {
  const host = useSandboxHost({ name: "apt", packages: SOFTWARE_TOOLS });
  beforeAll(() => host.exec(REPOSITORY));
  afterEach(() => vi.restoreAllMocks());

  async function play(sls) {
    await host.exec(RESET);
    const { shell } = await connect(host.login());
    const { results } = await apply(sls, { shell }).finally(() => shell.close());
    const installed = await host.exec("dpkg-query -W -f '${db:Status-Abbrev}${Package} ' 2>/dev/null || :");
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
    ["a package that fails to install", each("aa", "refuses"), 2],
    ["a recommended package that cannot be configured", each("aa", "fond"), 1],
    ["a first package that fails", each("refuses", "aa", "bb"), 4],
    ["other options", `${each("aa")}\nweb: {pkg.installed: [install_recommends: False]}`, 2],
  ])("end as they do in turn, with %s", async (_, sls, transactions) => {
    const shared = await play(sls);
    vi.spyOn(AdjacentStates.prototype, "of").mockReturnValue([]);
    expect(shared).toEqual({ ends: (await play(sls)).ends, transactions });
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
