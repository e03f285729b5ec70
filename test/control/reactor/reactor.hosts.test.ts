import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { renderReactions } from "../../../functions/control/reactor/render.ts";
import { publishEvent } from "../../../functions/events/events.ts";
import { publishStateResult } from "../../../functions/jobs/job-events.ts";
import { dictFromPlain, toPlain } from "../../../functions/language/values/plain.ts";
import { Dict } from "../../../functions/language/values/value.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { EMPTY_TREE } from "../../../functions/ports/file-tree.ts";
import { dyingAt, newWorld } from "../../support/world.ts";

const reacting = (tag, text, hosts = ["web-1"]) =>
  newWorld({ hosts, files: { master: `reactor:\n  - '${tag}': [reactors/*.sls]`, "reactors/one.sls": text } });

const reactorJobs = (world) => world.all("jobs", { where: ["origin", "==", "reactor"] });

async function render(text, data = {}) {
  const event = { id: "e", tag: "myco/x", data: dictFromPlain(data), at: new Date(0) };
  const reactions = await renderReactions({ origin: "r.sls", text }, event, {
    states: EMPTY_TREE,
    options: new Dict(),
  });
  return reactions.map(({ target, targetType, call }) => [
    target,
    targetType,
    call.function,
    toPlain(call.args),
    toPlain(call.kwargs),
  ]);
}

describe("a reactor file", () => {
  test.each([
    [
      "local.state.apply: [tgt: web*, args: [mods: app, pillar: {a: 1}]]",
      ["web*", "glob", "state.apply", [], { mods: "app", pillar: { a: 1 } }],
    ],
    [
      "local.state.apply: [tgt: 'os:X', tgt_type: grain, arg: [app, test=True], kwarg: {queue: True}]",
      ["os:X", "grain", "state.apply", ["app"], { queue: true, test: true }],
    ],
    ["cmd.cmd.run: [tgt: [a, b], arg: ['echo 1']]", [["a", "b"], "list", "cmd.run", ["echo 1"], {}]],
  ])("may say %s", async (body, reaction) => {
    expect(await render(`a: {${body}}`)).toEqual([reaction]);
  });

  test.each([
    ["caller.test.ping: []", '"caller.test.ping" is not supported'],
    ["wheel.key.accept: []", '"wheel.key.accept" is not supported'],
    ["local.test.pong: [tgt: a]", 'Did you mean "test.ping"'],
    ["local.test.ping: []", '"tgt" is required'],
    ["local.test.ping: [tgt: a, ret: smtp]", 'does not support the argument "ret"'],
    ["local.test.arg: [tgt: a, args: [b: 1], arg: [c]]", 'has "args" as well as'],
  ])("may not say %s", async (body, cause) => {
    await expect(render(`a: {${body}}`)).rejects.toThrow(new RegExp(`^r.sls.*${cause}`, "s"));
  });

  test("gives the same again, even with dice and a clock", async () => {
    const text = "a: {local.test.arg: [tgt: a, arg: [{{ range(10000) | random }}, '{{ None | strftime('%f') }}']]}";
    expect(await render(text, { x: "*" })).toEqual(await render(text, { x: "*" }));
  });
});

describe("an event's data", () => {
  const withArgument = (argument) => `a:\n  local.cmd.run:\n    - tgt: web-1\n    - arg:\n      - ${argument}\n`;
  const withTarget = (type) => `a:\n  local.test.ping:\n    - tgt: {{ data.x | json }}\n    - tgt_type: ${type}\n`;

  test.each([
    ["add a reaction", withArgument("{{ data.x }}"), "1\nb:\n  local.cmd.run: [tgt: db, arg: [id]]"],
    ["change the target", withArgument("{{ data.x }}"), "1\n    - tgt: db"],
    ["leave its quotes", withArgument("'{{ data.x }}'"), "1'\n      - '2"],
    ["cut off what follows it", withArgument("rm -r /srv/{{ data.x }}/cache"), " #"],
    ["become a keyword", withArgument("{{ data.x | json }}"), "runas=root"],
    ["become a mapping", withArgument("{{ data.x }}"), "a: b"],
    ["rewrite its neighbour", withArgument("{a: {{ data.x }}, b: 1}"), "1, b: 2} #"],
    ["widen a glob", withTarget("glob"), "*"],
    ["widen a list", withTarget("list"), "web-1,db"],
    ["widen a pattern", withTarget("pcre"), "web-1|db"],
    ["widen a compound target", withTarget("compound"), "web-1 or db"],
    ["bring its own matcher", withTarget("compound"), "G@os:Debian"],
  ])("cannot %s", async (_title, text, x) => {
    await expect(render(text, { x })).rejects.toThrow("event-injection");
  });

  test("may name a host, and may be quoted for a shell", async () => {
    expect(await render(withTarget("glob"), { x: "web-1.example.com" })).toMatchObject([{ 0: "web-1.example.com" }]);
    const [[, , , args]] = await render(withArgument("{{ ('echo ' ~ data.x | quote) | json }}"), { x: "it's $HOME" });
    expect(args).toEqual([`echo 'it'"'"'s $HOME'`]);
  });

  test("arrives whole through the json filter, whatever it holds", async () => {
    const text = "a:\n  local.test.arg:\n    - tgt: web-1\n    - args:\n      - x: {{ data.x | json }}\n";
    const arrives = async (x) => {
      expect(await render(text, { x })).toEqual([["web-1", "glob", "test.arg", [], { x }]]);
    };
    await fc.assert(
      fc.asyncProperty(fc.string({ unit: fc.constantFrom(..."ab é:#'\"\\\n{}[],*&|=@-".split("")) }), arrives),
      {
        seed: 1,
      },
    );
  });
});

describe("event.send", () => {
  test("from a state names its host, fires on a watch, and not in a dry run", async () => {
    const app = `
first: {event.send: [name: myco/a, data: {id: forged, n: 20300101000000000001}, with_grains: [id], extra: 1.0]}
second: {event.wait: [name: myco/b, watch: [event: first]]}
third: {event.wait: [name: myco/c]}`;
    const world = await newWorld({ hosts: ["web-1"], files: { "states/app.sls": app } });
    const publish = vi.spyOn(world.services.bus, "publish");
    await world.job("*", "state.apply", ["app"], { test: true });
    await world.job("*", "state.apply", ["app"]);
    const texts = publish.mock.calls.map(([, text]) => text).filter((text) => text.includes('"myco/'));
    expect(texts.map((text) => JSON.parse(text))).toMatchObject([
      { tag: "myco/a", data: { id: "web-1" } },
      { tag: "myco/b" },
    ]);
    expect(texts[0]).toContain('"data":{"grains":{"id":"web-1"},"extra":1.0,"id":"forged","n":20300101000000000001}');
  });

  test.each(["salt/cloud/vm/created", "salt/job/1/ret/db", "seaspray/refused", "salt/state_result/1/db/x"])(
    "cannot forge %s",
    async (tag) => {
      const world = await newWorld({ hosts: ["web-1"] });
      expect(await world.job("*", "event.send", [tag])).toEqual({
        "web-1": expect.stringContaining("only Seaspray sends"),
      });
      await publishStateResult({ jid: "1" }, "web-1", { tag, data: dictFromPlain({ ret: {} }) }, world.services);
      expect(world.events.filter((event) => event.tag === tag)).toEqual([]);
    },
  );
});

describe("the reactor", () => {
  const ECHO = "a:\n  local.test.echo:\n    - tgt: {{ data['id'] }}\n    - arg: [{{ tag }}]";

  test("starts a job for each event that matches, and spends nothing on the others", async () => {
    const twice = "{% for n in [1, 2] %}\ns{{ n }}: {event.send: [name: myco/deploy]}\n{% endfor %}";
    const world = await reacting("myco/*", ECHO);
    await publishEvent(world.services, { tag: "other/deploy", data: {} });
    expect([world.queue, await world.all("events")]).toEqual([[], []]);
    await world.push({ "states/twice.sls": twice });
    await world.job("*", "state.apply", ["twice"]);
    const job = { function: "test.echo", arguments: '["myco/deploy"]', hosts: ["web-1"], status: "finished" };
    expect([await reactorJobs(world), await world.all("events")]).toMatchObject([[job, job], []]);
  });

  test("starts each job once, whichever write it dies at and however often it hears the event", async () => {
    const world = await reacting("myco/*", `${ECHO}\n${ECHO.replace("a:", "b:")}`);
    for (let fatal = 1, died = true; died; fatal++) {
      const event = { tag: `myco/${fatal}`, data: { id: "web-1" } };
      const { life, services } = dyingAt(fatal, world.services);
      await publishEvent(world.services, event);
      await world.deliver(world.queue.shift(), services).catch(String);
      await world.tickAfter(60);
      expect(await reactorJobs(world)).toMatchObject(Array.from({ length: 2 * fatal }, () => ({ status: "finished" })));
      await Promise.all([publishEvent(world.services, event), publishEvent(world.services, event)]);
      await world.settle();
      expect([(await reactorJobs(world)).length, await world.all("events")]).toEqual([2 * fatal, []]);
      died = life.died;
    }
  });

  test("ends a loop, and does not hear its own refusal", async () => {
    const world = await reacting(
      "*",
      "{% if '/ret/' in tag or 'refused' in tag %}\na: {local.test.ping: [tgt: '*']}\n{% endif %}",
    );
    await world.job("*", "test.ping");
    expect([(await reactorJobs(world)).length, await world.all("refusals")]).toMatchObject([
      5,
      [{ code: "reactor-loop" }],
    ]);
  });

  test("ends a loop that fans out", async () => {
    const world = await reacting("myco/*", ECHO);
    const writes = Array.from({ length: 1000 }, (_, id) => ({
      key: { collection: "jobs", id: `${id}` },
      data: { chain: "c" },
    }));
    await world.services.store.commit(writes);
    await publishEvent(world.services, { tag: "myco/a", data: { id: "web-1" } }, { chain: "c", chainDepth: 1 });
    await world.settle();
    expect(await world.all("refusals")).toMatchObject([{ code: "reactor-loop" }]);
  });

  test("reports a reaction that cannot start, and starts the next", async () => {
    const world = await reacting("myco/*", `b: {local.test.ping: [tgt: nobody]}\n${ECHO}`);
    await publishEvent(world.services, { tag: "myco/a", data: { id: "web-1" } });
    await world.settle();
    expect(world.events).toContainEqual({
      tag: "seaspray/reactor/refused",
      data: expect.objectContaining({ event: "myco/a", code: "no-match" }),
    });
    expect(await reactorJobs(world)).toHaveLength(1);
  });

  test("stops with the push that removes it", async () => {
    const world = await reacting("myco/*", ECHO, []);
    await world.push({ master: "" });
    await publishEvent(world.services, { tag: "myco/a", data: {} });
    expect(world.queue.filter(({ topic }) => topic === TOPICS.reactions)).toEqual([]);
  });
});
