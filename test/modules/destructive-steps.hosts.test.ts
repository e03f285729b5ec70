import { afterEach, expect, test } from "vitest";
import { overlaid } from "../../functions/modules/file/permissions.ts";
import { describeOnHosts } from "../support/sandbox.ts";
import { slsOf } from "./file-host.ts";
import { apply, call, sessionOf } from "./session.ts";
import { withEachToolset } from "./toolsets.ts";

test.each([
  [{ user: { id: 2 } }, "2755"],
  [{ group: { id: 2 } }, "4755"],
  [{ user: { id: 1 }, group: { id: 1 } }, "6755"],
  [{ user: { id: 2 }, mode: "4750" }, "4750"],
])("a file of mode 6755 that is rewritten for %j gets %s", (wanted, mode) => {
  expect(overlaid({ uid: 1, gid: 1, mode: "6755" }, wanted).mode).toBe(mode);
});

const DATA = "mkdir -p real/d/sub m; echo data >real/d/sub/f; ln -s real via";
const EVERYTHING = "find . -printf '%p %y %l\\n' | sort; cat real/d/sub/f";
const LATIN = `"$(printf 'men\\372')"`;

const ownState = (manages) => `import { defineState, text, unchanged, z } from "seaspray";
  export const kept = defineState("own.kept", {
    summary: "", args: z.object({ name: text }), manages: ${manages}, probe() {}, plan: () => unchanged(""),
  });`;

describeOnHosts("steps that remove or change much", withEachToolset(examples));

function examples(bench) {
  afterEach(() => bench.exec("! mountpoint -q m || umount m"));

  test.each([
    [
      "file.tidied",
      { name: "@/", age: 5, time_comparison: "mtime" },
      "touch new; touch -d '9 days ago' \"$(printf 'a\\nb')\"",
      "ls",
      "new\n",
    ],
    [
      "file.pruned",
      { name: "@/d", ignore_errors: true },
      "mkdir -p d/a/b d/c; touch d/c/f",
      "find d",
      "d\nd/c\nd/c/f\n",
    ],
    ["file.hardlink", { name: "@/l", target: "@/a", force: true }, "echo a >a; echo b >l", "ls -A; cat l", "a\nl\na\n"],
    ["file.mknod", { name: "@/d/p", ntype: "p", user: "ops" }, ":", "stat -c '%F %U %a' d/p", "fifo ops 600\n"],
  ])("%s works with these tools", async (name, args, before, look, after) => {
    await bench.exec(before);
    expect(await bench.converge(name, args, look)).toBe(after);
  });

  test.each([
    ["file.symlink", { name: "@/via/d", target: "@/real/d" }, ":", "lead nowhere"],
    ["file.symlink", { name: "@/real/d/", target: "d/sub" }, ":", "lead nowhere"],
    ["file.symlink", { name: "@/real/d", target: "@/l" }, "ln -s real/d l", "lead nowhere"],
    ["file.symlink", { name: "@/via", target: "via/d" }, ":", "lead nowhere"],
    ["file.symlink", { name: "@/new", target: "new/x" }, ":", "lead nowhere"],
    ["file.symlink", { name: "@/real/d", target: "@/m" }, "mount --bind real/d/sub m", "lead nowhere"],
    ["file.symlink", { name: "@/real/d", target: "/x", backupname: "@/via/d" }, ":", "Cannot back up"],
    ["file.symlink", { name: "@/real/d", target: "/x", backupname: "@/real" }, ":", "Cannot back up"],
    ["file.symlink", { name: "@/real/d", target: "/x", backupname: "d/sub" }, ":", "Cannot back up"],
    ["file.symlink", { name: "@/m", target: "@/real/d", backupname: "@/via/d" }, ":", "would replace the target"],
    ["file.directory", { name: "@/real/d/sub/f", backupname: "@/via/d" }, ":", "Cannot back up"],
    ["file.rename", { name: "@/via/d", source: "@/real/d" }, ":", "holds it"],
    ["file.rename", { name: "@/m/d", source: "@/real/d" }, "mount --bind real m", "holds it"],
    ["file.rename", { name: "@/real/d", source: "@/via/d/sub/f" }, ":", "holds it"],
    ["file.rename", { name: "@/via/d/sub", source: "@/real/d" }, ":", "into itself"],
    ["file.rename", { name: "@/real/d/sub/f", source: "@/l" }, "ln -s real/d/sub/f l", "holds it"],
    ["file.copy", { name: "@/via/d/../d", source: "@/real/d/sub" }, ":", "holds it"],
    ["file.copy", { name: "@/via/d/sub", source: "@/real/d" }, ":", "into itself"],
  ])("%s %j with force loses nothing", async (name, args, setup, reason) => {
    await bench.exec(`${DATA}; ${setup}`);
    const before = await bench.exec(EVERYTHING);
    for (const test of [true, false]) {
      expect(await bench.state(name, { ...args, force: true }, { test })).toMatchObject({
        result: false,
        comment: expect.stringContaining(reason),
      });
    }
    expect(await bench.exec(EVERYTHING)).toBe(before);
  });

  test.each([
    ["file.absent", { name: "@/m" }],
    ["file.absent", { name: "@/../case/" }],
    ["file.directory", { name: "@/", clean: true, exclude_pat: "real*" }],
    ["file.symlink", { name: "@/m", target: "/x", force: true }],
    ["file.symlink", { name: "@/m", target: "/x", backupname: "m.old" }],
  ])("%s %j does not empty a mount", async (name, args) => {
    await bench.exec(`${DATA}; mount --bind real m`);
    expect((await bench.state(name, args)).comment).toContain("is mounted on /tmp/case/m");
    expect(await bench.exec("cat real/d/sub/f")).toBe("data\n");
  });

  test.each([
    ["file.absent", { name: "/boot/" }, "Refusing to remove /boot"],
    ["file.directory", { name: "@/top", clean: true }, "Refusing to clean"],
  ])("%s %j is refused", async (name, args, reason) => {
    await bench.exec("ln -s / top");
    expect((await bench.state(name, args, { test: name === "file.directory" })).comment).toContain(reason);
  });

  test.each([
    ["file.copy", ["/tmp/case/real/d", "/tmp/case/via/d"], { recurse: true, remove_existing: true }],
    ["file.copy", ["/tmp/case/via", "/tmp/case/real/d"], { recurse: true, remove_existing: true }],
    ["file.copy", ["/tmp/case/real/d/sub/f", "/tmp/case/via/d/sub/f"], {}],
    ["file.symlink", ["/tmp/case/via/d/sub/f", "/tmp/case/real/d/sub/f"], { force: true }],
    ["file.rename", ["/tmp/case/f", "/tmp/case/real/d/sub/f"], {}],
    ["file.move", ["/tmp/case/f", "/tmp/case/via/d/sub"], {}],
  ])("the function %s %j loses nothing", async (name, args, kwargs) => {
    await bench.exec(`${DATA}; ln -s real/d/sub/f f`);
    expect((await call(sessionOf({ shell: bench.host.shell }), name, args, kwargs)).value).toMatch(
      /^Could not|^Unable/,
    );
    expect(await bench.exec("cat real/d/sub/f")).toBe("data\n");
  });

  test.each([
    [
      "file.symlink",
      { name: "@/h", target: "real/d/sub/f" },
      "ln real/d/sub/f h",
      "readlink h; cat h",
      "real/d/sub/f\ndata\n",
    ],
    ["file.symlink", { name: "@/real/d", target: "..", backupname: "old" }, ":", "cat real/old/sub/f", "data\n"],
    [
      "file.symlink",
      { name: "@/real/d", target: "@/n", backupname: "@/n" },
      ":",
      "cat n/sub/f real/d/sub/f",
      "data\ndata\n",
    ],
    ["file.symlink", { name: "@/l", target: "real" }, "ln -s l l", "readlink l", "real\n"],
    ["file.rename", { name: "@/h", source: "@/real/d/sub/f" }, "ln real/d/sub/f h", "cat h; ls real/d/sub", "data\n"],
    ["file.rename", { name: "@/via", source: "@/real" }, ":", "cat via/d/sub/f; ls -A", "data\nm\nvia\n"],
    [
      "file.rename",
      { name: "@/m/d", source: "@/real/d" },
      "mount -t tmpfs t m; mkdir m/d; touch m/d/x",
      "ls -A m m/d real",
      "m:\nd\n\nm/d:\nsub\n\nreal:\n",
    ],
    ["file.absent", { name: "@/via/" }, ":", "ls; cat real/d/sub/f", "m\nreal\ndata\n"],
  ])("%s %j goes ahead", async (name, args, setup, look, want) => {
    await bench.exec(`${DATA}; ${setup}`);
    expect(await bench.converge(name, { ...args, ...(name !== "file.absent" && { force: true }) }, look)).toBe(want);
  });

  test.each([
    ["file.absent", { name: "@/real/d/sub/f" }, "real"],
    ["file.absent", { name: "@/real/d" }, "real"],
    ["file.absent", { name: "@/l/sub/f" }, "l"],
    ["file.missing", { name: "@/via/d" }, "via"],
    ["file.rename", { name: "@/m/f", source: "@/real/d/sub/f" }, "real"],
    ["cmd.run", { name: "true", creates: "@/real/d" }, "real"],
  ])("%s %j fails for a login that cannot look there", async (name, args, closed) => {
    await bench.exec(`${DATA}; ln -s real/d l; chmod 744 real`);
    const settings = await bench.host.asOps();
    for (const test of [true, false]) {
      expect(await bench.state(name, args, { ...settings, test })).toMatchObject({
        result: false,
        comment: expect.stringContaining(`Permission denied: ops may not search the directory /tmp/case/${closed}`),
      });
    }
  });

  test("a closed directory spoils no other answer", async () => {
    await bench.exec(`${DATA}; chmod 700 real; chown ops m; ln -s ../real/d m/l; ln -s none m/broken; touch m/f`);
    const settings = await bench.host.asOps();
    const names = ["real/d", "m/none/x", "m/f/x", "m/broken/x", "m/l"].map((name) => `/tmp/case/${name}`);
    const { results } = await apply(slsOf("file.absent", { names }), settings);
    expect(results.map(({ result }) => result)).toEqual([false, true, true, true, true]);
    expect(await bench.exec("ls m")).toBe("broken\nf\n");
    const { value } = await call(sessionOf(settings), "file.contains", ["/tmp/case/real/d/sub/f", "data"]);
    expect(value).toContain("may not search");
  });

  test("a rename onto a full disk leaves both sides", async () => {
    await bench.exec("mkdir m; mount -t tmpfs -o size=64k t m; echo old >m/f; head -c 200000 /dev/zero >f");
    expect((await bench.state("file.rename", { name: "@/m/f", source: "@/f", force: true })).result).toBe(false);
    expect(await bench.exec("ls -A m; cat m/f; wc -c <f")).toBe("f\nold\n200000\n");
  });

  test("file.copy with force replaces a file that differs, and names the user's group", async () => {
    await bench.exec("echo new >a; echo old >b");
    const { changes } = await bench.state("file.copy", { name: "@/b", source: "@/a", force: true, user: "nobody" });
    expect([changes.group, await bench.exec("cat b; stat -c %G b")]).toEqual(["nogroup", "new\nnogroup\n"]);
  });

  test.each([
    ["file.managed", { name: "@/d/f", user: "root" }, "root daemon 2755"],
    ["file.managed", { name: "@/d/f", group: "root" }, "daemon root 4755"],
    ["file.managed", { name: "@/d/f", user: "root", group: "root" }, "root root 755"],
    ["file.managed", { name: "@/d/f", user: "root", mode: "6755" }, "root daemon 6755"],
    ["file.managed", { name: "@/d/f", user: "root", contents: "new" }, "root daemon 2755"],
    ["file.directory", { name: "@/d", user: "root", group: "daemon", recurse: ["user", "group"] }, "root daemon 2755"],
    ["file.directory", { name: "@/d", user: "daemon", group: "ops", recurse: ["user", "group"] }, "daemon ops 4755"],
    ["file.directory", { name: "@/d", user: "daemon", recurse: ["user"] }, "daemon daemon 6755"],
    ["file.directory", { name: "@/d", user: "root", file_mode: "6755", recurse: ["user", "mode"] }, "root daemon 6755"],
    ["file.copy", { name: "@/e/f", source: "@/d/f", makedirs: true }, "root root 755"],
    ["file.copy", { name: "@/e/f", source: "@/d/f", makedirs: true, preserve: true }, "daemon daemon 6755"],
    ["file.copy", { name: "@/e", source: "@/d", user: "daemon", group: "root" }, "daemon root 4755"],
  ])("%s %j leaves daemon's file of mode 6755 as %s", async (name, args, want) => {
    await bench.exec("mkdir d; echo x >d/f; chown daemon:daemon d/f; chmod 6755 d/f");
    expect(await bench.converge(name, args, `stat -c '%U %G %a' ${name === "file.copy" ? "e" : "d"}/f`)).toBe(
      `${want}\n`,
    );
  });

  test.each([
    [{ max_depth: 0 }, "a=755 a/b=755 a/f=644 f=600 out=644"],
    [{ max_depth: 1 }, "a=700 a/b=755 a/f=600 f=600 out=644"],
    [{ recurse: ["mode", "ignore_dirs"] }, "a=755 a/b=755 a/f=600 f=600 out=644"],
    [{ recurse: ["mode", "ignore_files"] }, "a=700 a/b=700 a/f=644 f=644 out=644"],
    [{ follow_symlinks: true }, "a=700 a/b=700 a/f=600 f=600 out=600"],
  ])("recurse with %j, among broken symlinks", async (args, want) => {
    await bench.exec(
      "mkdir -p t/a/b; touch out t/f t/a/f; ln -s ../out t/out; ln -s none t/broken; ln -s loop/x t/loop",
    );
    const all = { name: "@/t", dir_mode: 700, file_mode: 600, recurse: ["mode"], ...args };
    expect(await bench.converge("file.directory", all, "cd t; stat -L -c %n=%a a a/b a/f f out | xargs")).toBe(
      `${want}\n`,
    );
  });

  test.each([
    ["file.managed", { name: "@/d/f", group: "ops", replace: false }, "d/f cap_net_raw=ep\n"],
    ["file.directory", { name: "@/d", user: "root", group: "ops", recurse: ["user", "group"] }, "d/f cap_net_raw=ep\n"],
    ["file.directory", { name: "@/d", user: "ops", recurse: ["user"] }, ""],
  ])("capabilities stay only with their owner, under %s %j", async (name, args, want) => {
    await bench.exec("mkdir d; echo x >d/f; chmod 755 d/f; setcap cap_net_raw+ep d/f");
    expect(await bench.converge(name, args, "getcap d/f")).toBe(want);
  });

  test("the copy of a file with an ACL is not opened to the group", async ({ skip }) => {
    skip(bench.isBusyBox, "BusyBox cannot see an ACL.");
    await bench.exec("echo x >a; chmod 600 a; setfacl -m u:ops:r a");
    const args = { name: "@/b", source: "@/a", preserve: true };
    expect(await bench.converge("file.copy", args, "getfacl -c b | grep ^group")).toBe("group::---\n");
  });

  test("recurse changes a symlink's owner, and not that of what it leads to", async () => {
    await bench.exec("mkdir t out; touch out/f; ln -s ../out t/l; ln -s none t/broken");
    const args = { name: "@/t", user: "ops", recurse: ["user"] };
    expect(await bench.converge("file.directory", args, "find . -user ops | sort | xargs")).toBe(
      "./t ./t/broken ./t/l\n",
    );
  });

  test("names are bytes", async () => {
    await bench.exec(
      `mkdir -p t/d; mv t/d t/${LATIN}; for name in ${LATIN}/é.keep ${LATIN}/${LATIN} "$(printf 'a\\nb')"; do : >"t/$name"; done`,
    );
    const args = {
      name: "@/t",
      user: "ops",
      mode: 750,
      recurse: ["user", "mode"],
      clean: true,
      exclude_pat: "*/é.keep",
    };
    expect((await call(sessionOf({ shell: bench.host.shell }), "file.find", ["/tmp/case/t"])).value).toHaveLength(5);
    expect(await bench.converge("file.directory", args, "find t -printf '%y%u%m '")).toBe("dops750 dops750 fops750 ");
  });

  const site = (more = []) => ({
    "file.managed": [{ name: "@/t/a/site" }, { contents: "x" }, { makedirs: true }, ...more],
  });
  const cleaner = (...more) => ({ "file.directory": [{ name: "@/t" }, { clean: true }, ...more] });
  const LEFT = "find t -mindepth 1 | sort | xargs";

  test.each([
    [{ site: site(), dir: cleaner({ require: ["site"] }) }],
    [{ site: site(), dir: cleaner({ watch: [{ file: "@/t/*" }] }) }],
    [{ site: site(), dir: cleaner({ onchanges: [{ id: "site" }] }) }],
    [{ site: site(), dir: cleaner({ require_any: [{ file: "site" }] }) }],
    [{ site: site([{ replace: false }, { require_in: [{ file: "dir" }] }]), dir: cleaner() }],
    [{ site: site([{ watch_in: [{ file: "dir" }] }]), dir: cleaner() }],
    [{ site: site([{ require: [{ file: "dir" }] }]), dir: cleaner() }],
    [{ include: ["other"], dir: cleaner({ require: [{ sls: "other" }] }) }],
    [{ site: { "file.managed": [{ names: ["@/l/site"] }, { contents: "x" }] }, dir: cleaner({ require: ["site"] }) }],
    [{ site: { "file.recurse": [{ name: "@/t" }, { source: "salt://tree" }] }, dir: cleaner({ require: ["site"] }) }],
    [{ site: { "archive.extracted": [{ name: "@/t" }, { source: "@/a.tar" }] }, dir: cleaner({ require: ["site"] }) }],
    [{ site: site(), made: { "file.directory": [{ name: "@/t" }] }, dir: cleaner({ require: ["site", "made"] }) }],
  ])("clean keeps only what is named in %j", async (sls) => {
    await bench.exec("mkdir -p t/a a; echo x >a/site; tar -cf a.tar a; touch t/junk t/a/junk; ln -s t/a l");
    const states = { "tree/a/site": "x", "other.sls": "/tmp/case/t/a/site: {file.managed: [contents: x]}" };
    await bench.apply(sls, { states });
    expect([await bench.exec(LEFT), await bench.apply(sls, { states })]).toEqual(["t/a t/a/site\n", []]);
  });

  const KEY = "AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";
  const inHome = { user: "ops", config: "../../tmp/case/t/a/site" };

  test.each([
    ["ssh_auth.present", { name: KEY, enc: "ed25519", user: "ops", config: "%h/../../tmp/case/t/a/site" }],
    ["ssh_auth.absent", { name: KEY, ...inHome }],
    ["ssh_known_hosts.present", { name: "git.example", key: KEY, enc: "ed25519", config: "@/t/a/site" }],
    ["ssh_known_hosts.absent", { name: "git.example", ...inHome }],
    ["cmd.run", { name: "false", creates: "@/t/a/site" }],
    ["cmd.run", { name: "false", creates: ["/etc", "@/l/site"] }],
    ["ini.options_absent", { name: "@/t/a/site", sections: { a: ["b"] } }],
    ["archive.extracted", { name: "@/t", source: "@/a.tar", if_missing: "@/t/a" }],
    ["own.kept", { name: "site" }],
  ])("clean keeps what a required %s %j manages", async (name, args) => {
    await bench.exec("mkdir -p t/a; : >t/a/site; tar -cf a.tar -C t a; touch t/junk t/a/junk; ln -s t/a l");
    if (args.if_missing) await bench.state(name, { ...args, if_missing: undefined });
    const sls = {
      site: { [name]: Object.entries(args).map(([key, value]) => ({ [key]: value })) },
      dir: cleaner({ require: ["site"] }),
    };
    const states = { "_states/own.ts": ownState("({ name }) => [`/tmp/case/t/a/${name}`]") };
    await bench.apply(sls, { states });
    expect([await bench.exec(LEFT), await bench.apply(sls, { states })]).toEqual(["t/a t/a/site\n", []]);
  });

  test("clean removes nothing if a required state cannot say what it manages", async () => {
    await bench.exec("mkdir t; touch t/f");
    const sls = "site: own.kept\n/tmp/case/t: {file.directory: [clean: true, require: [site]]}";
    const states = { "_states/own.ts": ownState("() => 7") };
    const { results } = await apply(sls, { shell: bench.host.shell, states });
    expect([results[1].comment, await bench.exec(LEFT)]).toEqual([expect.stringContaining("must be a list"), "t/f\n"]);
  });

  test("clean keeps a required repository's file and keyring", async () => {
    const [lists, line] = ["/etc/apt/sources.list.d", "deb [signed-by=/tmp/case/t/key.gpg] file:/srv/debs stable main"];
    await bench.exec(`mkdir t; touch t/key.gpg t/junk ${lists}/junk.list; echo '${line}' >${lists}/own.list`);
    await bench.apply({
      repo: { "pkgrepo.managed": [{ name: line }, { refresh: false }] },
      keys: cleaner({ require: ["repo"] }),
      [lists]: { "file.directory": [{ clean: true }, { require: ["repo"] }] },
    });
    expect(await bench.exec(`ls t; ls ${lists}`)).toBe("key.gpg\nown.list\n");
  });

  const folder = (...more) => ({ "file.directory": [{ name: "@/t/a" }, ...more] });
  const builder = (...more) => ({ "cmd.run": [{ name: "mkdir @/t/a" }, { creates: "@/t/a" }, ...more] });

  test.each([
    [{ dir: cleaner({ require_in: [{ file: "sub" }] }), sub: folder() }],
    [{ dir: cleaner({ require_in: { file: "sub" } }), sub: folder() }],
    [{ dir: cleaner(), sub: folder({ require_in: [{ file: "dir" }] }) }],
    [{ dir: cleaner(), sub: folder({ require: ["dir"] }) }],
    [{ dir: cleaner({ require_in: ["sub"] }), sub: builder() }],
    [{ dir: cleaner({ onchanges_in: [{ cmd: "sub" }] }), sub: builder() }],
    [{ dir: cleaner({ watch_in: [{ file: "@/t/a" }] }), sub: folder() }],
  ])("clean keeps all that is in the directory of %j", async (sls) => {
    await bench.exec("mkdir -p t/a; touch t/junk t/a/data");
    await bench.apply(sls);
    expect([await bench.exec(LEFT), await bench.apply(sls)]).toEqual(["t/a t/a/data\n", []]);
  });

  test("a command that asks to come after clean gets a fresh start", async () => {
    await bench.exec("mkdir -p t/a; touch t/a/stale");
    await bench.apply({ dir: cleaner(), sub: builder({ require: ["dir"] }) });
    expect(await bench.exec(LEFT)).toBe("t/a\n");
  });

  test("clean keeps the symlinks on the way to a required file, and the file that they lead to", async () => {
    await bench.exec("mkdir -p t/v1; touch t/v1/junk; ln -s v1 t/a");
    await bench.apply({ site: site(), dir: cleaner({ require: ["site"] }) });
    expect(await bench.exec(LEFT)).toBe("t/a t/v1 t/v1/site\n");
  });

  /** Settings for a run in which `script` runs between the plan and its first action with input, which is a removal. */
  function meanwhile(script) {
    const { shell } = bench.host;
    let done;
    async function run(command, options) {
      if (options?.stdin) await (done ??= bench.exec(script));
      return shell.run(command, options);
    }
    const get = (_shell, key) => (key === "run" ? run : (shell[key]?.bind?.(shell) ?? shell[key]));
    return { shell: new Proxy(shell, { get }), states: { "tree/f": "x" } };
  }
  const SPARING = { name: "@/t", clean: true, exclude_pat: "*.keep" };

  test.each([
    ["file.directory", SPARING],
    ["file.recurse", { ...SPARING, source: "salt://tree" }],
  ])("%s keeps an excluded file that appears after the plan, and says so", async (name, args) => {
    await bench.exec(`mkdir -p t/a/b t/a/c t/d; touch t/a/b/junk "t/a/c/it's" t/d/-f; : >t/d/${LATIN}; ln -s a t/l`);
    const { result, changes, warnings } = await bench.state(name, args, meanwhile("touch t/a/b/new.keep"));
    expect(await bench.exec("find t -mindepth 1 ! -name f | sort | xargs")).toBe("t/a t/a/b t/a/b/new.keep\n");
    expect([result, changes.removed, warnings]).toEqual([
      true,
      ["a/b/junk", "a/c", "d", "l"].map((path) => `/tmp/case/t/${path}`),
      [expect.stringContaining("/tmp/case/t/a was not removed")],
    ]);
  });

  test("clean does not follow a symlink that replaces a directory after the plan", async () => {
    await bench.exec("mkdir -p t/a/b out; touch t/a/b/f out/f");
    await bench.state("file.directory", SPARING, meanwhile("rm -r t/a/b; ln -s ../../out t/a/b"));
    expect(await bench.exec("find t out | xargs")).toBe("t out out/f\n");
  });

  test.each([
    ["touch t/f/x.keep", ":", "is excluded"],
    [":", "touch t/f/x.keep", "is in the way"],
  ])("a directory with an excluded file does not give way to a file: %s, then %s", async (before, later, reason) => {
    await bench.exec(`mkdir -p t/f; touch t/f/junk; ${before}`);
    const args = { ...SPARING, source: "salt://tree" };
    const { result, comment } = await bench.state("file.recurse", args, meanwhile(later));
    expect([result, comment]).toEqual([false, expect.stringContaining(reason)]);
    await bench.exec("rm t/f/x.keep");
    expect(await bench.converge("file.recurse", args, "cat t/f", { states: { "tree/f": "x" } })).toBe("x");
  });

  test("clean follows .. as the host does", async () => {
    await bench.exec("mkdir -p a/b a/t t; touch a/t/junk t/other; ln -s a/b l");
    expect(await bench.converge("file.directory", { name: "@/l/../t", clean: true }, "find . -type f")).toBe(
      "./t/other\n",
    );
  });

  test("file.recurse does not clean through a symlink that it has just made", async () => {
    await bench.exec("mkdir -p t/now out; touch t/now/f out/f");
    const args = { name: "@/t", source: "salt://tree", keep_symlinks: true, force_symlinks: true, clean: true };
    const states = { "tree/now -> ../out": "", "tree/now2": "x" };
    expect(await bench.converge("file.recurse", args, "find t out | sort | xargs", { states })).toBe(
      "out out/f t t/now t/now2\n",
    );
  });

  test.each([[true], [false]])(
    "with keep_symlinks %s, clean keeps a link of the tree that leads nowhere",
    async (keeps) => {
      await bench.exec("mkdir t; ln -s ../blog t/blog; touch t/junk");
      const args = { name: "@/t", source: "salt://tree", keep_symlinks: keeps, clean: true };
      const states = { "tree/blog -> ../blog": "", "tree/plain": "x" };
      expect(await bench.converge("file.recurse", args, LEFT, { states })).toBe("t/blog t/plain\n");
    },
  );

  test("file.recurse keeps the files whose names start with that of a symlink", async () => {
    const args = { name: "@/t", source: "salt://tree", keep_symlinks: true, include_empty: true, clean: true };
    const states = { "tree/lib -> lib2": "", "tree/lib": "x", "tree/lib1": "x", "tree/lib2": "x" };
    expect(await bench.converge("file.recurse", args, LEFT, { states })).toBe("t/lib t/lib1 t/lib2\n");
  });

  test("file.recurse renders text, and copies what is binary", async () => {
    const states = { "tree/a": "{{ 1 + 1 }}\n", "tree/b": Buffer.from("PK\0\xff{{", "latin1") };
    const args = { name: "@/t", source: "salt://tree", template: "jinja" };
    expect(await bench.converge("file.recurse", args, "cat t/a t/b | od -An -tx1", { states })).toBe(
      " 32 0a 50 4b 00 ff 7b 7b\n",
    );
  });

  test("a tree whose listing is larger than a reply is all done, and only its report is cut", async () => {
    await bench.exec(`long=$(printf %0200d 0); deep=t$(for n in $(seq 15); do printf /$long; done)
      mkdir -p $deep; cd $deep; seq -f %g.keep 6000 | xargs touch; touch junk`);
    const args = { name: "@/t", user: "ops", recurse: ["user"], clean: true, exclude_pat: "*.keep" };
    expect((await bench.state("file.directory", args, { test: true })).comment).toContain("[cut: only the first");
    expect(await bench.state("file.directory", args)).toMatchObject({
      result: true,
      comment: expect.stringContaining("[cut"),
    });
    expect(await bench.exec("find t ! -user ops -o -name junk | wc -l; find t -type f | wc -l")).toBe("0\n6000\n");
    const found = await call(sessionOf({ shell: bench.host.shell }), "file.find", ["/tmp/case"], {
      name: "6000.keep",
      print: "name",
    });
    expect(found.value).toEqual(["6000.keep"]);
  }, 120_000);
}
