import { beforeAll, expect, test } from "vitest";
import { SOFTWARE_TOOLS } from "../../../scripts/hosts/software.ts";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, testConvergence, testFailures, useRunner } from "./converge.ts";

// apt keeps no copy of a package from a file: URL, but does of one from a copy: URL.
const REPOSITORY = String.raw`
  mkdir -p /srv/repo/build/DEBIAN; cd /srv/repo
  for version in 1 1:2; do
    printf 'Package: app\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: test\n' $version >build/DEBIAN/control
    dpkg-deb -Znone -b build "app_$(echo $version | tr -d :).deb" >/dev/null
  done
  apt-ftparchive packages . >Packages; rm -rf /var/lib/apt/lists/*
  gpg -q --batch --passphrase '' --quick-gen-key repository ed25519 2>/dev/null; gpg --armor --export >key.asc
  echo 'deb [trusted=yes] copy:/srv/repo ./' >/etc/apt/sources.list; apt-get -qq update 2>/dev/null`;

const RESET = "dpkg --force-hold -P app 2>/dev/null; rm -f /var/cache/apt/archives/*.deb";
const HAS_OLD = `${RESET}; dpkg -i /srv/repo/app_1.deb`;
const HELD = `${HAS_OLD}; apt-mark hold app`;
const look = "dpkg-query -W -f '${db:Status-Abbrev}${Version}' app 2>/dev/null";
const PRIVATE = "name: tool, ppa: ann/tool, ppa_auth: 'ann:sesame', refresh: False";
const LIST = "/etc/apt/sources.list.d/ann-tool-noble.list";
const LINE = "deb https://ann:sesame@private-ppa.launchpad.net/ann/tool/ubuntu noble main";

describeOnDebian12("downloads, holds and private PPAs with apt", () => {
  const host = useSandboxHost({ name: "apt", packages: SOFTWARE_TOOLS });
  const states = { answers: "app app/{{ key }} string {{ value }}-{{ grains.os }}\n" };
  const runner = useRunner(host, { grains: { ...DEBIAN, os: "Ubuntu", oscodename: "noble" }, states });
  beforeAll(() => host.exec(REPOSITORY));

  testConvergence(runner, [
    {
      from: HELD,
      state: "pkg.installed: [name: app, version: 2, force_yes: True, refresh: False]",
      look,
      want: "hi 1:2",
    },
    { from: HELD, state: "pkg.unheld: [name: app, version: 1]", look, want: "ii 1" },
    {
      from: "echo 'app app/a string old' | debconf-set-selections",
      state:
        "debconf.set_file: [source: 'salt://answers', template: jinja, defaults: {key: a, value: x}, context: {value: y}]",
      look: "echo get app/a | debconf-communicate",
      want: "0 y-Ubuntu",
    },
    {
      from: `rm -f ${LIST}`,
      state: `pkgrepo.managed: [${PRIVATE}, key_url: /srv/repo/key.asc]`,
      look: `cat ${LIST}`,
      want: LINE,
      report: { comment: "Configured package repo 'tool'", changes: { repo: "tool" } },
    },
    { from: `echo ${LINE} >${LIST}`, state: `pkgrepo.absent: [${PRIVATE}]`, look: `cat ${LIST}`, want: "" },
    {
      from: `echo deb https://ppa.launchpadcontent.net/ann/tool/ubuntu noble main >${LIST}
        touch /etc/apt/trusted.gpg.d/ann-ubuntu-tool.gpg
        printf '#!/bin/sh\\nrm ${LIST}' | install /dev/stdin /usr/local/bin/add-apt-repository`,
      state: "pkgrepo.absent: [name: 'ppa:ann/tool', keyid_ppa: True, refresh: False]",
      look: "ls /etc/apt/*/ann*",
      want: "",
    },
  ]);

  test.each([
    ["name: app", RESET, "1:2"],
    ["name: app, version: latest", HAS_OLD, "1:2"],
    ["pkgs: [app: 1]", HAS_OLD, "1"],
  ])("pkg.downloaded: [%s] installs nothing", async (args, from, version) => {
    const state = `pkg.downloaded: [${args}, refresh: False]`;
    await host.exec(from);
    const before = await runner.call("pkg.version", ["app"]);
    expect((await runner.one(state, true)).result).toBe(null);
    expect(await runner.call("pkg.list_downloaded")).toEqual({});
    const { result, changes } = await runner.one(state);
    expect([result, Object.keys(changes.app.new)]).toEqual([true, [version]]);
    expect(await runner.call("pkg.list_downloaded")).toEqual({ app: changes.app.new });
    expect(await runner.call("pkg.version", ["app"])).toBe(before);
    expect((await runner.one(state, true)).result).toBe(true);
  });

  test("pkg.downloaded fetches a newer version of a held package, and keeps the hold", async () => {
    await host.exec(HELD);
    const before = await runner.call("pkg.version", ["app"]);
    const { result, changes } = await runner.one("pkg.downloaded: [name: app, version: latest, refresh: False]");
    expect([result, Object.keys(changes.app.new)]).toEqual([true, ["1:2"]]);
    expect(await runner.call("pkg.version", ["app"])).toBe(before);
    expect(await host.exec("apt-mark showhold")).toBe("app\n");
  });

  test("a hold does not pass over another version in silence", async () => {
    await host.exec(HAS_OLD);
    expect((await runner.one("pkg.held: [name: app, version: 2]")).warnings).toEqual([
      expect.stringContaining("held at 1"),
    ]);
    await runner.one("pkg.unheld: [name: app, version: 2]");
    expect(await host.exec(look)).toBe("hi 1");
  });

  testFailures(runner, [
    ["pkg.downloaded: [name: none, refresh: False]", "none"],
    ["pkg.installed: [name: app, repo: none, reinstall: True, refresh: False]", "none"],
    ["pkg.installed: [name: app, pkg_verify: True]", "pkg.verify not implemented"],
    ["pkg.group_installed: [name: a]", "not available"],
    ["pkg.patch_installed: [name: a]", "not available"],
    [`pkgrepo.managed: [${PRIVATE}]`, "needs its key"],
  ]);

  test("pkg.info_installed", async () => {
    await host.exec(HAS_OLD);
    expect(await runner.call("pkg.info_installed", ["app", "none"], { failhard: false })).toEqual({
      app: {
        name: "app",
        architecture: "all",
        packager: "none",
        source: "app",
        version: "1",
        description: "test",
        install_date: expect.stringMatching(/^\d{4}-.*:\d\dZ$/),
      },
    });
    expect(await runner.call("pkg.info_installed", ["none"])).toContain("no packages found");
  });
});
