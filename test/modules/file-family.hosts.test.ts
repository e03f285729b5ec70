import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { membersOf } from "../../functions/modules/archive/members.ts";
import { connect } from "../../functions/ssh/connect.ts";
import { describeOnHosts } from "../support/sandbox.ts";
import { slsOf, useFileHost } from "./file-host.ts";
import { apply, call, sessionOf } from "./session.ts";

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const KEY = "AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";
const REPOSITORY = `git init -q -b main origin; commit() { echo "$2" >"$1/f"; git -C "$1" add f; git -C "$1" -c user.name=t -c user.email=t@example.com commit -qm "$2"; }; commit origin 1`;
const CHECKOUT = { name: "/tmp/case/origin", target: "/tmp/case/w" };
const ARCHIVE = "mkdir p; echo x >p/é";
const CRON_HEADING = "# Lines below here are managed by Salt, do not edit\n";

test.each([[["../x"]], [["/etc/x"]], [["a/link", "a/link/x"]]])("an archive of %j is refused", (names) => {
  expect(() => membersOf(names, 0)).toThrow("outside the target");
});

describeOnHosts("the file family on a host", () => {
  const bench = useFileHost();
  const served = new Map([
    ["/f", "web\n"],
    ["/SUMS", `${"0".repeat(64)}  other\n${sha256("web\n")} *f\n`],
  ]);
  let requests = 0;
  const server = createServer((request, response) => {
    requests++;
    response.writeHead(served.has(request.url) ? 200 : 404).end(served.get(request.url));
  });
  const url = (path) => `http://127.0.0.1:${server.address().port}${path}`;
  beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
  afterAll(() => server.close());

  test.each([
    ["host.present", { name: "db", ip: "127.0.0.9" }, ":", "grep -w db /etc/hosts", "127.0.0.9\t\tdb\n"],
    [
      "host.absent",
      { name: "b", ip: "127.0.0.8" },
      "echo 127.0.0.8 a b >>/etc/hosts",
      "grep 0.8 /etc/hosts",
      "127.0.0.8 a\n",
    ],
    [
      "cron.present",
      { name: "date", user: "ops", minute: 5 },
      "echo '@daily id' | crontab -u ops -",
      "crontab -u ops -l",
      `@daily id\n${CRON_HEADING}# SALT_CRON_IDENTIFIER:date\n5 * * * * date\n`,
    ],
    [
      "cron.present",
      { name: "id", special: "@reboot", identifier: "x" },
      `printf '${CRON_HEADING}# why SALT_CRON_IDENTIFIER:x\n1 * * * * old\n' | crontab -`,
      "crontab -l",
      `${CRON_HEADING}# why SALT_CRON_IDENTIFIER:x\n@reboot id\n`,
    ],
    ["cron.absent", { name: "old" }, `printf '${CRON_HEADING}1 * * * * old\n' | crontab -`, "crontab -l", CRON_HEADING],
    ["cron.env_present", { name: "A", value: "b" }, "crontab -r || :", "crontab -l", `${CRON_HEADING}A=b\n`],
    ["cron.env_absent", { name: "A" }, `printf '${CRON_HEADING}A=b\n' | crontab -`, "crontab -l", CRON_HEADING],
    [
      "ssh_auth.present",
      { name: `ssh-ed25519 ${KEY} me`, user: "ops" },
      "rm -r ~ops/.ssh",
      "cd ~ops/.ssh && stat -c '%U %a' . * && cat *",
      `ops 700\nops 600\nssh-ed25519 ${KEY} me\n`,
    ],
    [
      "ssh_auth.present",
      { name: KEY, enc: "ed25519", user: "ops", options: ["no-pty"], config: "%u.keys" },
      `echo 'ssh-ed25519 ${KEY}' >~ops/ops.keys`,
      "cat ~ops/ops.keys",
      `no-pty ssh-ed25519 ${KEY} \n`,
    ],
    [
      "ssh_auth.absent",
      { name: KEY, user: "ops", config: "k" },
      `printf '# c\ncommand="a b" ssh-ed25519 ${KEY}\n' >~ops/k`,
      "cat ~ops/k",
      "# c\n",
    ],
    [
      "ssh_known_hosts.present",
      { name: "db", key: KEY, enc: "ssh-ed25519" },
      ":",
      "ssh-keygen -F db -f /etc/ssh/ssh_known_hosts | grep -c AAAA",
      "1\n",
    ],
    [
      "ssh_known_hosts.absent",
      { name: "db", user: "ops", config: "h" },
      `echo 'db ssh-ed25519 ${KEY}' >~ops/h`,
      "cat ~ops/h",
      "",
    ],
    ["git.latest", CHECKOUT, REPOSITORY, "cat w/f", "1\n"],
    [
      "git.latest",
      { ...CHECKOUT, rev: "main" },
      `${REPOSITORY}; git clone -q origin w; commit origin 2`,
      "cat w/f",
      "2\n",
    ],
    [
      "git.latest",
      { ...CHECKOUT, force_reset: true },
      `${REPOSITORY}; git clone -q origin w; commit w 3`,
      "cat w/f",
      "1\n",
    ],
    [
      "git.latest",
      { ...CHECKOUT, rev: "v1", user: "ops", force_clone: true },
      `${REPOSITORY}; git -C origin tag v1; commit origin 2; mkdir w; touch w/x; chown -R ops .`,
      "ls w; cat w/f; stat -c %U w/f",
      "f\n1\nops\n",
    ],
    [
      "git.config_set",
      { name: "user.name", value: "A 'b'", user: "ops", global: true },
      ":",
      "git config -f ~ops/.gitconfig user.name",
      "A 'b'\n",
    ],
    [
      "archive.extracted",
      { name: "/tmp/case/d", source: "/tmp/case/a.zip" },
      "mkdir p; echo x >p/f; zip -qr a.zip p",
      "cat d/p/f",
      "x\n",
    ],
    [
      "archive.extracted",
      {
        name: "/tmp/case/d",
        source: "/tmp/case/a.tar.xz",
        options: "--strip-components=1",
        enforce_toplevel: false,
        user: "ops",
      },
      `${ARCHIVE}; tar -cJf a.tar.xz p`,
      "stat -c %U d/é",
      "ops\n",
    ],
    [
      "file.replace",
      { name: "/tmp/case/f", pattern: "a", repl: "b" },
      "printf 'a \\351\\r\\nz' >f",
      "od -An -tx1 f",
      " 62 20 e9 0d 0a 7a\n",
    ],
    [
      "file.line",
      { name: "/tmp/case/f", mode: "replace", match: "a", content: "é" },
      "printf 'a\\r\\n\\351' >f",
      "od -An -tx1 f",
      " c3 a9 0d 0a e9\n",
    ],
    [
      "file.managed",
      { name: "/tmp/case/f", contents: "new", backup: "minion" },
      "echo old >f",
      "cat f /var/cache/salt/minion/file_backup/tmp/case/f_*",
      "new\nold\n",
    ],
  ])("%s %j converges", async (name, args, setup, look, want) => {
    await bench.exec(setup);
    expect(await bench.converge(name, args, look)).toBe(want);
  });

  // The comments are Salt 3007.1's.
  test.each([
    ["ssh_auth.present", "", `Set to add: ${KEY}\n`],
    ["ssh_auth.present", `ssh-ed25519 ${KEY} old`, `Set to update: ${KEY}\n`],
    ["ssh_auth.present", `ssh-ed25519 ${KEY} me`, "All host keys in file salt://me.pub are already present"],
    ["ssh_auth.absent", `ssh-ed25519 ${KEY} old`, `Set to remove: ${KEY}\n`],
    ["ssh_auth.absent", "", "All host keys in file salt://me.pub are already absent"],
  ])("a dry run of %s names the keys of a source, given %j", async (name, held, comment) => {
    await bench.exec(`echo '${held}' >~ops/listed`);
    const args = { user: "ops", config: "listed", source: "salt://me.pub" };
    const states = { "me.pub": `ssh-ed25519 ${KEY} me\n` };
    expect(await bench.state(name, args, { states, test: true })).toMatchObject({ comment });
  });

  test("a placeholder for a known host's key fails only its own state", async () => {
    expect(await bench.state("ssh_known_hosts.present", { name: "a", key: "PUBLICKEY", enc: "ssh-rsa" })).toMatchObject(
      {
        result: false,
        comment: expect.stringContaining("base64"),
      },
    );
  });

  test("a known host's key may come with its fingerprint, and with no other", async () => {
    const digest = createHash("md5").update(Buffer.from(KEY, "base64")).digest("hex");
    const args = { name: "db", user: "ops", config: "both", key: KEY, enc: "ssh-ed25519" };
    expect(await bench.state("ssh_known_hosts.present", { ...args, fingerprint: "aa:bb" })).toMatchObject({
      result: false,
      comment: expect.stringContaining('not that of the "key"'),
    });
    const vouched = { ...args, fingerprint: digest.match(/../g).join(":") };
    expect(await bench.converge("ssh_known_hosts.present", vouched, "cut -d ' ' -f 3 ~ops/both")).toBe(`${KEY}\n`);
  });

  test("a known host's key is fetched from the host", async () => {
    const args = { name: "127.0.0.1", port: bench.host.port, user: "ops", config: "scanned", hash_known_hosts: false };
    expect(await bench.converge("ssh_known_hosts.present", args, "cut -d ' ' -f 2 ~ops/scanned")).toBe("ssh-ed25519\n");
  });

  test("git.latest keeps local commits", async () => {
    await bench.exec(`${REPOSITORY}; git clone -q origin w; commit w mine; commit origin 2`);
    expect(await bench.state("git.latest", CHECKOUT)).toMatchObject({
      result: false,
      comment: expect.stringContaining("not a fast-forward"),
    });
    expect(await bench.exec("cat w/f")).toBe("mine\n");
  });

  test("a download is verified, and a clean run downloads nothing", async () => {
    const args = { name: "/tmp/case/f", source: url("/f"), source_hash: sha256("web\n") };
    for (const hash of ["", sha256("other")]) {
      expect(await bench.state("file.managed", { ...args, source_hash: hash })).toMatchObject({ result: false });
    }
    expect(await bench.exec("ls -A")).toBe("");
    for (const way of [{}, { source_hash: url("/SUMS") }, { source: [url("/none"), url("/f")], skip_verify: true }]) {
      await bench.exec("echo drift >f");
      expect(await bench.converge("file.managed", { ...args, ...way }, "cat f")).toBe("web\n");
    }
    requests = 0;
    expect([(await bench.state("file.managed", args)).result, requests]).toEqual([true, 0]);
  });

  test("a downloaded archive is fetched once, and its drift is repaired", async () => {
    await bench.exec(`${ARCHIVE}; tar -czf a.tgz p`);
    served.set("/a.tgz", await readFile(`${bench.host.root}/tmp/case/a.tgz`));
    const args = { name: "/tmp/case/d", source: url("/a.tgz"), source_hash: sha256(served.get("/a.tgz")) };
    requests = 0;
    expect(await bench.converge("archive.extracted", args, "cat d/p/é")).toBe("x\n");
    await bench.exec("rm d/p/é");
    expect(await bench.converge("archive.extracted", args, "cat d/p/é")).toBe("x\n");
    expect(requests).toBe(1);
  });

  test("file.recurse with include_empty makes a folder that holds nothing", async () => {
    const args = { name: "/tmp/case/site", source: "salt://site", include_empty: true };
    const states = { "site/a": "a", "site/logs/": "" };
    expect(await bench.converge("file.recurse", args, "find site -type d", { states })).toBe("site\nsite/logs\n");
  });

  test("file.recurse with keep_symlinks copies links as links, also with clean", async () => {
    const args = { name: "/tmp/case/site", source: "salt://site", keep_symlinks: true, clean: true };
    const states = { "site/v1/a": "a", "site/now -> v1": "", "site/now/a": "a" };
    expect(await bench.converge("file.recurse", args, "readlink site/now; find site -type f", { states })).toBe(
      "v1\nsite/v1/a\n",
    );
  });

  test("file.recurse makes a tree, and checks it with as many requests whatever its size", async () => {
    const requestsFor = async (count) => {
      const states = Object.fromEntries(Array.from({ length: count }, (_, index) => [`t/${index % 3}/${index}`, "x"]));
      const args = { name: `/tmp/case/${count}`, source: "salt://t", file_mode: 600, clean: true };
      expect(await bench.converge("file.recurse", args, `find ${count} -type f -perm 600 | wc -l`, { states })).toBe(
        `${count}\n`,
      );
      let sent = 0;
      await bench.state("file.recurse", args, {
        states,
        shell: { run: (...request) => (sent++, bench.shell.run(...request)) },
      });
      return sent;
    };
    expect(await requestsFor(20)).toBe(await requestsFor(3));
  });

  test("file.touch creates a file with its time", async () => {
    const args = { name: "/tmp/case/d/f", mtime: 86_400, makedirs: true };
    expect([(await bench.state("file.touch", args, { test: true })).result, await bench.exec("ls")]).toEqual([
      null,
      "",
    ]);
    expect((await bench.state("file.touch", args)).comment).toBe("Created empty file /tmp/case/d/f");
    expect(await bench.exec("stat -c %Y d/f")).toBe("86400\n");
  });

  test("the functions that people type change the host", async () => {
    const calls = [
      ["file.mkdir", "/tmp/case/a/b"],
      ["file.makedirs", "/tmp/case/c/f"],
      ["file.write", "/tmp/case/a/f", "one"],
      ["file.replace", "/tmp/case/a/f", "one", "two"],
      ["file.remove", "/tmp/case/a/f.bak"],
      ["file.copy", "/tmp/case/a/f", "/tmp/case/g"],
      ["file.rename", "/tmp/case/g", "/tmp/case/h"],
      ["file.move", "/tmp/case/h", "/tmp/case/c"],
      ["file.chown", "/tmp/case/c/h", "ops", "ops"],
      ["file.symlink", "c/h", "/tmp/case/l"],
    ];
    for (const [name, ...args] of calls)
      expect(await call(sessionOf({ shell: bench.shell }), name, args)).toMatchObject({ retcode: 0 });
    expect(await bench.exec("echo */*; cat l; stat -Lc %U l")).toBe("a/b a/f c/h\ntwo\nops\n");
  });

  test("environ.setenv reaches later commands", async () => {
    const { shell } = await connect(bench.host.login());
    const { results } = await apply(`A: {environ.setenv: [value: "'$b"]}\n'echo "$A"': cmd.run`, { shell });
    await shell.close();
    expect(results[1].changes.stdout).toBe("'$b");
  });

  test.each(["ln -s /etc/shadow ~ops/x/keys", "rmdir ~ops/x; ln -s /root/.ssh ~ops/x"])(
    "ssh_auth does not follow %s",
    async (link) => {
      await bench.exec(`rm -rf ~ops/x; mkdir ~ops/x; ${link}`);
      const { result, comment } = await bench.state("ssh_auth.present", { name: KEY, user: "ops", config: "x/keys" });
      expect([result, comment]).toEqual([false, expect.stringContaining("is a symlink")]);
    },
  );

  test("names and contents stay text", async () => {
    const text = fc
      .array(fc.constantFrom("'", '"', "$(touch ran)", "`touch ran`", "\n", "-", " ", "é", "\\", "*", "%s"), {
        minLength: 1,
        maxLength: 5,
      })
      .map((parts) => parts.join(""));
    const property = fc.asyncProperty(text, text, async (name, contents) => {
      await bench.exec("rm -rf d");
      const path = `/tmp/case/d/${name}`;
      const states = [
        ["file.managed", { name: path, contents: `${contents}.`, makedirs: true }],
        ["file.replace", { name: path, pattern: "\\.$", repl: "!" }],
        ["file.symlink", { name: `${path}.link`, target: name }],
        ["file.directory", { name: "/tmp/case/d", user: "ops", recurse: ["user"] }],
      ];
      for (const [state, args] of states) expect(await bench.state(state, args)).toMatchObject({ result: true });
      expect(await readFile(`${bench.host.root}${path}.link`, "utf8")).toBe(`${contents}!\n`);
      expect(await bench.exec("find /tmp/case /root -name ran; find d ! -user ops")).toBe("");
    });
    await fc.assert(property, { seed: 4, numRuns: 6 });
  });

  test("a full disk and a dropped link leave the target whole", async () => {
    const [args, states] = [{ name: "/tmp/case/f", source: "salt://big" }, { big: "x".repeat(300_000) }];
    await bench.exec("mkdir small; mount -t tmpfs -o size=64k small small; echo old | tee f >small/f");
    const { result } = await bench.state("file.managed", { ...args, name: "/tmp/case/small/f" }, { states });
    expect([result, await bench.exec("ls -A small; cat small/f; umount small; rmdir small")]).toEqual([
      false,
      "f\nold\n",
    ]);

    const { shell } = await connect(bench.host.login());
    async function* halfThenDrop() {
      yield Buffer.alloc(100_000);
      await shell.close();
    }
    const run = (command, options) =>
      shell.run(command, options?.stdin?.chunks ? { stdin: { ...options.stdin, chunks: halfThenDrop() } } : options);
    expect((await bench.state("file.managed", args, { states, shell: { run } })).result).toBe(false);
    await expect.poll(() => bench.exec("ls -A; cat f"), { timeout: 20_000 }).toBe("f\nold\n");
  });

  test("a draft is private, and contents are in no command", async () => {
    const commands = [];
    const shell = { run: (command, options) => (commands.push(command.text), bench.shell.run(command, options)) };
    const check = `sh -c 'stat -c %a "\${0%/*}" >/tmp/case/mode'`;
    await apply(slsOf("file.managed", { name: "/tmp/case/f", contents: "hush", check_cmd: check }), { shell });
    expect([await bench.exec("cat mode f"), commands.join("").includes("hush")]).toEqual(["700\nhush\n", false]);
  });

  test.each([
    ["file.file_exists", ["/tmp/case/l"], {}, true],
    ["file.readdir", ["/tmp/case"], {}, [".", "..", "f", "l"]],
    ["file.readlink", ["/tmp/case/l"], {}, "f"],
    ["file.read", ["/tmp/case/f"], {}, "a=1\n"],
    ["file.read", ["/tmp/crlf"], {}, "a\r\nb"],
    ["file.search", ["/tmp/case/f", "^a=\\d$"], {}, true],
    ["file.grep", ["/tmp/case/f", "A", "-i"], {}, expect.objectContaining({ stdout: "a=1" })],
    ["file.stats", ["/tmp/case/l"], {}, expect.objectContaining({ type: "file", size: 4, user: "root" })],
    ["file.check_hash", ["/tmp/case/f", `sha256=${sha256("a=1\n")}`], {}, true],
    ["file.find", ["/tmp/ca*"], { type: "f", name: "f", print: "name,size" }, [["f", 4]]],
    ["file.join", ["/a", "b/", "c"], {}, "/a/b/c"],
    ["file.append", ["/tmp/case/f", "b", "c"], {}, 'Wrote 2 lines to "/tmp/case/f"'],
    ["file.set_mode", ["/tmp/case/f", "600"], {}, "0600"],
    ["cp.get_file", ["salt://x", "/tmp/case/d/"], { makedirs: true }, "/tmp/case/d/x"],
  ])("%s %j", async (name, args, kwargs, want) => {
    await bench.exec("echo a=1 >f; ln -s f l; printf 'a\\r\\nb' >/tmp/crlf");
    expect((await call(sessionOf({ shell: bench.shell, states: { x: "x" } }), name, args, kwargs)).value).toEqual(want);
  });
});

describeOnHosts("downloads on a host that has more than apt's helper", () => {
  const bench = useFileHost(["busybox", "curl", "wget"]);
  const body = "web\n".repeat(500_000);
  const server = createServer((request, response) => response.writeHead(request.url === "/f" ? 200 : 404).end(body));
  beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
  afterAll(() => server.close());

  test.each([
    ["curl", ":"],
    ["GNU wget", "rm -f /usr/bin/curl"],
    ["BusyBox wget", 'rm -f /usr/bin/curl; ln -sf "$(command -v busybox)" /usr/bin/wget'],
  ])("with %s", async (_tool, equip) => {
    await bench.exec(`${equip}; echo old >f`);
    const args = { name: "/tmp/case/f", source: `http://127.0.0.1:${server.address().port}/f`, skip_verify: true };
    for (const name of ["/tmp/case/f", "/tmp/case/new"]) {
      expect((await bench.state("file.managed", { ...args, name, source: `${args.source}-missing` })).result).toBe(
        false,
      );
    }
    expect(await bench.converge("file.managed", args, "wc -c *")).toBe(`${body.length} f\n`);
  });
});
