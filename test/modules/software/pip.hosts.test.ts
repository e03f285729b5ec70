import { beforeAll, expect, test } from "vitest";
import { SOFTWARE_TOOLS } from "../../../scripts/hosts/software.ts";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, testFailures, useRunner } from "./converge.ts";

/** Wheels of two packages, and a project whose own build backend hands pip a third. pip knows of no index. */
const PACKAGES = String.raw`
  mkdir -p /srv/wheels /srv/project
  wheel() (
    cd "$(mktemp -d)"; info=$1-$2.dist-info; mkdir $info; echo "VERSION = $2" >$1.py
    printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n' $1 $2 >$info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
    printf '%s,,\n' $1.py $info/METADATA $info/WHEEL $info/RECORD >$info/RECORD
    python3 -m zipfile -c $3/$1-$2-py3-none-any.whl $1.py $info
  )
  wheel app 1 /srv/wheels; wheel app 2 /srv/wheels; wheel other 1 /srv/wheels; wheel own 1 /srv/project
  cd /srv/project; printf '[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]\n' >pyproject.toml
  printf 'import shutil\ndef build_editable(folder, *rest, **named):\n  name = "own-1-py3-none-any.whl"\n  shutil.copy(name, folder)\n  return name\n' >backend.py
  printf '[global]\nno-index=true\nfind-links=/srv/wheels\n' >/etc/pip.conf; echo other >/srv/needs.txt`;

const ENV = "/home/ops/env";
const place = `bin_env: ${ENV}, runas: ops`;

describeOnDebian12("the further arguments of pip", () => {
  const host = useSandboxHost({ name: "pip", user: "ops", packages: SOFTWARE_TOOLS });
  const runner = useRunner(host, { grains: DEBIAN });
  const records = (folder = `${ENV}/lib/*/site-packages`) =>
    host.exec(`find ${folder} -maxdepth 1 -name '[ao]*.dist-info' -user ops -printf '%f\\n' | sort | xargs echo -n`);
  beforeAll(() => host.exec(PACKAGES));

  test("virtualenv.manage runs as runas", async () => {
    const state = `virtualenv.manage: [name: ${ENV}, runas: ops, pip_pkgs: [app==1], pip_exists_action: w, never_download: True]`;
    expect(await runner.one(state)).toMatchObject({ result: true, changes: { packages: { new: ["app==1"] } } });
    expect(await records()).toBe("app-1.dist-info");
  });

  test("pip.uptodate", async () => {
    const state = `pip.uptodate: [${place}]`;
    expect((await runner.one(state, true)).result).toBe(null);
    expect(await records()).toBe("app-1.dist-info");
    expect((await runner.one(state)).changes).toMatchObject({ changes: { app: { old: "1", new: "2" } } });
    expect(await runner.one(state)).toMatchObject({ result: true, comment: "System is already up-to-date." });
  });

  test("a target is judged by what is in it, and its version is corrected", async () => {
    const state = (version) =>
      `pip.installed: [name: app==${version}, pip_bin: ${ENV}/bin/pip, user: ops, target: /home/ops/lib, log: /home/ops/log, timeout: 5]`;
    expect((await runner.one(state(2))).changes).toEqual({ "app==2": "Installed" });
    expect((await runner.one(state(1))).changes).toEqual({ "app==1": "Installed" });
    expect(await records("/home/ops/lib")).toBe("app-1.dist-info");
    expect(await host.exec("cat /home/ops/lib/app.py; test -s /home/ops/log")).toBe("VERSION = 1\n");
    expect((await runner.one(state(1), true)).result).toBe(true);
  });

  test("an editable package is a change only once", async () => {
    const state = `pip.installed: [editable: ., cwd: /srv/project, ${place}]`;
    expect(await runner.one(state)).toMatchObject({ result: true, changes: { editable: true } });
    const { result, changes } = await runner.one(state);
    expect([result, changes]).toEqual([true, {}]);
  });

  test("the functions, and removing with requirements", async () => {
    const kwargs = { bin_env: ENV, user: "ops" };
    expect(await runner.call("pip.install", ["app>=1,<2,other"], kwargs)).toMatchObject({ retcode: 0 });
    expect(await runner.call("pip.list", ["ot"], kwargs)).toEqual({ other: "1" });
    expect(await runner.call("pip.list_upgrades", [], kwargs)).toEqual({ app: "2 [wheel]" });
    expect((await runner.one(`pip.removed: [name: app, requirements: /srv/needs.txt, ${place}]`)).result).toBe(true);
    expect(await records()).toBe("own-1.dist-info");
  });

  test("an index that cannot be reached does not pass for having no upgrades", async () => {
    await host.exec(`printf '[global]\\nindex-url=http://127.0.0.1:${host.port}/\\nretries=1\\n' >/etc/pip.conf`);
    expect(await runner.one(`pip.uptodate: [${place}]`)).toMatchObject({
      result: false,
      comment: expect.stringContaining("Could not list the upgrades"),
    });
  });

  testFailures(runner, [["pip.uptodate: [bin_env: /nowhere]", "/nowhere"]]);
});
