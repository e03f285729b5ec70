import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { dictFromPlain } from "../../../functions/language/values/plain.ts";
import { call } from "../session.ts";
import cases from "./salt-cases.json" with { type: "json" };
import { pillarOf, siteOf } from "./site.ts";

const calling = (expression, more) => siteOf({ ...pillarOf(`got: {{ ${expression} | tojson }}`), ...more });

// Each answer is that of Salt 3007.1, with the bytes of file_tree read as text, as they reach a minion.
test.each(cases)("as in Salt, $title", async ({ master, files, links, pillar }) => {
  vi.stubEnv("PILLAR_CASE", "set");
  expect(await siteOf({ master, ...files }, links).pillar()).toEqual(pillar);
});

describe("a source that fails, fails the run", () => {
  test.each([
    ["cmd_yaml: 'echo a: 1; echo broken >&2; exit 3'", /ext_pillar cmd_yaml: .*exited with 3. broken/],
    ["cmd_yaml: 'echo [a'", /the output of the command.*yaml-syntax/],
    ["cmd_yaml: echo text", /must print a mapping/],
    ["cmd_json: 'true'", /the output of the command/],
    ["cmd_json: no-such-program", /exited with 127/],
    [`cmd_json: 'echo ''{"_errors": ["no inventory"]}'''`, /no inventory/],
    ["cmd_yaml: 'kill -9 $$'", /killed by SIGKILL/],
    ["stack: $ROOT/none/stack.cfg", /There is no file .*none\/stack.cfg/],
    ["stack: $ROOT/s/up.cfg", /outside its folder/],
    ["stack: $ROOT/s/bad.cfg", /'sideways' is no strategy/],
    ["stack: {role: {a: b}}", /must be pillar:KEY/],
    ["file_tree: {root_dir: $ROOT/none}", /There is no folder/],
    ["file_tree: {root_dir: t}", /pillarenv, which is not set/],
    ["file_tree: {root_dir: $ROOT/t, template: True}", /names no renderer/],
    ["file_tree: {root_dir: $ROOT/t, keep_newlines: True}", /"keep_newlines"/],
    ["vault: path=secret/a", /Vault's address is not set/],
    ["netbox: {}", /The ext_pillar "netbox" is not supported/],
  ])("%s", async (source, message) => {
    const files = { "s/up.cfg": "../master", "s/bad.cfg": "a.yml", "s/a.yml": "__: sideways", "t/hosts/h1/a": "a" };
    expect(await siteOf({ master: `ext_pillar:\n- ${source}`, ...files }).pillar()).toMatch(message);
  });

  test("and so does a link that file_tree would have to follow out of the roots", async () => {
    const files = { master: "ext_pillar: [file_tree: $ROOT/t]", "else/key": "k" };
    const site = siteOf(files, { "t/hosts/h1/key": "../../../else/key", "t/hosts/h2/folder": "../../../else" });
    expect(await site.pillar()).toMatch("link-leaves-roots");
    expect(await site.pillar({ id: "h2" })).toEqual({ folder: {} });
  });

  test("and an entry with two sources is refused", () => {
    expect(() => siteOf({ master: "ext_pillar: [{cmd_yaml: a, cmd_json: b}]" })).toThrow(/master:1:1.*one key/);
  });
});

test("file_tree gives a host the folders of its nodegroups, under its own", async () => {
  const site = siteOf({
    master: "nodegroups: {web: 'G@role:web', db: 'L@db1'}\next_pillar: [file_tree: $ROOT/t]",
    "t/nodegroups/web/a": "web",
    "t/nodegroups/web/b": "web",
    "t/nodegroups/db/c": "db",
    "t/hosts/h1/a": "own",
  });
  expect(await site.pillar({ grains: { role: "web" } })).toEqual({ a: "own", b: "web" });
});

test("a stack in the project's own folder takes no settings into the revision, and needs nothing outside it", async () => {
  const site = siteOf({
    master: "ext_pillar: [stack: $ROOT/s.cfg]",
    "s.cfg": "a.yml",
    "a.yml": "a: 1",
    "master.d/x.conf": "",
  });
  const { sources } = site.revision;
  expect(sources.paths(sources.environments[0])).toEqual(["a.yml", "s.cfg", "states/.keep"]);
  expect(await site.pillar({ outside: undefined })).toEqual({ a: 1 });
});

describe("commands", () => {
  test("take a host's ID as text", async () => {
    const master = `ext_pillar:
- cmd_yaml: |
    printf 'bare: |\\n  '; echo %s; printf 'single: |\\n  '; echo '%s'; printf 'double: |\\n  '; echo "%s"
- cmd_json: ${process.execPath} -p JSON.stringify({json:process.argv[1]}) %s`;
    const [site, id] = [siteOf({ master }), `a  b'; touch x; "$(touch x)" $& *`];
    expect(await site.pillar({ id })).toEqual({ bare: `${id}\n`, single: `${id}\n`, double: id, json: id });
    expect(existsSync(join(site.path, "x"))).toBe(false);
  });

  test("of a source run once for a slice, unless they name the host, and those of a template for each call", async () => {
    const site = siteOf({
      master: "ext_pillar: [cmd_yaml: echo all >>log, cmd_yaml: echo %s >>log]",
      ...pillarOf("{% do salt['cmd.shell']('echo call >>log') %}"),
    });
    await Promise.all(["h1", "h2"].map((id) => site.pillar({ id })));
    const lines = readFileSync(join(site.path, "log"), "utf8").trim().split("\n");
    expect(lines.toSorted()).toEqual(["all", "call", "call", "h1", "h2"]);
  });

  test("that failed for one host are run again for the next", async () => {
    const site = siteOf({ master: "ext_pillar: [cmd_yaml: 'test -e tried || ! touch tried']" });
    expect([await site.pillar(), await site.pillar({ id: "h2" })]).toEqual([expect.stringContaining("exited"), {}]);
  });

  test.each([
    ["salt['cmd.shell']('echo no; false')", /p.sls:1.*exited with 1. no[^]*ignore_retcode/],
    ["salt['cmd.shell']('sleep 600 & sleep 600', timeout=0.1)", /took more than 0.1 seconds/],
    ["salt['cmd.run']('true', runas='root')", /"runas" is not supported/],
    ["salt['cmd.run']('true', cwd='none')", /did not start/],
    ["salt['pkg.version']('a')", /cannot call the host/],
    ["salt.saltutil.runner('manage.up')", /runs only mine.get, .* and not manage.up/],
  ])("%s fails", async (expression, message) => {
    expect(await calling(expression).pillar({ grains: { os_family: "Debian" } })).toMatch(message);
  });

  test("take a request's value only as data", async () => {
    const request = { isRequested: true, assignedPillar: dictFromPlain({ name: "a; echo b" }) };
    expect(await calling("salt['cmd.shell']('echo ' ~ pillar.name)").pillar(request)).toMatch("value of a request");
    expect(
      await calling("salt['cmd.shell']('echo $N | wc -w', env={'N': pillar.name}) | int").pillar(request),
    ).toMatchObject({ got: 3 });
  });
});

describe("the master's files", () => {
  const files = {
    master: "file_ignore_glob: ['*.bak']\npillar_roots: {base: [$ROOT/pillar, $ROOT/under]}",
    "pillar/both": "upper",
    "under/both": "lower",
    "under/sub/own": "own",
    "states/a.bak": "",
    "else/x": "",
  };

  test.each([
    ["file_exists", "pillar/both", true, true],
    ["file_exists", "pillar/sub/own", false, true],
    ["directory_exists", "pillar/sub", false, true],
    ["directory_exists", "under/sub", true, true],
    ["read", "under/sub/own", "own", true],
    ["readdir", "under/sub", [".", "..", "own"], true],
    ["read", "under/both", "lower", false],
    ["file_exists", "states/a.bak", true, false],
    ["file_exists", "pillar/../else/x", true, false],
  ])("file.%s of %s gives %j, and in the cloud the same or an error", async (name, path, got, isKept) => {
    const site = calling(`salt['file.${name}']('$ROOT/${path}')`, files);
    expect(await site.pillar()).toEqual({ got });
    const refusal = expect.stringContaining("not-in-the-cloud");
    expect(await site.pillar(site.inCloud)).toEqual(isKept ? { got } : refusal);
  });

  test.each(["salt['environ.get']('HOME')", "salt['cmd.retcode']('test -f /srv/x')"])(
    "%s fails in the cloud",
    async (it) => {
      const site = calling(it);
      expect(await site.pillar(site.inCloud)).toMatch("which a cloud function cannot do");
    },
  );
});

describe("secrets", () => {
  const secrets = {
    ".seaspray/secrets/db": "hunter2\n",
    ".seaspray/secrets/pem": "one\ntwo\n",
    ".seaspray/secrets/seaspray-pillar-key": "own-key",
  };

  test("are read by address and by function, and are masked however short", async () => {
    const site = siteOf({
      master: "mine: {driver: secret_manager}\next_pillar: [stack: $ROOT/s/s.cfg]",
      ...pillarOf(
        `{% set x = 1 %}\na: sdb://secrets/db # why\nb: [1, {c: "sdb://secrets/pem"}]\nd: {{ salt['sdb.get']('sdb://mine/db') }}`,
      ),
      "s/s.cfg": "s.yml",
      "s/s.yml": "e:\n  - sdb://secrets/db\n",
      ...secrets,
    });
    expect(await site.pillar()).toEqual({ a: "hunter2", b: [1, { c: "one\ntwo\n" }], d: "hunter2", e: ["hunter2"] });
    expect(site.mask.text("is hunter2")).toBe("is <hidden>");
  });

  test.each([
    ["salt['sdb.get']('sdb://secrets/seaspray-pillar-key')", /own-secret/],
    ["salt['sdb.get']('sdb://secrets/SEASPRAY-pillar-key')", /own-secret/],
    ["salt['sdb.get']('sdb://secrets/./seaspray-pillar-key')", /not a secret's name/],
    ["salt['sdb.get']('sdb://secrets/db/versions/1')", /not a secret's name/],
    ["salt['file.read']('$ROOT/.seaspray/secrets/seaspray-pillar-key')", /own keys/],
    ["salt['cp.get_file_str']('file://$ROOT/.seaspray/secrets/seaspray-pillar-key')", /own keys/],
    ["salt['sdb.get']('sdb://secrets/none')", /"none" does not exist/],
    ["salt['sdb.get']('sdb://typo/db')", /no sdb profile "typo"/],
    ["salt['sdb.get']('sdb://other/db')", /driver "consul" is not supported/],
  ])("%s is refused", async (expression, message) => {
    expect(await calling(expression, { master: "other: {driver: consul}", ...secrets }).pillar()).toMatch(message);
  });

  test("are not given for an address that a grain, a request or a source holds", async () => {
    const address = "sdb://secrets/db";
    const site = siteOf({
      ...pillarOf(
        `name: {{ grains.name }}\n{% if false %}\npw: ${address}\n{% endif %}\n{% if false %}x: ${address}{% endif %}\n# ${address}\n`,
      ),
      ...secrets,
    });
    const shifted = ["\n", "\r"].flatMap((end) => [1, 2, 3, 4, 5].map((lines) => `a${end.repeat(lines)}b: ${address}`));
    for (const name of [address, ...shifted])
      expect(await site.pillar({ grains: { name } })).toMatch("computed-secret");
    const assigned = { grains: { name: "a" }, assignedPillar: dictFromPlain({ mine: address }) };
    expect(await site.pillar(assigned)).toEqual({ name: "a", mine: address });
    expect(await calling("salt['config.get']('name')", secrets).pillar({ grains: { name: address } })).toMatch(
      "only from a setting",
    );
    expect(await siteOf({ master: `ext_pillar:\n- cmd_yaml: 'echo a: ${address}'` }).pillar()).toMatch(
      "computed-secret",
    );
  });

  test("are given to no job and no state", async () => {
    const site = siteOf({
      master: "word: sdb://secrets/db\nvault: {url: 'http://127.0.0.1:1'}",
      "states/s.sls": "{{ salt['sdb.get']('sdb://secrets/db') }}: test.nop",
      ...secrets,
    });
    const calls = [
      ["sdb.get", "sdb://secrets/db"],
      ["vault.read_secret", "a/b"],
      ["config.get", "word"],
      ["state.show_sls", "s"],
    ];
    for (const [name, argument] of calls)
      expect(String((await call(site.session(), name, [argument])).value)).toMatch(/only (while|in) pillar/);
  });
});

describe("the network", () => {
  async function serve() {
    const seen = [];
    async function respond(request, response) {
      const { url, method, headers } = request;
      seen.push(url);
      if (url === "/moved") response.writeHead(302, { location: "/data" }).end();
      else if (url === "/gone") response.writeHead(404).end("gone");
      else if (url !== "/hangs") {
        const answer = { url, method, token: headers["x-token"], body: await text(request) };
        response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));
      }
    }
    const server = createServer((request, response) => void respond(request, response)).listen(0, "127.0.0.1");
    await once(server, "listening");
    onTestFinished(() => server.close().closeAllConnections());
    return { seen, at: `http://127.0.0.1:${server.address().port}` };
  }

  test.each([
    [
      "http.query('URL/moved', decode=True, header_dict={'X-Token': 't'}).dict",
      { url: "/data", method: "GET", token: "t", body: "" },
    ],
    [
      "http.query('URL/a', 'POST', params={'q': 1}, data={'k': 'v w'}, decode=True).dict",
      { url: "/a?q=1", method: "POST", body: "k=v+w" },
    ],
    ["http.query('URL/gone', raise_error=False, status=True)", { body: "gone", status: 404 }],
    ["cp.get_url('URL/a', dest=None) | load_json", { url: "/a", method: "GET", body: "" }],
  ])("%s", async (expression, got) => {
    expect(await calling(`salt.${expression.replace("URL", (await serve()).at)}`).pillar()).toEqual({ got });
  });

  test.each([
    ["http.query('URL/gone')", /status 404/],
    ["http.query('URL/hangs', timeout=0.1)", /no answer in 0.1 seconds/],
    ["cp.get_file_str('URL/gone')", /status 404/],
    ["cp.get_url('URL/a')", /dest=None/],
  ])("%s fails", async (expression, message) => {
    expect(await calling(`salt.${expression.replace("URL", (await serve()).at)}`).pillar()).toMatch(message);
  });

  test("is asked once for a slice, and not at all where only the revision may be read", async () => {
    const { seen, at } = await serve();
    const site = calling(`salt.http.query('${at}/a')`);
    expect(await site.pillar({ outside: undefined })).toMatch("outside-pillar");
    for (const id of ["h1", "h2"]) await site.pillar({ id });
    expect(seen).toEqual(["/a"]);
  });

  test("gives a name's addresses in order, none for no such name, and an error for a server's failure", async () => {
    const server = createSocket("udp4").bind(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    server.on("message", (query, from) => {
      const question = query.subarray(12, query.indexOf(0, 12) + 5);
      const code = question.includes("none") ? 3 : question.includes("fails") ? 2 : 0;
      const records = code ? [] : [9, 1].map((last) => [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 9, 0, 4, 192, 0, 2, last]);
      const head = [query[0], query[1], 0x81, 0x80 | code, 0, 1, 0, records.length, 0, 0, 0, 0];
      server.send(Buffer.from([...head, ...question, ...records.flat()]), from.port, from.address);
    });
    await once(server, "listening");
    const ask = (name, host) => calling(`salt.${name}('${host}.test', '127.0.0.1:${server.address().port}')`).pillar();
    expect(await ask("dnsutil.A", "web")).toEqual({ got: ["192.0.2.1", "192.0.2.9"] });
    expect(await ask("dig.A", "none")).toEqual({ got: [] });
    expect(await ask("dig.A", "fails")).toMatch("Unable to resolve fails.test");
  });
});

test("a pipeline that prints only an error fails, though it exits with 0", async () => {
  const site = siteOf({ master: "ext_pillar: [cmd_yaml: 'cat missing | sort']" });
  expect(await site.pillar()).toMatch(/printed only an error.*missing/);
});
