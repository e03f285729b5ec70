import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../functions/ssh/connect.ts";
import { SIGNING_TOOLS } from "../../scripts/hosts/software.ts";
import { describeOnDebian12 } from "../support/sandbox.ts";
import { useFileHost } from "./file-host.ts";
import { apply, call, sessionOf } from "./session.ts";

const at = (name) => `/tmp/case/${name}`;
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const PATCH = "--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n 1\n 2\n+3\n";
const BACKUPS = "20230505 20230606 20240102 20240301 20240302 20240410 20240411 20240418 20240425 20240426 20240427";

describeOnDebian12("files that are linked, patched, tidied, cached or signed", () => {
  const bench = useFileHost(SIGNING_TOOLS);
  const run = async (name, args, kwargs, states) =>
    (await call(sessionOf({ shell: bench.shell, states }), name, args, kwargs)).value;

  const served = new Map();
  let downloads = 0;
  const server = createServer((request, response) => {
    const body = served.get(request.url);
    if (request.method === "GET") downloads++;
    response.writeHead(body ? 200 : 404, body ? { etag: `"${sha256(body)}"` } : {}).end(body);
  });
  const url = (path) => `http://127.0.0.1:${server.address().port}${path}`;
  const serve = async (name) => served.set(`/${name}`, Buffer.from(await bench.exec(`base64 ${name}`), "base64"));
  beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
  afterAll(() => server.close());

  test.each([
    ["file.hardlink", { name: at("d/l"), target: at("a"), makedirs: true }, "echo a >a", "stat -c %h d/l", "2\n"],
    ["file.hardlink", { name: at("l"), target: at("a") }, "echo a >a; echo b >b; ln b l", "cat l b", "a\nb\n"],

    ["file.mknod", { name: at("p"), ntype: "p", mode: 640 }, "mkfifo p", "stat -c %a p", "640\n"],
    ["file.decode", { name: at("f"), encoded_data: "/wBo\naQ==" }, "echo old >f", "od -An -tx1 f", " ff 00 68 69\n"],
    ["file.pruned", { name: at("d") }, "mkdir d", "ls", ""],

    [
      "file.pruned",
      { name: at("d"), recurse: true, older_than: 2 },
      "mkdir -p d/a/old d/new; touch -d '3 days ago' d/a/old d/a",
      "find d | sort",
      "d\nd/a\nd/new\n",
    ],
    [
      "file.tidied",
      { name: at(""), age: 5, time_comparison: "mtime", exclude: ["keep"] },
      "mkdir d; touch new; touch -d '9 days ago' old keep \"d/$(printf 'a\\n\\377')\" d",
      "find . | sort",
      ".\n./d\n./keep\n./new\n",
    ],
    ["file.tidied", { name: at(""), size: "1KB" }, "truncate -s 999 a; truncate -s 1000 b", "ls", "a\n"],
    [
      "file.tidied",
      { name: at(""), age: 5, size: 1, age_size_logical_operator: "AND" },
      "echo >a; echo >b; touch -d '9 days ago' b c",
      "ls",
      "a\nc\n",
    ],
    [
      "file.tidied",
      { name: at("d"), matches: ["tmp"], exclude: ["keep"], rmdirs: true },
      "mkdir -p d/tmp1 d/tmp2 out; touch d/tmp1/f d/tmp2/keep out/tmp; ln -s ../out d/link",
      "find . -mindepth 2 | sort",
      "./d/link\n./d/tmp2\n./d/tmp2/keep\n./out/tmp\n",
    ],
    // Salt 3007.1 keeps the same backups.
    [
      "file.retention_schedule",
      {
        name: at(""),
        retain: { most_recent: 2, first_of_week: 1, first_of_month: 2, first_of_year: "all" },
        strptime_format: "%Y%m%d",
      },
      `touch ${BACKUPS} other`,
      "echo *",
      "20230505 20240102 20240301 20240410 20240418 20240425 20240426 20240427 other\n",
    ],
    [
      "file.retention_schedule",
      { name: at(""), retain: { most_recent: 1, first_of_month: 2 }, strptime_format: "%y%m%d" },
      "touch 251230 260111 260112 260131 260203 260215 260216",
      "echo *",
      "260111 260203 260216\n",
    ],
    [
      "file.retention_schedule",
      { name: at(""), retain: { most_recent: 2 } },
      "touch -d 2020-01-01 a; touch -d 2021-01-01 b c",
      "echo *",
      "b c\n",
    ],
    ["file.patch", { name: at("f"), source: "salt://p" }, "seq 2 >f", "cat f", "1\n2\n3\n"],
    ["file.patch", { name: at(""), source: "salt://p", strip: 1 }, "seq 2 >f", "ls; cat f", "f\n1\n2\n3\n"],
    ["file.cached", { name: "salt://p" }, ":", "cat /var/cache/salt/minion/files/base/p", PATCH],
    [
      "file.not_cached",
      { name: "salt://old" },
      "mkdir -p /var/cache/salt/minion/files/base; touch /var/cache/salt/minion/files/base/old",
      "ls /var/cache/salt/minion/files/base | grep -c old",
      "0\n",
    ],
    ["file.managed", { name: at("f"), contents: "x", attrs: "d" }, ":", "lsattr -l f | grep -c No_Dump", "1\n"],
    ["file.managed", { name: at("f"), attrs: "" }, "touch f; chattr +d f", "lsattr -l f | grep -c No_Dump", "0\n"],
    [
      "file.managed",
      { name: at("f"), contents: "x", check_cmd: at("check"), tmp_dir: at("d"), tmp_ext: ".conf" },
      "mkdir d; echo 'case $1 in /tmp/case/d/*.conf) grep x $1 ;; *) false ;; esac' >check; chmod +x check",
      "ls -A d; cat f",
      "x\n",
    ],
  ])("%s %j", async (name, args, before, look, after) => {
    await bench.exec(before);
    expect(await bench.converge(name, args, look, { states: { p: PATCH } })).toBe(after);
  });

  test.each([
    ["file.hardlink", { name: at("f"), target: at("d/f") }, "File exists where the hard link"],
    ["file.hardlink", { name: at("f"), target: "/proc/version", force: true }, "cross-device"],
    ["file.mknod", { name: at("f"), ntype: "p" }, "is not a fifo pipe"],
    ["file.mknod", { name: "/dev/null", ntype: "c", major: 1, minor: 5, mode: 666 }, "different major/minor 1/3"],
    ["file.decode", { name: at("f"), encoded_data: "not base64!" }, "is not valid base64"],
    ["file.pruned", { name: at("d") }, "Failed to remove directory"],
    ["file.tidied", { name: at(""), age: null, age_size_only: "age" }, "age is blank"],
    ["file.tidied", { name: at(""), size: null }, "size is blank"],
    ["file.tidied", { name: at(""), age: 30, age_size_only: "size" }, "every file would go"],
    ["file.tidied", { name: at(""), age: -30 }, "age is -30"],
    ["file.retention_schedule", { name: at(""), retain: { most_recent: 0 }, strptime_format: "%Y%U" }, "has %U"],
    ["gpg.present", { name: "F".repeat(40), source: "salt://p", keyserver: "hkp://127.0.0.1:1" }, '"source"'],
    ["file.patch", { name: at("f"), source: "salt://p" }, "would not apply cleanly"],
    ["file.patch", { name: at("f"), source: "salt://p", options: "-o x" }, "not allowed: -o"],
    ["file.accumulated", { name: "a", filename: at("f"), text: "x" }, "Orphaned accumulator"],
    ["file.managed", { name: at("f"), source: "salt://p", signed_by_any: "A".repeat(40) }, "need signature"],
    ["file.managed", { name: at("f"), selinux: { setype: "etc_t" } }, "has no SELinux context"],
  ])("%s %j fails, and changes nothing", async (name, args, comment) => {
    await bench.exec("mkdir d; echo old | tee f >d/f");
    const result = await bench.state(name, args, { states: { p: PATCH } });
    expect(result).toMatchObject({ result: false, comment: expect.stringContaining(comment) });
    expect(await bench.exec("ls -A; cat f d/f")).toBe("d\nf\nold\nold\n");
  });

  test("the diff of a file that is not UTF-8 shows it as Latin-1", async () => {
    await bench.exec("echo a >f; printf '\\344rger\\n' >latin");
    expect((await bench.state("file.managed", { name: at("f"), source: at("latin") })).changes.diff).toContain("+ä");
  });

  test("a patch of which only a part is there is not taken for applied, and its rejects are saved", async () => {
    await bench.exec("seq 3 >f; seq 2 >g");
    const args = { name: at(""), source: "salt://p", strip: 1, reject_file: at("rejects") };
    const result = await bench.state("file.patch", args, {
      states: { p: PATCH + PATCH.replaceAll("/f", "/g").replace(" 1", " x").replace(" 2", "-y").replace("1,3", "1,2") },
    });
    expect(result.result).toBe(false);
    expect(await bench.exec("cat f g; grep -c '^-y' rejects")).toBe("1\n2\n3\n1\n2\n1\n");
  });

  test("accumulated text reaches a template and the block that it names, unless a guard holds it back", async () => {
    const sls = `
${at("t")}: {file.managed: [source: salt://t, template: jinja]}
one: {file.blockreplace: [name: ${at("b")}, marker_start: <1, marker_end: 1>, append_if_not_found: true]}
two: {file.blockreplace: [name: ${at("b")}, marker_start: <2, marker_end: 2>, append_if_not_found: true]}
a: {file.accumulated: [name: list, filename: ${at("t")}, text: [x, z, x], require_in: [file: ${at("t")}]]}
b: {file.accumulated: [name: list, filename: ${at("t")}, text: held, onlyif: "false", require_in: [file: ${at("t")}]]}
c: {file.accumulated: [filename: ${at("b")}, text: [c, d], require_in: [file: one]]}
e: {file.accumulated: [filename: ${at("b")}, text: e, watch_in: [two]]}`;
    const settings = { shell: bench.shell, states: { t: "{{ accumulator.list | join(' ') }}\n" } };
    await bench.exec("touch b");
    await apply(sls, settings);
    expect(await bench.exec("cat t b")).toBe("x z\n<1\nc\nd\n1>\n<2\ne\n2>\n");
    const { results } = await apply(sls, { ...settings, test: true });
    expect(results.map(({ result }) => result)).toEqual(Array(7).fill(true));
  });

  test("selinux adds a rule to the policy and labels the file, with stand-ins for a host that has it", async () => {
    await bench.exec(`touch f.conf; echo system_u:object_r:tmp_t:s0:c1 >label; cd /usr/local/bin
      echo '[ "$2" = %C ] && exec cat /tmp/case/label; exec /usr/bin/stat "$@"' >stat
      echo 'sed -i s/tmp_t/$2/ /tmp/case/label' >chcon
      echo '[ $2 = -a ] && printf "%s\\n" "$*" >>/tmp/case/rules' >semanage; chmod +x stat chcon semanage`);
    try {
      const { shell } = await connect(bench.host.login());
      onTestFinished(() => shell.close());
      expect(
        await bench.converge("file.managed", { name: at("f.conf"), selinux: { setype: "etc_t" } }, "cat label rules", {
          shell,
        }),
      ).toBe("system_u:object_r:etc_t:s0:c1\nfcontext -a -t etc_t /tmp/case/f\\.conf\n");
    } finally {
      await bench.exec("cd /usr/local/bin; rm stat chcon semanage");
    }
  });

  test("use_etag fetches a file again only when its ETag has changed", async () => {
    const args = { name: at("f"), source: url("/tagged"), use_etag: true };
    for (const body of ["one\n", "two\n"]) {
      served.set("/tagged", body);
      expect(await bench.converge("file.managed", args, "cat f")).toBe(body);
      const before = downloads;
      await bench.state("file.managed", args);
      expect(downloads).toBe(before);
    }
    await bench.exec("echo drift >f");
    expect(await bench.converge("file.managed", args, "cat f")).toBe("two\n");
  });

  test("use_etag notices a new archive at the same URL", async () => {
    const args = { name: at("out"), source: url("/a.tar"), use_etag: true, source_hash_update: true };
    for (const version of ["1", "2"]) {
      await bench.exec(`mkdir -p p; echo ${version} >p/f; tar cf a.tar p`);
      await serve("a.tar");
      expect(await bench.converge("archive.extracted", args, "cat out/p/f")).toBe(`${version}\n`);
    }
  });

  test("a zip archive opens with its password, and with no other", async () => {
    await bench.exec(`mkdir p; echo x >p/f; zip -qr -P 'a "b\\c' a.zip p`);
    const args = { name: at("out"), source: at("a.zip") };
    expect((await bench.state("archive.extracted", { ...args, password: "wrong" })).result).toBe(false);
    expect(await bench.converge("archive.extracted", { ...args, password: 'a "b\\c' }, "cat out/p/f")).toBe("x\n");
  });

  test("skip_files_list_verify leaves a missing file alone, but not a missing target", async () => {
    await bench.exec("mkdir p; echo kept >p/f; tar cf a.tar p");
    const args = { name: at("out"), source: at("a.tar"), skip_files_list_verify: true };
    await bench.state("archive.extracted", args);
    await bench.exec("rm out/p/f");
    expect((await bench.state("archive.extracted", args)).comment).toContain("Extraction is not needed");
    await bench.exec("rm -r out");
    expect(await bench.converge("archive.extracted", args, "cat out/p/f")).toBe("kept\n");
  });

  test("the cp functions copy, render and cache sources", async () => {
    const states = { "d/e/f": "{{ word }}\n", "d/g": "g\n", dx: "" };
    served.set("/web?q", "web\n");
    expect(await run("cp.get_dir", ["salt://d", at("out")], {}, states)).toEqual([at("out/d/e/f"), at("out/d/g")]);
    expect(await run("cp.get_template", ["salt://d/e/f", at("")], { word: "hi" }, states)).toBe(at("f"));
    expect(await run("cp.get_file_str", [at("f")])).toBe("hi\n");
    expect(await bench.exec("stat -c %a f out/d/g")).toBe("600\n644\n");
    expect(await run("cp.hash_file", ["salt://d/g"], {}, states)).toEqual({ hsum: sha256("g\n"), hash_type: "sha256" });
    expect(await run("cp.is_cached", [url("/web?q")])).toBe("");
    const copy = await run("cp.cache_file", [url("/web?q")], { source_hash: sha256("web\n") });
    expect(copy).toBe(`/var/cache/salt/minion/extrn_files/base/127.0.0.1${server.address().port}/web-q`);
    expect(await run("cp.is_cached", [url("/web?q")])).toBe(copy);
    expect(await run("cp.cache_dir", ["salt://d"], { exclude_pat: "*/f" }, states)).toEqual([
      "/var/cache/salt/minion/files/base/d/g",
    ]);
    expect(await run("cp.cache_file", ["salt://none"])).toBe(false);
    expect(await run("cp.get_url", [url("/web?q"), null])).toBe("web\n");
  });

  test("the file functions edit lines, change groups and remove empty directories", async () => {
    await bench.exec("echo a >f; ln -s f l; mkdir -p d/e");
    expect(await run("file.line", [at("f"), "b"], { mode: "insert", after: "a" })).toContain("+b");
    expect(await run("file.line", [at("f"), "b"], { mode: "insert", after: "a" })).toBe(false);
    expect(await run("file.replace", [at("f"), "b", "c"], { search_only: true })).toBe(true);
    await run("file.chgrp", [at("l"), "ops"]);
    await run("file.lchown", [at("l"), "ops", null]);
    expect([await run("file.rmdir", [at("d")]), await run("file.rmdir", [at("d"), true])]).toEqual([false, true]);
    expect(await run("file.source_list", [["salt://none", at("f")], "h", "base"])).toEqual([at("f"), "h"]);
    expect(await bench.exec("stat -c '%n %U:%G' *; cat f")).toBe("f root:ops\nl ops:root\na\nb\n");
  });

  describe("with GnuPG", () => {
    const gpg = "gpg -q --batch --homedir /root/signer";
    const keys = {};
    const keyring = "/root/trusted.gpg";
    beforeAll(async () => {
      for (const name of ["a", "b"]) {
        const listing = await bench.host.exec(`mkdir -p -m 700 /root/signer
          ${gpg} --passphrase '' --quick-gen-key ${name}@example.com ed25519; ${gpg} --with-colons -k ${name}@example.com`);
        keys[name] = /^fpr:+(\w+)/m.exec(listing)[1];
        served.set(
          `/pks/lookup?op=get&options=mr&search=0x${keys[name]}`,
          await bench.host.exec(`${gpg} -a --export ${keys[name]}`),
        );
      }
      await bench.host.exec(`${gpg} --export >${keyring}`);
    });

    test("a file is written only if it has the signatures that are asked for", async () => {
      await bench.exec(`echo good >f; echo evil >forged; ${gpg} -u ${keys.a} -b f`);
      const args = { name: at("out"), source: at("f"), signature: at("f.sig"), keyring };
      for (const wrong of [
        { source: at("forged") },
        { source: at("forged"), template: "jinja" },
        { signed_by_any: keys.b },
        { signed_by_all: [keys.a, keys.b] },
        { keyring: "/root/none.gpg" },
      ]) {
        expect((await bench.state("file.managed", { ...args, ...wrong })).comment).toContain("could not be verified");
      }
      expect(await bench.exec("ls")).not.toContain("out");
      expect(await bench.converge("file.managed", { ...args, signed_by_any: [keys.b, keys.a] }, "cat out")).toBe(
        "good\n",
      );
    });

    test("only the signed part of a list of hashes counts", async () => {
      served.set("/f", "evil\n");
      await bench.exec(`{ echo '${sha256("evil\n")}  f'; echo '${sha256("good\n")}  f' | ${gpg} --clearsign; } >SUMS`);
      const args = {
        name: at("f"),
        source: url("/f"),
        source_hash: at("SUMS"),
        source_hash_sig: true,
        gnupghome: "/root/signer",
      };
      expect((await bench.state("file.managed", args)).comment).toContain("does not match");
      served.set("/f", "good\n");
      expect(await bench.converge("file.managed", args, "cat f")).toBe("good\n");
    });

    test("an archive is verified, though it is in the cache from a state that did not ask", async () => {
      await bench.exec(
        `mkdir p; echo signed >p/f; tar cf s.tar p; ${gpg} -u ${keys.a} -b s.tar; sha256sum s.tar >SUMS`,
      );
      await serve("s.tar");
      const args = { name: at("out"), source: url("/s.tar"), source_hash: at("SUMS") };
      await bench.state("archive.extracted", { ...args, name: at("other") });
      const signed = { ...args, signature: at("s.tar.sig"), keyring };
      expect((await bench.state("archive.extracted", { ...signed, signed_by_any: keys.b })).result).toBe(false);
      expect(await bench.converge("archive.extracted", signed, "cat out/p/f")).toBe("signed\n");
    });

    test("gpg.present fetches a key for a user and trusts it, and gpg.absent removes it", async () => {
      const look =
        "[ -d ~ops/.gnupg ] && stat -c %U ~ops/.gnupg/pubring.kbx && su ops -c 'gpg --export-ownertrust' | grep -v '^#'";
      const args = { name: keys.a, user: "ops", keyserver: url("").replace("http", "hkp") };
      expect(await bench.converge("gpg.present", { ...args, trust: "fully" }, look)).toBe(`ops\n${keys.a}:5:\n`);
      const id = keys.a.slice(-16);
      expect((await bench.state("gpg.present", { ...args, name: id, trust: "marginally" })).changes).toEqual({
        [id]: { trust: "marginally" },
      });
      expect(await run("gpg.get_key", [id], { user: "ops" })).toMatchObject({
        fingerprint: keys.a,
        uids: ["a@example.com"],
        ownerTrust: "Marginally Trusted",
      });
      expect((await bench.state("gpg.present", { ...args, name: "F".repeat(40) })).result).toBe(false);
      expect(await bench.converge("gpg.absent", { name: id, user: "ops" }, "su ops -c 'gpg -qk' | grep -c ^pub")).toBe(
        "0\n",
      );
    });

    test("gpg.absent removes a keyring that it has emptied", async () => {
      const keychain = { keyring: at("ring.gpg"), gnupghome: at("home") };
      const text = await bench.exec(`${gpg} -a --export`);
      expect(await run("gpg.import_key", [text], keychain)).toEqual({
        res: true,
        message: "Successfully imported key(s).",
      });
      const args = { name: "old", keyring_absent_if_empty: true, ...keychain };
      expect((await bench.state("gpg.absent", { ...args, keys: keys.a })).changes).toEqual({ deleted: [keys.a] });
      expect((await bench.state("gpg.absent", { ...args, keys: keys.b })).changes).toEqual({
        deleted: [keys.b],
        removed: at("ring.gpg"),
      });
    });
  });
});
