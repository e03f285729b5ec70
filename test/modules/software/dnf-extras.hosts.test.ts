import { beforeAll, expect, test } from "vitest";
import { SOFTWARE_TOOLS } from "../../../scripts/hosts/software.ts";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { testConvergence, testFailures, useRunner } from "./converge.ts";
import { useFileServer } from "./file-server.ts";

const COMPS = `<comps>
<group><id>tools</id><name>Some Tools</name><description>Tools: all.</description><packagelist>
  <packagereq type="mandatory">app</packagereq><packagereq type="default">usual</packagereq><packagereq type="optional">rare</packagereq>
</packagelist></group>
<group><id>more</id><name>More</name><packagelist><packagereq type="mandatory">rare</packagereq></packagelist></group>
<environment><id>desk</id><name>Desk</name><grouplist><groupid>tools</groupid></grouplist><optionlist><groupid>more</groupid></optionlist></environment>
</comps>`;

const UPDATES = `<updates><update type="security" status="final"><id>SA-2024:1</id><title>t</title><severity>Low</severity>
<pkglist><collection><name>c</name><package name="app" epoch="0" version="2" release="1" arch="noarch"><filename>f</filename></package></collection></pkglist>
</update></updates>`;

// dnf keeps no copy of a package from a file: URL, so the repository is served.
const repositoryAt = (port) => String.raw`
  build() {
    printf 'Name: %s\nVersion: %s\nRelease: 1\nSummary: test\nLicense: none\nBuildArch: noarch\n%%description\nText.\n%%install\nmkdir %%{buildroot}/opt; echo x | tee %%{buildroot}/opt/%%{name} >%%{buildroot}/opt/%%{name}.conf\n%%files\n/opt/%%{name}\n%%config(noreplace) /opt/%%{name}.conf\n' "$1" "$2" >/tmp/spec
    rpmbuild --quiet -bb --define '_rpmdir /srv/main' --define '__os_install_post %{nil}' /tmp/spec
  }
  build app 1; build app 2; build usual 1; build rare 1
  echo '${COMPS}' >/tmp/comps.xml; echo '${UPDATES}' >/tmp/updateinfo.xml
  createrepo_c -q -g /tmp/comps.xml /srv/main; modifyrepo_c /tmp/updateinfo.xml /srv/main/repodata
  mkdir -p /etc/yum.repos.d /etc/dnf/vars /etc/dnf/plugins/copr.d; echo 9 >/etc/dnf/vars/releasever
  for plugin in local versionlock; do printf '[main]\nenabled=0\n' >/etc/dnf/plugins/$plugin.conf; done
  printf '[base]\nname=b\nbaseurl=http://127.0.0.1:${port}/main\ngpgcheck=0\n' >/etc/yum.repos.d/local.repo
  printf '[main]\ndistribution=epel\nreleasever=9\n' >/etc/dnf/plugins/copr.conf
  printf '[hub]\nhostname=127.0.0.1\nprotocol=http\nport=${port}\n' >/etc/dnf/plugins/copr.d/hub.conf
  mkdir -p /srv/coprs/ann/tool/repo/epel-9
  printf '[copr:127.0.0.1:ann:tool]\nname=Tool\nbaseurl=file:///srv/main\ngpgcheck=0\nenabled=1\n' >/srv/coprs/ann/tool/repo/epel-9/dnf.repo`;

const RESET = "rpm -qa | xargs -r rpm -e 2>/dev/null; rm -f /opt/* /var/cache/dnf/*/packages/*";
const HAS_OLD = `${RESET}; rpm -i --force-debian /srv/main/noarch/app-1-1.noarch.rpm`;
const look = "rpm -qa --qf '%{NAME}=%{VERSION}\n' | sort | xargs";
const cached = `${look}; find /var/cache/dnf -name '*.rpm' -printf %f`;

describeOnDebian12("groups, advisories, downloads and Copr with dnf", () => {
  const host = useSandboxHost({ name: "dnf", packages: SOFTWARE_TOOLS });
  const runner = useRunner(host, { grains: { os: "Rocky", os_family: "RedHat", osarch: "x86_64" } });
  const server = useFileServer(host);
  beforeAll(() => host.exec(repositoryAt(server.port)));

  testConvergence(runner, [
    {
      from: HAS_OLD,
      state: "pkg.group_installed: [name: Some Tools, skip: [usual], include: [rare]]",
      look,
      want: "app=1 rare=1",
      report: { comment: "Group 'Some Tools' was updated", changes: { rare: { old: "", new: "1-1" } } },
    },
    {
      from: HAS_OLD,
      state: "pkg.patch_installed: [name: fixes, advisory_ids: ['SA-2024:1'], refresh: False]",
      look,
      want: "app=2",
      report: { changes: { app: { old: "1-1", new: "2-1" } } },
    },
    {
      from: `${HAS_OLD}; echo y | tee /opt/app >/opt/app.conf`,
      state:
        "pkg.installed: [name: app, pkg_verify: [ignore_types: [config], verify_options: [nomtime]], refresh: False]",
      look: `${look}; cat /opt/app /opt/app.conf`,
      want: "app=1\nx\ny",
      report: { changes: { app: { old: "1-1", new: "1-1" } } },
    },
    {
      from: "rm -f /etc/yum.repos.d/_copr*",
      state: "pkgrepo.managed: [name: tool, copr: hub/ann/tool, enabled: False, gpgautoimport: True]",
      look: "grep -hE '^(.copr|enabled|gpgauto)' /etc/yum.repos.d/_copr*",
      want: "[copr:127.0.0.1:ann:tool]\nenabled=0\ngpgautoimport=1",
    },
    {
      from: "printf '[copr:copr.fedorainfracloud.org:group_a:b]\\nenabled=0\\n' >/etc/yum.repos.d/a.repo",
      state: "pkgrepo.absent: [name: tool, copr: '@a/b']",
      look: "ls /etc/yum.repos.d/a.repo",
      want: "",
    },
  ]);

  test.each([
    ["pkg.patch_downloaded: [name: 'SA-2024:1', refresh: False]", "app=1\napp-2-1.noarch.rpm"],
    ["pkg.downloaded: [name: app, version: 1-1, repo: base, refresh: False]", "app=1\napp-1-1.noarch.rpm"],
    ["pkg.group_installed: [name: desk]", "app=1 usual=1\n"],
  ])("%s", async (state, want) => {
    await host.exec(HAS_OLD);
    const applied = await runner.one(state);
    expect([applied.result, Object.keys(applied.changes).length]).toEqual([true, 1]);
    expect(await host.exec(cached)).toBe(want);
    expect((await runner.one(state, true)).result).toBe(true);
  });

  testFailures(runner, [
    ["pkg.group_installed: [name: none]", "Group 'none' not found"],
    ["pkg.group_installed: [name: tools, skip: [app]]", "cannot be skipped: app"],
    ["pkg.patch_installed: [name: SA-0, refresh: False]", '"SA-0" not found'],
  ]);

  test("pkg_verify fails for a file that rpm does not put back", async () => {
    await host.exec(`${HAS_OLD}; echo y >/opt/app.conf`);
    expect(await runner.one("pkg.installed: [name: app, pkg_verify: True, refresh: False]")).toMatchObject({
      result: false,
      comment: expect.stringContaining("could not be repaired: /opt/app.conf"),
    });
  });

  test("pkg.info_installed", async () => {
    await host.exec(HAS_OLD);
    expect(
      await runner.call("pkg.info_installed", ["app", "none"], { attr: "version,source_rpm,description" }),
    ).toEqual({
      app: { version: "1", source: "app-1-1.src.rpm", description: "Text." },
    });
  });
});
