import { beforeAll, expect, test } from "vitest";
import { describeOnHosts, useSandboxHost } from "../../support/sandbox.ts";
import { testFailures, useRunner } from "./converge.ts";

/** Debian has no apk, so a model-written stand-in gives output in apk 2's format, and notes what it was told to do. */
const STAND_IN = String.raw`
  mkdir -p /lib/apk/db
  printf 'C:Q1\nP:busybox\nV:1.36.1-r2\nA:x86_64\np:cmd:sh=1.36.1-r2 /bin/sh\n\n' >/lib/apk/db/installed
  cat >/usr/bin/apk <<'END'
#!/bin/sh
case $* in
  policy*) printf 'busybox policy:\n  1.36.1-r2:\n    lib/apk/db/installed\n  1.36.1-r10:\n    /main\n  1.37.0-r0:\n    @edge /edge\n'
    printf 'tree policy:\n  2.1.1-r0:\n    /main\n' ;;
  *--simulate) echo '(1/1) Upgrading busybox (1.36.1-r2 -> 1.36.1-r10)' ;;
  *) shift; echo "$*" >>/run/told ;;
esac
END
  chmod 755 /usr/bin/apk`;

describeOnHosts("packages with a stand-in for apk", () => {
  const host = useSandboxHost({ name: "apk" });
  const runner = useRunner(host, { grains: { os: "Alpine", os_family: "Alpine", osarch: "x86_64" } });
  beforeAll(() => host.exec(STAND_IN));

  test.each([
    ["pkg.installed: [name: busybox]", ""],
    ["pkg.installed: [name: 'cmd:sh', refresh: False]", ""],
    ["pkg.installed: [name: tree]", "update\nadd tree\n"],
    ["pkg.installed: [name: tree, version: '2.*', refresh: False]", "add tree=2.1.1-r0\n"],
    ["pkg.latest: [name: busybox]", "update\nadd busybox\nupgrade busybox\n"],
    ["pkg.uptodate: []", "upgrade\n"],
    ["pkg.purged: [name: busybox]", "del --purge busybox\n"],
  ])("%s tells apk %j", async (state, want) => {
    await host.exec(": >/run/told");
    await runner.one(state);
    expect(await host.exec("cat /run/told")).toBe(want);
  });

  test("a tagged repository offers nothing", async () => {
    expect(await runner.call("pkg.latest_version", ["busybox"])).toBe("1.36.1-r10");
  });

  testFailures(runner, [
    ["pkg.installed: [name: tree]", "failed to install/update: tree"],
    ["pkg.held: [name: busybox]", "cannot hold packages"],
    ["pkgrepo.managed: [name: x]", "the Alpine family"],
  ]);
});
