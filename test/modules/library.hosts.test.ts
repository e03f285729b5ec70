import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SMALL_TOOLS } from "../../scripts/hosts/software.ts";
import { describeOnDebian12 } from "../support/sandbox.ts";
import { useFileHost } from "./file-host.ts";
import cases from "./library-cases.json" with { type: "json" };
import { call, sessionOf } from "./session.ts";

const SOME_DIFF = { diff: expect.stringMatching(/^\+\S/m) };

describeOnDebian12("the smaller modules", () => {
  const bench = useFileHost(SMALL_TOOLS);
  const run = async (...given) => (await call(sessionOf({ shell: bench.shell }), ...given)).value;
  const seen = (look = ":") => bench.exec(`{ ${look}; } 2>/dev/null || :`);
  const f = "/tmp/case/f";

  // Salt's diffs of Augeas have no context lines, and its changes of cron.file name the owner of a temporary file.
  test.each(cases.filter(({ state }) => state))("as Salt: $state, $title", async (given) => {
    const { state, args, setUp = ":", look, salt, hasDiff } = given;
    await bench.exec(setUp);
    const [before, changes] = [await seen(look), hasDiff ? SOME_DIFF : salt.changes];
    const dry = await bench.state(state, args, { test: true });
    expect(Object.keys(changes).length > 0 ? [null] : [null, salt.result]).toContain(dry.result);
    expect(await seen(look)).toBe(before);
    const done = await bench.state(state, args);
    expect([done.result, done.changes, await seen(look)], done.comment).toEqual([
      salt.result,
      changes,
      salt.seen ?? "",
    ]);
    const again = await bench.state(state, args);
    expect([again.result, again.changes]).toEqual([salt.result, {}]);
  });

  test.each(cases.filter(({ state }) => !state))("as Salt: $function $title", async (given) => {
    await bench.exec(given.setUp ?? ":");
    const value = await run(given.function, given.args, given.kwargs);
    expect([value, await seen(given.look)]).toEqual([given.salt.value, given.salt.seen ?? ""]);
  });

  test.each([
    [
      "alias.present",
      { name: "www", target: "c" },
      String.raw`WWW: a,\r\n  b\r\nx: y\r\nwww: z\r\n`,
      "www: c^M|x: y^M|",
    ],
    ["alias.absent", { name: "www" }, String.raw`www: a,\n# note\n\tb\nx: "|run #1"`, '# note|x: "|run #1"'],
  ])("%s %j takes in continued and repeated entries", async (state, args, before, want) => {
    await bench.exec(`printf '${before}' >f`);
    const settings = { options: { "aliases.file": f } };
    expect(await bench.converge(state, args, String.raw`cat -v f | tr '\n' '|'`, settings)).toBe(want);
  });

  test("an alias fails for as long as the mail server's database cannot be rebuilt", async () => {
    const newaliases = (body) => `printf '#!/bin/sh\\n${body}\\n' >/usr/bin/newaliases; chmod +x /usr/bin/newaliases`;
    const apply = () => bench.state("alias.present", { name: "a", target: "b" }, { options: { "aliases.file": f } });
    await bench.exec(`touch -d 2020-01-01 f.db; ${newaliases("echo broken >&2; exit 1")}`);
    expect(await apply()).toMatchObject({ result: false, changes: { alias: "a" } });
    expect(await apply()).toMatchObject({ result: false, comment: expect.stringContaining("broken") });
    await bench.exec(newaliases(`cp ${f} ${f}.db`));
    expect(await apply()).toMatchObject({ result: true });
    expect(await bench.exec("cat f.db; rm /usr/bin/newaliases")).toBe("a: b\n");
  });

  const BLOCK = String.raw`weekly\n"/tmp/case/a b"\n/tmp/case/*.log\n{\n\tcompress\n\tmissingok\n\tpostrotate\n\t\tif x; then { y; }; fi\n\t\tcompress\n\tendscript\n}\n`;
  test.each([
    [{ key: "daily", value: true }, (text) => text.replace("weekly", "daily")],
    [{ key: "/tmp/case/*.log", value: "nocompress", setting: true }, (text) => text.replace("compress", "nocompress")],
    [{ key: "/tmp/case/a b", value: "compress", setting: false }, (text) => text.replace("\tcompress\n", "")],
    [{ key: "/tmp/case/a b", value: "rotate", setting: 0 }, (text) => text.replace(/\}\n$/, "\trotate 0\n}\n")],
  ])("logrotate.set %j keeps scripts, and leaves what logrotate can read", async (args, edit) => {
    const own = BLOCK.replace(args.key.includes("*") ? /"[^"]*"\\n/ : /\/tmp\/case\/\*\.log\\n/, "");
    const before = await bench.exec(`printf '${own}' | tee f`);
    expect(await bench.converge("logrotate.set", { name: "x", conf_file: f, ...args }, "cat f")).toBe(edit(before));
    expect(await bench.exec("logrotate -d f 2>&1")).not.toContain("error");
  });

  test.each([
    ["/tmp/case/x.log", false],
    ["/tmp/case/a b", false],
    ["/tmp/case/a*", false],
    ["/tmp/case/sub/x.log", true],
  ])("logrotate.set changes %s only if no block has it with other logs", async (key, result) => {
    const before = await bench.exec(`printf '${BLOCK}' | tee f`);
    const args = { name: "x", conf_file: f, key, value: "rotate", setting: 2 };
    expect(await bench.state("logrotate.set", args)).toMatchObject({ result });
    expect(await bench.exec("cat f")).toBe(result ? `${before}${key} {\n    rotate 2\n}\n` : before);
  });

  test("ini.sections_absent keeps the comment that leads into the next section", async () => {
    await bench.exec(String.raw`printf '[a]\nx=1\n# of x\n\n# of b\n[b]\n[a]\ny=2\n' >f`);
    expect(await bench.converge("ini.sections_absent", { name: f, sections: ["a"] }, "cat f")).toBe("# of b\n[b]\n");
  });

  test("cron.file takes a file from Windows", async () => {
    const settings = { states: { tab: "\ufeff@daily a\r\n@hourly b" } };
    const look = "crontab -u ops -l";
    expect(await bench.converge("cron.file", { name: "salt://tab", user: "ops" }, look, settings)).toBe(
      "@daily a\n@hourly b\n",
    );
  });

  test("ssh_auth.manage removes nothing if one of its keys is bad", async () => {
    await bench.exec("echo 'ssh-ed25519 AAAA old' >f");
    const args = { name: "x", user: "root", config: f, ssh_keys: ["ssh-ed25519 not!base64"] };
    expect(await bench.state("ssh_auth.manage", args)).toMatchObject({ result: false });
    expect(await bench.exec("cat f")).toBe("ssh-ed25519 AAAA old\n");
  });

  test("ssh_auth.manage does not remove the key that Seaspray logs in with", async () => {
    await bench.exec("echo 'ssh-ed25519 AAAA ours' >f");
    const args = { name: "x", user: "root", config: f, ssh_keys: ["ssh-ed25519 BBBB"] };
    const as = (user) => ({ login: async () => ({ user, publicKeys: ["ssh-ed25519 AAAA"] }) });
    expect((await bench.state("ssh_auth.manage", args, as("root"))).comment).toContain("lock Seaspray out");
    expect((await bench.state("ssh_auth.manage", args, as("ops"))).changes).toEqual({
      AAAA: "Key removed",
      BBBB: "New",
    });
  });

  test("rsync repairs and reports a mode, as the user of runas", async () => {
    await bench.exec("mkdir s t; echo a >s/a; chown -R ops: .");
    const args = { name: "/tmp/case/t", source: "/tmp/case/s/", runas: "ops" };
    await bench.converge("rsync.synchronized", args, "ls t");
    await bench.exec("chmod 600 t/a");
    expect((await bench.state("rsync.synchronized", args)).changes).toEqual({ copied: "a", deleted: "N/A" });
    await bench.exec("install -m 600 /dev/null s/roots");
    expect(await bench.state("rsync.synchronized", args)).toMatchObject({ result: false });
  });

  test.each([
    ["a file that its lens cannot parse", "A=(\\n", { lens: "Shellvars.lns" }, "parse_failed"],
    ["a file with no lens", "A=1\\n", {}, "no lens"],
    ["a lens that is not there", "A=1\\n", { lens: "Nothing.lns" }, "Nothing"],
  ])("augeas.change fails on %s, even if it only removes", async (_title, text, more, cause) => {
    await bench.exec(`printf '${text}' >f`);
    const args = { name: "x", context: `/files${f}`, changes: ["rm A"], ...more };
    expect(await bench.state("augeas.change", args)).toMatchObject({
      result: false,
      comment: expect.stringContaining(cause),
    });
  });

  test("a request waits on the host until it is carried out", async () => {
    const session = sessionOf({
      shell: bench.shell,
      states: { "a.sls": `${f}: {file.managed: [contents: {{ pillar.x }}]}` },
    });
    await call(session, "state.request", ["a"], { pillar: { x: "hello" } });
    expect(await seen("cat f 2>/dev/null")).toBe("");
    expect((await call(session, "state.check_request")).value).toMatchObject({ default: { mods: "a" } });
    expect((await call(session, "state.run_request")).retcode).toBe(0);
    expect([await seen("cat f"), await run("state.run_request")]).toEqual(["hello\n", {}]);
  });

  test("states can be given as text, as data, or in a file on the host", async () => {
    await bench.exec("echo 'c: {file.touch: [name: /tmp/case/{{ \"c\" }}]}' >own.sls");
    await run("state.template_str", ["a: {file.touch: [name: /tmp/case/{{ 'a' }}]}"]);
    await run("state.high", [{ "/tmp/case/b": { file: ["touch"] } }]);
    await run("state.template", ["/tmp/case/own"]);
    expect(await seen("ls")).toBe("a\nb\nc\nown.sls\n");
  });

  test("status finds a process and measures a file system, and dnsutil asks the resolver", async () => {
    await bench.exec("echo '192.0.2.7 peer.test' >>/etc/hosts");
    const [pid] = (await run("status.pid", ["sshd -D"])).split("\n");
    expect((await run("status.procs"))[pid]).toMatchObject({ user: "root", cmd: expect.stringContaining("sshd -D") });
    const total = Number(await bench.exec("df -B1 --output=size /dev | tail -n 1"));
    expect(await run("status.diskusage", ["tmp*"])).toMatchObject({ "/dev": { total } });
    expect(await run("dnsutil.A", ["peer.test"])).toEqual(["192.0.2.7"]);
  });

  let [requests, url] = [0, ""];
  const server = createServer((request, response) => {
    requests++;
    response.writeHead(request.url === "/slow" && requests < 3 ? 503 : 200).end("all is well");
  });
  beforeAll(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    url = `http://127.0.0.1:${server.address().port}`;
  });
  afterAll(() => server.close());

  test.each([
    ["http.query", "/", { match: "well", status: 200 }, true, 1],
    ["http.query", "/", { match: "^all.*l$", match_type: "pcre", status: "2..", status_type: "pcre" }, true, 1],
    ["http.query", "/", { match: "well", status: [201, 404], status_type: "list" }, false, 1],
    ["http.query", "/slow", { status: 200 }, false, 1],
    ["http.query", "/", {}, false, 0],
    ["http.wait_for_successful_query", "/slow", { status: 200, request_interval: 0.1 }, true, 3],
    ["http.wait_for_successful_query", "/", { status: 201, wait_for: 0.5 }, false, 1],
  ])("%s %s %j", async (state, path, args, result, count) => {
    requests = 0;
    await bench.state(state, { name: url + path, ...args }, { test: true });
    expect(await bench.state(state, { name: url + path, ...args })).toMatchObject({
      result,
      changes: {},
      comment: expect.stringMatching(/found|required/),
    });
    expect(requests).toBe(count);
  });
});
