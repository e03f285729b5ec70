import { expect, test } from "vitest";
import { dictFromPlain, toPlain } from "../../functions/language/values/plain.ts";
import { Dict } from "../../functions/language/values/value.ts";
import { apply, call, sessionOf } from "./session.ts";

/** A host with these assigned grains, and with `own` in its /etc/salt/grains. `kept` is what the call has set. */
function hostWith(assigned, own = {}) {
  const kept = {};
  const settings = {
    assignedGrains: dictFromPlain(assigned),
    stored: { ownGrains: dictFromPlain(own) },
    keeper: {
      setGrain: async (name, value) => void (kept[name] = value === undefined ? "removed" : toPlain(value)),
      sentMine: async () => new Dict(),
    },
  };
  const state = async (name, args, test) => {
    const sls = JSON.stringify({ it: { [name]: Object.entries(args).map(([key, value]) => ({ [key]: value })) } });
    return (await apply(`#!yaml\n${sls}`, { ...settings, test })).results[0];
  };
  return { kept, settings, state };
}

test.each([
  ["present", {}, { name: "a", value: 1 }, { a: 1 }, { a: 1 }],
  ["present", { a: { b: 1 } }, { name: "a|c|d", delimiter: "|", value: "x" }, { a: { b: 1, c: { d: "x" } } }],
  ["present", { a: ["b", "c"] }, { name: "a:b", value: 1 }, { a: [{ b: 1 }, "c"] }],
  ["present", { a: [1] }, { name: "a", value: 2, force: true }, { a: 2 }],
  ["list_present", {}, { name: "roles", value: "web" }, { roles: ["web"] }, { new: { roles: ["web"] } }],
  [
    "list_present",
    { roles: ["ab"] },
    { name: "roles", value: ["ba", "ab"] },
    { roles: ["ab", "ba"] },
    { new: { roles: ["ab", "ba"] } },
  ],
  ["list_absent", { roles: ["a", "b"] }, { name: "roles", value: ["a", "c"] }, { roles: ["b"] }, { deleted: ["a"] }],
  ["append", { a: { b: "x" } }, { name: "a:b", value: "y", convert: true }, { a: { b: ["x", "y"] } }, { added: "y" }],
  ["absent", { a: 1 }, { name: "a" }, { a: null }, { grain: "a", value: null }],
  ["absent", { a: 1 }, { name: "a", destructive: true }, { a: "removed" }, { deleted: "a" }],
  ["absent", { a: { b: 1, c: 2 } }, { name: "a:b", destructive: true }, { a: { c: 2 } }, { deleted: "a:b" }],
])("grains.%s on %j with %j", async (name, assigned, args, kept, changes = kept) => {
  const host = hostWith(assigned);
  expect(await host.state(`grains.${name}`, args, true)).toMatchObject({ result: null });
  expect(host.kept).toEqual({});
  const done = await host.state(`grains.${name}`, args);
  expect([done.result, done.changes, host.kept]).toEqual([true, changes, kept]);
  const again = await host.state(`grains.${name}`, args);
  expect([again.result, again.changes]).toEqual([true, {}]);
});

test.each([
  ["present", { a: [1] }, {}, { name: "a", value: 2 }, "force=True"],
  ["present", { a: "x" }, {}, { name: "a:b", value: 2 }, "different from the provided key"],
  ["present", {}, {}, { name: "id", value: "other" }, "host's ID"],
  ["list_present", { a: "x" }, {}, { name: "a", value: 2 }, "not a valid list"],
  ["append", {}, {}, { name: "a", value: 2 }, "does not exist"],
  ["exists", {}, {}, { name: "a" }, "does not exist"],
  ["absent", {}, {}, { name: "os_family", destructive: true }, "detected"],
  ["absent", {}, { a: 1 }, { name: "a", destructive: true }, "Remove it from that file"],
  ["list_present", {}, { roles: ["vault"] }, { name: "roles", value: "web" }, "not believed"],
  ["present", {}, { site: { tier: "top" } }, { name: "site:name", value: "x" }, "not believed"],
])("grains.%s on %j, with %j in the host's own file, refuses %j", async (name, assigned, own, args, cause) => {
  const host = hostWith(assigned, own);
  expect(await host.state(`grains.${name}`, args)).toMatchObject({
    result: false,
    comment: expect.stringContaining(cause),
  });
  expect(host.kept).toEqual({});
});

test("a grain that a minion left in the host's own file becomes an assigned one", async () => {
  const host = hostWith({}, { roles: ["web"] });
  await host.state("grains.list_present", { name: "roles", value: "web" });
  expect(host.kept).toEqual({ roles: ["web"] });
});

test("later states of the same run see the grain", async () => {
  const sls =
    "role: {grains.present: [value: db]}\nlater: {test.succeed_with_changes: [onlyif: [{fun: match.grain, args: ['role:db']}]]}";
  const { results } = await apply(sls, hostWith({}).settings);
  expect(results[1].changes).toHaveProperty("testing");
});

test("pillar cannot set a grain", async () => {
  const pillar = { "top.sls": "base: {'*': [a]}", "a.sls": "a: {{ salt['grains.setval']('role', 'db') }}" };
  const host = hostWith({});
  expect(String((await call(sessionOf({ ...host.settings, pillar }), "pillar.items")).value)).toContain(
    "cannot set a grain",
  );
  expect(host.kept).toEqual({});
});

test.each([
  ["grains.setvals", [{ a: 2, b: 3 }], { a: 2, b: 3 }, { a: 2, b: 3 }],
  ["grains.append", ["list", "y"], { list: ["x", "y"] }, { list: ["x", "y"] }],
  ["grains.remove", ["list", "y"], "The val y was not in the list list", {}],
  ["grains.delkey", ["a"], { result: true, comment: "", changes: { a: null } }, { a: "removed" }],
  ["grains.set", ["list", 1], { result: false, comment: expect.stringContaining("force"), changes: {} }, {}],
])("%s %j", async (name, args, value, kept) => {
  const host = hostWith({ a: 1, list: ["x"] });
  expect([(await call(sessionOf(host.settings), name, args)).value, host.kept]).toEqual([value, kept]);
});
