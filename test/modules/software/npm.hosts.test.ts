import { cp } from "node:fs/promises";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, testConvergence, testFailures, useRunner } from "./converge.ts";
import { useFileServer } from "./file-server.ts";

/** A registry of plain files, with two versions of @own/tool. It is the only one that npm knows. */
const registryAt = (port) => String.raw`
  ln -s /opt/npm/bin/npm-cli.js /usr/local/bin/npm
  mkdir -p /srv/@own /srv/package /usr/local/etc; cd /srv; versions=
  for version in 1.0.0 2.0.0; do
    about='"name": "@own/tool", "version": "'$version'"'
    echo "{$about}" >package/package.json; tar czf $version.tgz package
    versions=$versions,'"'$version'": {'$about', "dist": {"tarball": "http://127.0.0.1:${port}/'$version'.tgz"}}'
  done
  echo '{"name": "@own/tool", "dist-tags": {"latest": "2.0.0"}, "versions": {'"$(echo "$versions" | cut -c2-)"'}}' >@own/tool
  printf 'registry=http://127.0.0.1:${port}/\naudit=false\nupdate-notifier=false\n' >/usr/local/etc/npmrc`;

const GLOBAL = "/usr/local/lib/node_modules/@own/tool";
const APP = "/home/ops/app";
const PROJECT = `rm -rf ${APP}; install -d -o ops ${APP}; cd ${APP}
  echo '{"dependencies": {"@own/tool": "^1"}, "scripts": {"postinstall": "echo { noise; touch ran"}}' >package.json; chown ops *`;
const versionIn = (folder) => `grep -o '[0-9].0.0' ${folder}/package.json`;

describeOnDebian12("npm", () => {
  const host = useSandboxHost({ name: "npm", user: "ops" });
  const runner = useRunner(host, { grains: DEBIAN });
  const server = useFileServer(host);

  test("a host without npm fails, but not in a dry run", async () => {
    expect((await runner.one("npm.installed: [name: a]", true)).result).toBe(null);
    expect((await runner.one("npm.removed: [name: a]")).comment).toContain("The host has no npm");
  });

  describe("once it is installed", () => {
    // The host gets the Node and the npm that run these tests, because Debian's npm is hundreds of packages.
    beforeAll(async () => {
      await cp(process.execPath, `${host.root}/usr/local/bin/node`);
      await cp(join(dirname(process.env.npm_execpath), ".."), `${host.root}/opt/npm`, { recursive: true });
      await host.exec(registryAt(server.port));
    });

    testConvergence(runner, [
      {
        from: "rm -rf /usr/local/lib",
        state: "npm.installed: [name: '@own/tool@1.0.0']",
        look: versionIn(GLOBAL),
        want: "1.0.0",
        report: { changes: { old: [], new: ["@own/tool@1.0.0"] } },
        again: "Package(s) '@own/tool@1.0.0' satisfied by @own/tool@1.0.0",
      },
      {
        from: `mkdir -p ${GLOBAL}; cp /srv/package/* ${GLOBAL}`,
        state: "npm.removed: [name: '@own/tool']",
        look: versionIn(GLOBAL),
        want: "",
        report: { changes: { "@own/tool": "Removed" } },
      },
      {
        from: PROJECT,
        state: `npm.bootstrap: [name: ${APP}, runas: ops]`,
        look: `${versionIn(`${APP}/node_modules/@own/tool`)}; stat -c %U ${APP}/ran`,
        want: "1.0.0\nops",
        report: { changes: { [APP]: "Bootstrapped" } },
      },
    ]);

    test("a tarball is a change only once", async () => {
      await host.exec(PROJECT);
      const state = `npm.installed: [pkgs: [/srv/2.0.0.tgz], dir: ${APP}, user: ops]`;
      expect((await runner.one(state)).changes).toEqual({ old: [], new: ["/srv/2.0.0.tgz"] });
      expect((await runner.one(state)).changes).toEqual({});
      expect(await runner.call("npm.list", [], { dir: APP })).toMatchObject({ "@own/tool": { version: "2.0.0" } });
    });

    test.each([
      ["name: '@own/tool'", "@own/tool"],
      ["name: '', force: True", "cache"],
    ])("npm.cache_cleaned: [%s]", async (args, key) => {
      const state = `npm.cache_cleaned: [${args}]`;
      await host.exec(`rm -rf ${GLOBAL}`);
      expect(await runner.call("npm.install", ["@own/tool"])).toMatchObject({ added: 1 });
      expect((await runner.one(state, true)).result).toBe(null);
      expect((await runner.one(state)).changes).toEqual({ [key]: "Removed" });
      expect((await runner.one(state, true)).result).toBe(true);
    });

    testFailures(runner, [
      ["npm.installed: [name: none]", "404"],
      ["npm.bootstrap: [name: /nowhere]", "does not exist"],
    ]);
  });
});
