import { beforeAll, expect, test } from "vitest";
import { FILE_TOOLS } from "../../../scripts/hosts/software.ts";
import { describeOnDebian12, useSandboxHost } from "../../support/sandbox.ts";
import { DEBIAN, testConvergence, testFailures, useRunner } from "./converge.ts";

/** The tag v1 and the branch dev have "1" in the file f, and master has "2". */
const REMOTE = `git config --system user.name a; git config --system user.email a@b; git config --system safe.directory '*'
  git init -q -b master /srv/r; cd /srv/r; echo 1 >f; git add f; git commit -qm one; git tag -am v1 v1; git branch dev
  echo 2 >f; git commit -qam two; mkdir -m 777 /srv/in`;
const W = "/srv/in/w";
const FRESH = `rm -rf ${W}`;
const CLONED = `${FRESH}; git clone -q /srv/r ${W}; cd ${W}`;
const OCCUPIED = `${FRESH}; mkdir ${W}; touch ${W}/x`;
const repository = `name: /srv/r, target: ${W}`;
const look = `cd ${W} 2>/dev/null && echo $(cat f) $(git symbolic-ref -q --short HEAD) $(stat -c %U .git)`;
const COMMIT = expect.stringMatching(/^[\da-f]{40}$/);
const KEYS = `${CLONED}; git config a.one 1; git config a.two x; git config --add a.two y`;
const keys = `git -C ${W} config --get-regexp '^a[.]' | xargs`;

describeOnDebian12("the git states", () => {
  const host = useSandboxHost({ name: "git", user: "ops", packages: FILE_TOOLS });
  const runner = useRunner(host, { grains: DEBIAN });
  beforeAll(() => host.exec(REMOTE));

  testConvergence(runner, [
    {
      from: OCCUPIED,
      state: `git.present: [name: ${W}, force: True, shared: 0660]`,
      look: `ls ${W}/x; git -C ${W} config core.bare; git -C ${W} config core.sharedRepository`,
      want: "true\n0660",
      report: { changes: { "forced init": true, new: W } },
      again: "",
    },
    {
      from: `${FRESH}; mkdir -p /srv/kept; touch /srv/kept/x; ln -s /srv/kept ${W}`,
      state: `git.present: [name: ${W}/, force: True, bare: False]`,
      look: `ls -A /srv/kept; ls -A ${W}/`,
      want: "x\n.git",
      again: "",
    },
    {
      from: FRESH,
      state: `git.cloned: [${repository}, branch: v1, runas: ops]`,
      look,
      want: "1 ops",
      report: { changes: { new: `/srv/r => ${W}` } },
    },
    {
      from: CLONED,
      state: `git.cloned: [${repository}, branch: dev]`,
      look,
      want: "1 dev root",
      report: { changes: { branch: { old: "master", new: "dev" } } },
    },
    {
      from: CLONED,
      state: `git.detached: [${repository}, rev: master]`,
      look,
      want: "2 root",
    },
    {
      from: OCCUPIED,
      state: `git.detached: [${repository}, rev: v1, force_clone: True]`,
      look,
      want: "1 root",
      report: { changes: { "forced clone": true, HEAD: { old: null, new: COMMIT } } },
    },
    {
      from: `${FRESH}; git clone -q --no-local --single-branch -b dev /srv/r ${W}; echo dirty >${W}/f`,
      state: `git.detached: [${repository}, rev: master, hard_reset: True]`,
      look,
      want: "2 root",
      report: { changes: { "forced update": true, HEAD: { old: COMMIT, new: COMMIT } } },
    },
    {
      from: `${CLONED}; git remote set-url origin /nowhere`,
      state: `git.detached: [name: /nowhere, target: ${W}, rev: dev, fetch_remote: False]`,
      look,
      want: "1 root",
    },
    { from: FRESH, state: `git.latest: [${repository}, user: ops, runas: nobody]`, look, want: "2 master ops" },
    {
      from: `${CLONED}; git reset -q --hard v1; git branch -qrD origin/dev`,
      state: `git.latest: [${repository}, refspec_branch: master]`,
      look: `${look}; git for-each-ref refs/remotes/origin/dev`,
      want: "2 master root",
    },
    {
      from: FRESH,
      state: `git.latest: [${repository}, bare: True, remote: up]`,
      look: `git -C ${W} show master:f; git -C ${W} config remote.up.url`,
      want: "2\n/srv/r",
      report: { changes: { new: `/srv/r => ${W}`, revision: { old: null, new: COMMIT } } },
    },
    {
      from: `${FRESH}; git clone -q --bare /srv/r ${W}; git -C ${W} branch -f master v1`,
      state: `git.latest: [${repository}, bare: True]`,
      look: `git -C ${W} show master:f origin/master:f`,
      want: "1\n2",
      report: { changes: { refs: ["refs/heads/master"] } },
    },
    {
      from: `${FRESH}; git clone -q --mirror /srv/r ${W}; git -C ${W} branch -f master v1`,
      state: `git.latest: [${repository}, mirror: True]`,
      look: `git -C ${W} show master:f`,
      want: "2",
      report: { changes: { revision: { old: COMMIT, new: COMMIT } } },
    },
    {
      from: KEYS,
      state: `git.config_unset: [name: a.two, value_regex: y, repo: ${W}]`,
      look: keys,
      want: "a.one 1 a.two x",
      report: { changes: { "a.two": ["y"] } },
    },
    { from: KEYS, state: `git.config_unset: [name: 'a\\..*', all: True, repo: ${W}]`, look: keys, want: "" },
  ]);

  test.each([
    [OCCUPIED, `git.present: [name: ${W}]`, "is non-empty"],
    [OCCUPIED, `git.cloned: [${repository}]`, "is not a git repository"],
    [OCCUPIED, `git.detached: [${repository}, rev: v1]`, "force_clone"],
    [OCCUPIED, `git.latest: [${repository}, mirror: True]`, "force_clone"],
    [`${CLONED}; echo dirty >f`, `git.detached: [${repository}, rev: v1]`, "would be overwritten"],
    [CLONED, `git.detached: [${repository}, rev: abcdef12]`, "does not exist"],
    [CLONED, `git.cloned: [${repository}, branch: none]`, "Failed to change branch"],
    [KEYS, `git.config_unset: [name: a.two, repo: ${W}]`, "set 'all' to True"],
  ])("after %s, %s fails and keeps the files", async (from, state, reason) => {
    const files = () => host.exec(`cd ${W}; ls; cat ./*; ${keys}`);
    await host.exec(from);
    const before = await files();
    expect(await runner.one(state)).toMatchObject({ result: false, comment: expect.stringContaining(reason) });
    expect(await files()).toBe(before);
  });

  testFailures(runner, [
    [`git.latest: [${repository}, bare: True, rev: dev]`, "not compatible"],
    ["git.config_unset: [name: a.b, repo: /nowhere]", "Could not read"],
    [`git.cloned: [${repository}, runas: none]`, "User 'none' is not available"],
  ]);

  test("the functions", async () => {
    await host.exec(`${FRESH}; rm -rf /srv/in/bare`);
    await runner.call("git.init", ["/srv/in/bare", true]);
    expect(await runner.call("git.clone", [W, "/srv/r"])).toBe(true);
    await host.exec(`echo 3 >${W}/f`);
    expect(await runner.call("git.add", [W, "f"])).toBe("add 'f'");
    await runner.call("git.commit", [W, "it's three"], { git_opts: '-c user.name="A B"' });
    await runner.call("git.push", [W, "/srv/in/bare", "master"]);
    expect(await host.exec("git -C /srv/in/bare log -1 --format='%an: %s' master")).toBe("A B: it's three\n");
    const head = await runner.call("git.revision", [W]);
    expect(await runner.call("git.ls_remote", [W, "/srv/in/bare", "master"])).toEqual({ "refs/heads/master": head });
    await runner.call("git.checkout", [W, "dev"]);
    expect(await runner.call("git.current_branch", [W])).toBe("dev");
    expect(await runner.call("git.describe", [W])).toBe("v1");
    expect(await runner.call("git.list_branches", [W])).toEqual(["dev", "master"]);
    expect(await runner.call("git.list_tags", ["/srv/in/bare"])).toEqual([]);
    expect(await runner.call("git.revision", [W, "none"])).toContain("unknown revision");
  });
});
