import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { remove } from "es-toolkit";
import { createMessage, encrypt } from "openpgp";
import { expect, onTestFinished, test } from "vitest";
import { COLLECTIONS } from "../../functions/control/backup/documents.ts";
import { RUNNERS } from "../../functions/control/runners/runners.ts";
import { rotateGpgKey } from "../../functions/control/secrets/gpg-key.ts";
import { overview } from "../../functions/control/status/overview.ts";
import { pinKey } from "../../functions/hosts/host-keys.ts";
import { readOpenReturn } from "../../functions/jobs/stored-return.ts";
import { dictFromPlain } from "../../functions/language/values/plain.ts";
import { toStoredJson } from "../../functions/language/values/stored-json.ts";
import { Dict } from "../../functions/language/values/value.ts";
import { catalog } from "../../functions/modules/loader/registry.ts";
import { TOPICS } from "../../functions/ports/bus.ts";
import { publicKeyOf } from "../../functions/ssh/keys.ts";
import { startSandboxHost } from "../../scripts/hosts/sandbox.ts";
import { contentsOf } from "../control/backup/fixtures.ts";
import { describeOnBothStores } from "../support/both-stores.ts";
import { describeOnDebian12 } from "../support/sandbox.ts";
import { newWorld } from "../support/world.ts";

describeOnBothStores("what is readable", (newStore) => {
  /** A world with pillar, which keeps all that it logs and posts. */
  async function watchedWorld(pillar, files = {}, hosts = ["web-host-1"]) {
    const [logs, posts] = [[], []];
    const server = createServer(
      (request, response) => void json(request).then(({ text }) => (posts.push(text), response.end())),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close());
    const world = await newWorld({
      store: newStore(),
      hosts,
      files: {
        "secrets/seaspray-webhook": `http://127.0.0.1:${server.address().port}/`,
        "pillar/top.sls": "base: {'*': [data]}",
        "pillar/data.sls": JSON.stringify(pillar),
        ...files,
      },
    });
    world.services.log = (...line) => logs.push(line);
    const runner = async (name) =>
      (await RUNNERS.get(name).call({ args: [], kwargs: new Dict() }, world.services)).value;
    return Object.assign(world, {
      logs,
      posts,
      /** All that can be read without the pillar key. */
      async readable() {
        await world.tickAfter(60);
        await world.tickAfter(60);
        const returns = (await world.all("runs")).map((run) => toStoredJson(readOpenReturn(run) ?? null));
        const documents = await contentsOf(world.services.store, COLLECTIONS);
        const withoutBytes = (field, value) => (field.startsWith("sealed") ? undefined : value);
        return [JSON.stringify([documents, world.events, logs, posts], withoutBytes), ...returns].join("\n");
      },
      lastRun: async () => toStoredJson(await runner("jobs.last_run")),
      call: (name, args = [], kwargs = {}) =>
        world.send(TOPICS.jobs, { requestId: crypto.randomUUID(), target: "*", function: name, args, kwargs }),
    });
  }

  const markersIn = (text) => text.match(/.{0,60}MARK\w*/g) ?? [];
  const PILLAR = { db: { password: "MARKpw", address: "MARK.example.org", package: "postgresql", peer: "web-host-1" } };

  test("a failing state that quotes pillar is whole for the key's holder, and masked for all others", async () => {
    const sls = `
'echo {{ pillar.db.password }} at {{ pillar.db.address }} with {{ pillar.db.package }} on {{ pillar.db.peer }} >&2; false':
  cmd.run: [fire_event: True]
postgresql: test.nop
{% do salt.log.warning("logged " ~ pillar.db.address) %}`;
    const world = await watchedWorld(PILLAR, { "states/top.sls": "base: {'*': [site]}", "states/site.sls": sls });
    await world.call("state.apply");
    const readable = await world.readable();
    const tags = world.events.map(({ tag }) => tag).filter((tag) => tag.startsWith("salt/state_result"));
    // A reactor matches on the tag, so that loses only what is known to be a secret.
    expect(tags).toEqual([expect.stringContaining("echo <hidden> at MARK.example.org")]);
    expect(markersIn(readable.replaceAll(tags[0], ""))).toEqual([]);
    const masked = "<hidden> at <hidden> with postgresql on web-host-1";
    expect(readable).toContain(`"stderr": "${masked}"`);
    expect(world.posts.join()).toContain("echo &lt;hidden&gt; at");
    expect(world.logs.join()).toContain("logged <hidden>");
    expect(await world.lastRun()).toContain('"stderr": "MARKpw at MARK.example.org with');
    expect((await overview(undefined, world.services)).hosts[0].state.id).toContain("echo MARKpw");
  });

  test.each([
    ["an argument", "cmd.run", ["echo MARKpw MARK.example.org plain"], {}, "<hidden> <hidden> plain"],
    ["a shell's escapes", "cmd.run", [String.raw`echo MARK\$a\!b "MARK\$a!b"`], { env: { A: "MARK$a!b" } }, "<hidden>"],
    ["a list argument", "test.arg", [[{ token: "MARKlist" }]], { a: [{ b: { password: "MARKdeep" } }] }, "token"],
    ["the pillar of the call", "state.single", ["test.nop", "MARK-given"], { pillar: { a: "MARK-given" } }, "Success"],
    ["what was sent to stdin", "cmd.run", ["cat; echo plain"], { stdin: "MARK-on-stdin" }, "<hidden>plain"],
    ["a file that is read", "file.read", ["~/old.ini"], {}, "file.read"],
    ["a file of the tree", "cp.get_file_str", ["salt://shipped"], {}, "salt://shipped"],
    ["lines that are written", "file.write", ["~/new", "MARK line"], {}, "Wrote 1 lines"],
    ["contents", "state.single", ["file.managed", "~/old.ini"], { contents: "MARK" }, "<diff not stored>"],
    ["an old ini value", "state.apply", ["ini"], {}, '"port": {"before": "<hidden>", "after": "<hidden>"}'],
    ["a diff in a comment", "state.apply", ["keyvalue"], { test: true }, "Predicted diff"],
    ["a file that module.run reads", "state.apply", ["reads"], {}, '"file.read": "<hidden>"'],
    ["a YAML error", "state.apply", ["alias"], { pillar: { password: "*MARKalias" } }, "alias.sls:1"],
    [
      "scheduled lines",
      "schedule.add",
      ["a"],
      { function: "file.write", job_args: ["~/f", "MARK line"], hours: 1 },
      "~/f",
    ],
    ["what module.run writes", "state.single", ["module.run", "a"], { "file.write": ["~/f", "MARK line"] }, "Wrote 1"],
    ["a scheduled command", "schedule.add", ["a"], { function: "cmd.run", job_args: ["x MARKpw"], hours: 1 }, "x <hid"],
  ])("%s is kept only sealed", async (_title, name, args, kwargs, stays) => {
    const world = await watchedWorld(PILLAR, {
      "hosts/web-host-1/old.ini": "[a]\nport=MARKold\n",
      "states/shipped": "MARK",
      "states/ini.sls": "~/old.ini: {ini.options_present: [sections: {a: {port: 1}}]}",
      "states/keyvalue.sls": "~/old.ini: {file.keyvalue: [key: port, value: 1]}",
      "states/reads.sls": "a: {module.run: [file.read: [~/old.ini]]}",
      "states/alias.sls": "a: {{ pillar.password }}",
    });
    await world.call(name, args, kwargs);
    const readable = await world.readable();
    expect([markersIn(readable), readable.includes(stays)]).toEqual([[], true]);
    expect(await world.lastRun()).toContain("MARK");
  });

  test("a schedule runs with its real arguments, although the stored ones are masked", async () => {
    const world = await watchedWorld(PILLAR);
    await world.call("schedule.add", ["a"], { function: "cmd.run", job_args: ["echo MARKpw"], minutes: 2 });
    for (const change of ["schedule.disable_job", "schedule.enable_job"]) await world.call(change, ["a"]);
    expect(markersIn(await world.readable())).toEqual([]);
    expect(await world.lastRun()).toContain('"return": "MARKpw"');
  });

  test("what GPG decrypts is masked however short it is, and whatever its key", async () => {
    const world = await watchedWorld({}, { "states/a.sls": "'echo {{ pillar.word }}': cmd.run" });
    const [encryptionKeys] = await rotateGpgKey(undefined, false, world.services);
    const word = await encrypt({ message: await createMessage({ text: "MARK" }), encryptionKeys });
    await world.push({ "pillar/data.sls": `#!yaml|gpg\n${JSON.stringify({ word })}` });
    await world.call("state.apply", ["a"]);
    expect([markersIn(await world.readable()), await world.lastRun()]).toEqual([[], expect.stringContaining("MARK")]);
  });

  test("a target that quotes pillar is masked, and still matches", async () => {
    const world = await watchedWorld(PILLAR);
    await world.send(TOPICS.jobs, {
      requestId: "r",
      target: "db:password:MARKpw",
      targetType: "pillar",
      function: "test.ping",
    });
    expect(markersIn(await world.readable())).toEqual([]);
    expect(await world.lastRun()).toMatch(/"Target": "db:password:MARKpw".*"return": true/);
  });

  test.each([
    ["a command", { function: "cmd.run", args: ["echo -pMARKpw MARK.example.org plain"] }],
    [
      "a schedule",
      {
        function: "schedule.add",
        args: ["a"],
        kwargs: { function: "cmd.run", job_args: ["echo -pMARKpw MARK.example.org plain"], minutes: 2 },
      },
    ],
  ])("another host's pillar is masked when it is typed into %s", async (_, call) => {
    const files = { "pillar/top.sls": "base: {db: [data], broken: [missing]}" };
    const world = await watchedWorld(PILLAR, files, ["db", "web", "broken"]);
    await world.send(TOPICS.jobs, { requestId: "r", target: "web", ...call });
    const readable = await world.readable();
    expect([markersIn(readable), readable.includes('"-p<hidden> <hidden> plain"')]).toEqual([[], true]);
    expect(await world.lastRun()).toContain('"return": "-pMARKpw MARK.example.org plain"');
  });

  test.each(["a: *MARKalias", "a: |MARKheader\n  b", 'a: "b" MARKtoken', "a: !MARK!tag b"])(
    "a file that cannot be merged into is not quoted: %s",
    async (text) => {
      const sls = "~/old.yaml: {file.serialize: [dataset: {b: 1}, merge_if_exists: True]}";
      const world = await watchedWorld({}, { "states/a.sls": sls });
      writeFileSync(join(world.homeOf("web-host-1"), "old.yaml"), text);
      await world.call("state.apply", ["a"]);
      const readable = await world.readable();
      expect([markersIn(readable), /line 1, column \d+: This/.test(readable)]).toEqual([[], true]);
    },
  );

  test("another host's pillar is masked when it comes through the mine", async () => {
    const pillar = { word: "MARK-of-a", mine_functions: { word: { mine_function: "pillar.get", key: "word" } } };
    const sls = "{% if grains.id == 'b' %}echo {{ salt['mine.get']('a', 'word').a }}: cmd.run{% endif %}";
    const world = await watchedWorld(pillar, { "pillar/top.sls": "base: {a: [data]}", "states/s.sls": sls }, [
      "a",
      "b",
    ]);
    await world.call("mine.update");
    world.advance(1);
    await world.call("state.apply", ["s"]);
    expect([markersIn(await world.readable()), await world.lastRun()]).toEqual([[], expect.stringContaining("MARK")]);
  });

  test("a grain that is set from pillar is kept only sealed, and a later run reads it", async () => {
    const world = await watchedWorld(PILLAR, {
      "states/a.sls": "word: {grains.present: [value: {{ pillar.db.password }}]}",
    });
    await world.call("state.apply", ["a"]);
    world.advance(1);
    await world.call("grains.get", ["word"]);
    expect([markersIn(await world.readable()), await world.lastRun()]).toEqual([
      [],
      expect.stringContaining('"return": "MARKpw"'),
    ]);
  });

  test("the password of the login is masked", async () => {
    const world = await watchedWorld({}, { "secrets/login": "MARK\n", "hosts/web-host-1/f": "MARK" });
    await world.push({
      roster: JSON.stringify({ "web-host-1": { ...world.roster["web-host-1"], passwd: "secret://login" } }),
    });
    await world.call("cmd.run", ["cat ~/f"]);
    expect([markersIn(await world.readable()), await world.lastRun()]).toEqual([[], expect.stringContaining("MARK")]);
  });

  test("a pillar that depends on grains is masked from the first contact", async () => {
    const world = await watchedWorld(PILLAR, { "pillar/top.sls": "base: {'G@kernel:Linux': [data]}" });
    await world.call("cmd.run", ["echo MARKpw plain"]);
    const readable = await world.readable();
    expect([markersIn(readable), readable.includes("<hidden> plain")]).toEqual([[], true]);
  });

  test("while pillar does not render, no output is readable", async () => {
    const world = await watchedWorld(PILLAR);
    await world.push({ "pillar/data.sls": "password: MARKpw\n{{ broken" });
    await world.call("cmd.run", ["echo MARKpw"]);
    expect([markersIn(await world.readable()), await world.lastRun()]).toEqual([[], expect.stringContaining("MARKpw")]);
  });

  test("a mistake in a pillar schedule is published without the value that it quotes", async () => {
    const world = await watchedWorld({ schedule: { a: { function: "test.ping", when: "MARK-no-time" } } });
    await world.call("state.single", ["test.nop", "a"]);
    expect(markersIn(await world.readable())).toEqual([]);
    expect(await world.all("refusals")).toMatchObject([{ cause: expect.stringContaining('"<hidden>" in "when"') }]);
  });

  test("what event.send sends on purpose is not masked", async () => {
    const sls = "myco/{{ pillar.db.address }}: {event.send: [data: {at: {{ pillar.db.address }} }]}";
    const world = await watchedWorld(PILLAR, { "states/a.sls": sls });
    await world.call("state.apply", ["a"]);
    expect(world.events.find(({ tag }) => tag === "myco/MARK.example.org").data.data).toEqual({
      at: "MARK.example.org",
    });
  });

  test("store_diffs keeps a diff readable, without the pillar in it", async () => {
    const world = await watchedWorld(PILLAR, {
      master: "seaspray: {store_diffs: true}",
      "hosts/web-host-1/f": "old\n",
      "states/a.sls": "~/f: {file.managed: [contents: 'new {{ pillar.db.password }}']}",
    });
    await world.call("state.apply", ["a"]);
    expect(await world.readable()).toContain(String.raw`-old\n+new <hidden>`);
  });

  test("show_changes: False hides a diff from the key's holder too", async () => {
    const sls = "~/f: {file.managed: [contents: new, show_changes: False]}";
    const world = await watchedWorld({}, { "hosts/web-host-1/f": "MARK\n", "states/a.sls": sls });
    await world.call("state.apply", ["a"]);
    expect(await world.lastRun()).toMatch(/^(?!.*MARK).*<show_changes=False>/);
  });

  describeOnDebian12("on a real host", () => {
    const WORDS = { word: "markerword", path: "/tmp/markerpath" };
    const CHOICES = [WORDS.word, [WORDS.word], new Dict([["option", WORDS.word]]), 1n, `salt://${WORDS.word}`];
    const alternative = { link: WORDS.path, path: WORDS.path };
    const script = { source: `salt://${WORDS.word}` };
    const request = { name: `http://127.0.0.1:1/${WORDS.word}`, wait_for: 0n };
    /** What some states require, in a form that none of the choices has. */
    const PARTICULAR = {
      ...Object.fromEntries(
        ["present", "absent", "list_present", "list_absent"].map((it) => [`acl.${it}`, { acl_type: "user" }]),
      ),
      "alternatives.install": alternative,
      "alternatives.remove": { path: WORDS.path },
      "alternatives.set": { path: WORDS.path },
      "apache.configfile": { config: [dictFromPlain({ ServerName: WORDS.word })] },
      "cmd.script": script,
      "cmd.wait_script": script,
      "debconf.set": { data: dictFromPlain({ question: { type: "string", value: WORDS.word } }) },
      "file.line": { mode: "insert", location: "end", content: WORDS.word },
      "file.mknod": { ntype: "p" },
      "file.retention_schedule": { retain: dictFromPlain({ most_recent: 1 }) },
      "git.cloned": { target: WORDS.path },
      "git.detached": { target: WORDS.path },
      "git.latest": { target: WORDS.path },
      "host.absent": { ip: "192.0.2.1" },
      "host.only": { name: "192.0.2.1" },
      "host.present": { ip: "192.0.2.1" },
      "http.query": request,
      "http.wait_for_successful_query": request,
      "ipset.set_present": { set_type: "hash:ip" },
      "iptables.set_policy": { policy: "ACCEPT" },
      "mysql_grants.absent": { database: `${WORDS.word}.*` },
      "mysql_grants.present": { database: `${WORDS.word}.*` },
      "nftables.set_policy": { policy: "accept" },
      "postgres_privileges.absent": { object_type: "table" },
      "postgres_privileges.present": { object_type: "table" },
      "schedule.present": { name: "nightly", function: "test.echo", job_args: [WORDS.word], days: 1n },
      "x509.crl_managed": { revoked: [] },
    };
    /**
     * The first would upgrade the host, or wait for a package index, for nothing that their dry runs do not show. The
     * others would reach the kernel, which the host shares with this machine.
     */
    const ONLY_DRY = /^(pkg|blockdev|ipset|iptables|lvm|mount\.swap|nftables|sysfs)/;

    /** Declares a state with a marker in its required arguments, and again with one in all that can take it. */
    function declarationsOf({ name, args, unsupported }) {
      const fields = Object.entries(args.shape).filter(
        ([field]) => !["name", "require", ...unsupported].includes(field),
      );
      const filled = (chosen) =>
        chosen.flatMap(([field, schema]) => {
          const value = CHOICES.find((choice) => schema.safeParse(choice).success);
          return value === undefined ? [] : [[field, value]];
        });
      const required = fields.filter(([, schema]) => !schema.safeParse(undefined).success);
      return [filled(required), filled(fields)].flatMap((given) =>
        Object.values(WORDS)
          .map((word) => ({ name: word, ...Object.fromEntries(given), ...PARTICULAR[name] }))
          .filter((all) => args.safeParse(all).success)
          .map((all) => new Dict([[name, Object.entries(all).map((entry) => new Dict([entry]))]])),
      );
    }

    test("no state function leaves a marker readable", { timeout: 600_000 }, async () => {
      const world = await watchedWorld(WORDS, {}, []);
      const host = await startSandboxHost({ name: "h1", authorizedKey: publicKeyOf(world.privateKey) });
      onTestFinished(() => host.stop());
      await pinKey(world.services.store, host, host.hostKey, new Date());
      const states = await catalog.states.loadAll();
      const slsOf = (chosen) =>
        chosen
          .flatMap(declarationsOf)
          .map((body, index) => `${WORDS.word}-${index}: ${toStoredJson(body)}`)
          .join("\n")
          .replaceAll(WORDS.word, "{{ pillar.word }}")
          .replaceAll(WORDS.path, "{{ pillar.path }}");
      await world.push({
        roster: JSON.stringify({ h1: { host: host.address, port: host.port } }),
        "states/dry.sls": slsOf(states),
        "states/real.sls": slsOf(states.filter(({ name }) => !ONLY_DRY.test(name))),
      });
      await world.call("state.apply", ["dry"], { test: true });
      const tags = [...(await world.lastRun()).matchAll(/"(\w+)_\|-markerword-\d+_\|-[^"]*_\|-(\w+)"/g)];
      expect(new Set(tags.map(([, module, name]) => `${module}.${name}`))).toEqual(new Set(catalog.states.names));
      world.advance(1);
      await world.call("state.apply", ["real"]);
      expect(await world.lastRun()).toContain("File /tmp/markerpath");
      // What `event.send` sends is sent on purpose.
      remove(world.events, ({ tag }) => Object.values(WORDS).includes(tag));
      expect((await world.readable()).match(/.{0,80}marker(word|path)/gi) ?? []).toEqual([]);
    });
  });
});
