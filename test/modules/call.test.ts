import { expect, test } from "vitest";
import { dictFromPlain, toPlain } from "../../functions/language/values/plain.ts";
import { renderPillar } from "../../functions/modules/loader/call.ts";
import { call, sessionOf } from "./session.ts";

const pillarOf = (data) => ({ "top.sls": "base: {'*': [data]}", "data.sls": data });
const states = { "top.sls": "base: {'h*': [web]}", "web.sls": "it: {test.nop: [port: {{ pillar.get('port', 0) }}]}" };

test.each([
  ["test.arg", [1, "a"], { b: true }, { args: [1, "a"], kwargs: { b: true } }],
  ["grains.item", ["id", "none"], { default: 7 }, { id: "h1", none: 7 }],
  ["grains.ls", [], {}, ["id", "os_family"]],
  ["pillar.get", ["site:unset", "fallback"], {}, null],
  ["pillar.get", ["site:absent"], {}, ""],
  ["pillar.get", ["site", { rack: 1, row: 2 }], { merge: true }, { rack: 7, row: 2, unset: null }],
  ["pillar.items", ["site:rack"], {}, { "site:rack": 7 }],
  ["state.show_top", [], {}, { base: ["web"] }],
  ["state.show_low_sls", ["web"], { pillar: { port: 80 } }, [expect.objectContaining({ fun: "nop", port: 80 })]],
  ["state.show_lowstate", [], { exclude: "web" }, []],
  ["state.single", ["test.nop", "a"], {}, { "test_|-a_|-a_|-nop": expect.objectContaining({ __sls__: null }) }],
  ["state.test", [""], {}, { "test_|-it_|-it_|-nop": expect.objectContaining({ result: true }) }],
])("%s %j %j", async (name, args, kwargs, value) => {
  const session = sessionOf({ states, pillar: pillarOf("site: {rack: 7, unset: ~}") });
  const outcome = await call(session, name, args, kwargs);
  expect([outcome.value, outcome.retcode]).toEqual([value, 0]);
});

test.each([
  ["an unknown function", {}, ["test.pnig"], 1, expect.stringContaining('Did you mean "test.ping"?')],
  ["a wrong argument", {}, ["grains.ls", [1]], 1, expect.stringContaining("takes at most 0")],
  ["a missing SLS", {}, ["state.apply", ["wbe"]], 1, [expect.stringContaining("wbe")]],
  ["an unknown ID", {}, ["state.sls_id", ["ti", "web"]], 1, [expect.stringContaining("No matches for ID 'ti'")]],
  ["an SLS with no states", { states: { "web.sls": "" } }, ["state.apply", ["web"]], 2, {}],
  ["no top file match", { id: "db" }, ["state.apply"], 2, { "no_|-states_|-states_|-None": expect.anything() }],
  [
    "a pillar template that calls the host",
    { pillar: pillarOf("a: {{ salt['user.info']('root') }}") },
    ["state.apply"],
    5,
    ["Pillar failed to render with the following messages:", expect.stringContaining("cannot call the host")],
  ],
])("%s fails in Salt's shape", async (_title, settings, request, retcode, value) => {
  const outcome = await call(sessionOf({ states, ...settings }), ...request);
  expect([outcome.value, outcome.retcode]).toEqual([value, retcode]);
});

test("assigned pillar and then pillar= merge last, as data", async () => {
  const assignedPillar = dictFromPlain({ site: { b: "{{ 1 }}", c: 2 } });
  const session = sessionOf({ pillar: pillarOf("site: {a: 1, b: 1, c: 1}"), assignedPillar });
  const { value } = await call(session, "pillar.items", [], { pillar: { site: { c: 3 } } });
  expect(value).toEqual({ site: { a: 1, b: "{{ 1 }}", c: 3 } });
  expect(toPlain(await renderPillar(session))).toEqual({ site: { a: 1, b: "{{ 1 }}", c: 2 } });
});

test("a template's changes to grains stay in its own call", async () => {
  const assignedGrains = dictFromPlain({ roles: ["web"] });
  const session = sessionOf({ states: { "web.sls": "{% do grains.roles.append('db') %}" }, assignedGrains });
  await call(session, "state.show_sls", ["web"]);
  expect(toPlain(assignedGrains)).toEqual({ roles: ["web"] });
});
