import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:https";
import { afterAll, beforeAll, expect, test } from "vitest";
import { describeOnHosts } from "../support/sandbox.ts";
import { slsOf, useFileHost } from "./file-host.ts";
import { apply } from "./session.ts";

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const failure = (reason) => ({ result: false, comment: expect.stringMatching(reason) });
const LOGIN = "hush-user:hush%40word";
const SELF_SIGN =
  "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1";
const pem = execFileSync("openssl", SELF_SIGN.split(" "), { encoding: "utf8", stdio: "pipe" });

/** Serves the host's /tmp/case over https, to those who log in. `logins` has all that were tried. */
function useServer(bench) {
  const logins = [];
  const server = createServer({ key: pem, cert: pem }, (request, response) => {
    const login = atob(request.headers.authorization?.slice("Basic ".length) ?? "");
    if (login) logins.push(login);
    if (login !== decodeURIComponent(LOGIN)) response.writeHead(401, { "WWW-Authenticate": 'Basic realm="r"' }).end();
    else {
      readFile(`${bench.host.root}/tmp/case${request.url.split("?")[0]}`).then(
        (bytes) => response.end(bytes),
        () => response.writeHead(404).end(),
      );
    }
  });
  beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
  afterAll(() => server.close());
  return {
    logins,
    url: (path, login = LOGIN) => `https://${login && `${login}@`}127.0.0.1:${server.address().port}${path}`,
    async setTrusted(isTrusted) {
      await bench.exec("mkdir -p /etc/ssl/certs");
      const certificate = pem.slice(pem.indexOf("-----BEGIN CERTIFICATE"));
      await writeFile(`${bench.host.root}/etc/ssl/certs/ca-certificates.crt`, isTrusted ? certificate : "");
    },
  };
}

/** Applies a state, whose credentials must be in no command and no result. */
async function discreetly(bench, name, args) {
  const commands = [];
  const shell = { run: (command, options) => (commands.push(command.text), bench.shell.run(command, options)) };
  const { value, results } = await apply(slsOf(name, args), { shell });
  expect(commands.join("\n")).not.toContain("hush");
  expect(JSON.stringify(value)).not.toContain("hush");
  return results[0];
}

describeOnHosts("git.latest and archive.extracted", () => {
  const bench = useFileHost();
  const [server, stranger] = [useServer(bench), useServer(bench)];
  const git = (script) =>
    bench.exec(`commit() { echo "$2" >"$1/f"; git -C "$1" add .; git -C "$1" commit -qm "$2"; }; ${script}`);
  beforeAll(() =>
    bench.host.exec(`git config --system user.name t; git config --system user.email t@example.com
      git config --system init.defaultBranch main; git config --system protocol.file.allow always`),
  );

  const ORIGIN = "git init -q origin; commit origin 1";
  const NESTED = `git init -q sub; commit sub s1; ${ORIGIN}; git -C origin submodule -q add ../sub; commit origin 2`;
  const BUMP = "commit sub s2; git -C origin/sub pull -q; commit origin 3";
  const CHECKOUT = { name: "file:///tmp/case/origin", target: "/tmp/case/w" };
  const WITH_SUBMODULES = { ...CHECKOUT, submodules: true };

  test.each([
    ["moved with their parent", `git clone -q --recursive origin w; ${BUMP}`, "s2\n"],
    ["added to a checkout that lacks them", `git clone -q ${CHECKOUT.name} w`, "s1\n"],
    [
      "moved when left behind, along with a new URL",
      `git clone -q --recursive origin w; ${BUMP}; git -C w pull -q`,
      "s2\n",
    ],
  ])("submodules are %s", async (_title, setup, want) => {
    await git(`${NESTED}; ${setup}`);
    expect(await bench.converge("git.latest", WITH_SUBMODULES, "cat w/sub/f")).toBe(want);
  });

  test("a submodule that cannot be had fails every run, until it can", async () => {
    await git(`${NESTED}; mv sub away`);
    expect(await bench.state("git.latest", WITH_SUBMODULES)).toMatchObject(failure(/sub/));
    expect(await bench.state("git.latest", WITH_SUBMODULES)).toMatchObject(failure(/sub/));
    await git("mv away sub; rm -rf w");
    expect(await bench.state("git.latest", WITH_SUBMODULES)).toMatchObject({ result: true });
    expect(await bench.exec("cat w/sub/f")).toBe("s1\n");
  });

  test("submodules that are not asked for are left alone, and are no uncommitted change", async () => {
    await git(`${NESTED}; git clone -q --recursive origin w; ${BUMP}`);
    expect(await bench.converge("git.latest", { ...CHECKOUT, force_reset: true }, "cat w/f w/sub/f")).toBe("3\ns1\n");
  });

  test("without update_head, a checkout is fetched and stays where it is", async () => {
    const args = { ...CHECKOUT, update_head: false };
    await git(`${ORIGIN}; commit origin 2`);
    expect(await bench.converge("git.latest", args, "cat w/f")).toBe("2\n");
    await git("commit origin 3");
    const { result, changes } = await bench.state("git.latest", args);
    expect([result, changes, await bench.exec("cat w/f; git -C w show origin/main:f")]).toEqual([true, {}, "2\n3\n"]);
  });

  test.each([
    [{}, "3\n2\n"],
    [{ rev: "main", force_reset: true }, "3\n1\n"],
  ])("a shallow clone with %j follows its remote", async (more, want) => {
    const [args, look] = [{ ...CHECKOUT, depth: 1, ...more }, "cat w/f; git -C w rev-list --count HEAD"];
    await git(`${ORIGIN}; commit origin 2`);
    expect(await bench.converge("git.latest", args, look)).toBe("2\n1\n");
    await git("commit origin 3");
    expect(await bench.converge("git.latest", args, look)).toBe(want);
  });

  test("a shallow clone moves from tag to tag", async () => {
    const args = { ...CHECKOUT, depth: 1, force_reset: true };
    await git(`${ORIGIN}; git -C origin tag -am v1 v1; commit origin 2; commit origin 3; git -C origin tag v3`);
    expect(await bench.converge("git.latest", { ...args, rev: "v1" }, "cat w/f")).toBe("1\n");
    expect(await bench.converge("git.latest", { ...args, rev: "v3" }, "cat w/f")).toBe("3\n");
  });

  test("git's https login goes to its own server, and is kept nowhere", async () => {
    await git(`${NESTED}; git -C origin config -f .gitmodules submodule.sub.url ${stranger.url("/sub/.git", "")}
      commit origin 3; git -C origin update-server-info`);
    const args = { ...CHECKOUT, name: server.url("/origin/.git") };
    await server.setTrusted(false);
    expect(await discreetly(bench, "git.latest", args)).toMatchObject(failure(/certificate/i));
    await server.setTrusted(true);
    expect(await discreetly(bench, "git.latest", args)).toMatchObject({ result: true });
    expect(await discreetly(bench, "git.latest", { ...args, submodules: true })).toMatchObject(failure(/Username/));
    expect([await bench.exec("cat w/f; grep -rl hush w || :"), stranger.logins]).toEqual(["3\n", []]);
  });

  const ARCHIVE = { name: "/tmp/case/d", source: "/tmp/case/a.tar" };
  const pack = (text) => `mkdir -p p; echo ${text} >p/f; tar -cf a.tar p/f`;

  test.each([
    [{ clean: true }, "mkdir -p d/p; touch d/p/old d/other", "d/other d/p d/p/f", ["/tmp/case/d/p/"]],
    [{ clean: true }, ":", "d/p d/p/f", undefined],
    [{ clean: true }, "mkdir d; touch d/p", "d/p d/p/f", ["/tmp/case/d/p/"]],
    [{ force: true }, "mkdir -p d/p/f; touch d/p/old", "d/p d/p/f d/p/old", ["/tmp/case/d/p/f"]],
    [{ force: true }, "mkdir -p d e/f; ln -s ../e d/p", "d/p d/p/f e/f", ["/tmp/case/d/p/"]],
  ])("%j after %j leaves %s", async (more, setup, want, removed) => {
    const args = { ...ARCHIVE, ...more };
    await bench.exec(`${pack("x")}; ${setup}`);
    const { result, changes } = await bench.state("archive.extracted", args);
    expect([result, changes.removed]).toEqual([true, removed]);
    expect(await bench.exec("find . -path './[de]/*' | cut -c 3- | sort | xargs; cat d/p/f")).toBe(`${want}\nx\n`);
    expect((await bench.state("archive.extracted", args)).changes).toEqual({});
  });

  test("a path of the wrong type stays without force, and in a dry run", async () => {
    await bench.exec(`${pack("x")}; mkdir d; echo mine >d/p`);
    expect(await bench.state("archive.extracted", ARCHIVE)).toMatchObject(failure(/set 'force' to True/));
    expect((await bench.state("archive.extracted", { ...ARCHIVE, force: true }, { test: true })).result).toBeNull();
    expect(await bench.exec("cat d/p")).toBe("mine\n");
  });

  test("a new hash is extracted only with source_hash_update", async () => {
    const publish = async (text) => {
      await bench.exec(pack(text));
      return { ...ARCHIVE, source_hash: sha256(await readFile(`${bench.host.root}${ARCHIVE.source}`)) };
    };
    const update = (args) => bench.converge("archive.extracted", { ...args, source_hash_update: true }, "cat d/p/f");
    expect(await update(await publish("1"))).toBe("1\n");
    const second = await publish("2");
    expect(await bench.state("archive.extracted", second)).toMatchObject({ result: true });
    expect(await bench.exec("cat d/p/f")).toBe("1\n");
    expect(await update(second)).toBe("2\n");
  });
});

describeOnHosts("https sources", () => {
  const bench = useFileHost(["busybox", "curl", "wget"]);
  const server = useServer(bench);

  test.each([
    ["curl", ":"],
    ["GNU wget", "rm /usr/bin/curl"],
  ])("with %s", async (_tool, equip) => {
    await bench.exec(`${equip}; mkdir p; echo 1 >p/f; tar -cf a.tar p; sha256sum a.tar p/f >SUMS`);
    const file = { name: "/tmp/case/f", source: server.url("/p/f"), source_hash: sha256("1\n") };
    const manage = (more) => discreetly(bench, "file.managed", { ...file, ...more });
    await server.setTrusted(false);
    expect(await manage({})).toMatchObject(failure(/certificate/));
    expect(await manage({ verify_ssl: false, source: server.url("/none") })).toMatchObject(failure(/404/));
    expect(await manage({ verify_ssl: false, source: server.url("/p/f", "hush") })).toMatchObject({ result: false });
    expect(await manage({ verify_ssl: false })).toMatchObject({ result: true });

    const archive = { name: "/tmp/case/d", source: server.url("/a.tar"), source_hash: server.url("/SUMS") };
    const extract = (more) => discreetly(bench, "archive.extracted", { ...archive, source_hash_update: true, ...more });
    expect(await extract({})).toMatchObject(failure(/certificate/));
    expect(await extract({ verify_ssl: false })).toMatchObject({ result: true });
    await bench.exec("echo 2 >p/f; tar -cf a.tar p; sha256sum a.tar >SUMS");
    await server.setTrusted(true);
    expect(await extract({})).toMatchObject({ result: true, comment: expect.stringContaining("source_hash update") });
    expect(await bench.exec("cat f d/p/f")).toBe("1\n2\n");
  });

  test("a program that would show a password is not given one", async () => {
    await bench.exec("rm -f /usr/bin/curl /usr/bin/wget");
    const args = { name: "/tmp/case/f", source: server.url("/f"), skip_verify: true };
    expect(await discreetly(bench, "file.managed", args)).toMatchObject(failure(/needs curl or GNU wget/));
  });
});
