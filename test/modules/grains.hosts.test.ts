import { expect, test } from "vitest";
import { dictFromPlain, toPlain } from "../../functions/language/values/plain.ts";
import { kernelParameters } from "../../functions/modules/grains/machine.ts";
import { resolverOf } from "../../functions/modules/grains/network.ts";
import { QUICK_GRAINS, SLOW_GRAINS } from "../../functions/modules/grains/table.ts";
import { describeOnHosts } from "../support/sandbox.ts";
import { useFileHost } from "./file-host.ts";
import { apply, call, sessionOf } from "./session.ts";

test("resolv.conf is read as Salt reads it", () => {
  const text = `# a\r\nnameserver 10.0.0.1 # b\r\nnameserver 2001:DB8:0::1\nnameserver junk\n\ndomain a\nsearch b c ;d
    sortlist 130.155.160.0/255.255.240.0 10.0.0.0\noptions ndots:2 rotate`;
  expect(resolverOf(text)).toEqual({
    nameservers: ["10.0.0.1", "2001:db8::1"],
    ip4_nameservers: ["10.0.0.1"],
    ip6_nameservers: ["2001:db8::1"],
    sortlist: ["130.155.160.0/255.255.240.0", "10.0.0.0/255.0.0.0"],
    domain: "a",
    search: ["b", "c"],
    options: ["ndots:2"],
  });
});

test("the kernel's parameters are pairs", () => {
  expect(toPlain(kernelParameters('ro a="b c" root=UUID=1\n'))).toEqual([
    ["ro", null],
    ["a", "b c"],
    ["root", null],
  ]);
});

describeOnHosts("grains", () => {
  const bench = useFileHost();
  const counting = () => {
    const shell = { requests: 0, run: (...given) => (shell.requests++, bench.shell.run(...given)) };
    return shell;
  };
  const showing = (expression) => `it: {test.show_notification: [text: {{ (${expression}) | string | json }}]}`;
  const shown = async (expression, settings) => {
    const { results, value } = await apply(showing(expression), { shell: bench.shell, ...settings });
    return results[0]?.comment ?? value;
  };

  test("are all in the table, and each group has its first", async () => {
    const { value } = await call(sessionOf({ shell: bench.shell }), "grains.items");
    const listed = [...QUICK_GRAINS, ...Object.values(SLOW_GRAINS).flat()];
    expect(Object.keys(value).filter((name) => !listed.includes(name))).toEqual([]);
    expect(Object.keys(value)).toEqual(expect.arrayContaining(Object.values(SLOW_GRAINS).map(([first]) => first)));
    expect(value).toMatchObject({ ip4_interfaces: { lo: ["127.0.0.1"] }, fqdns: [], swap_total: expect.any(Number) });
  });

  test.each([
    "grains['ip4_interfaces']['lo'][0]",
    "grains.ip4_interfaces.lo[0]",
    "grains.get('ip4_interfaces', {}).lo[0]",
    "'127.0.0.1' if 'ip4_interfaces' in grains",
    "dict(grains.items()).ip4_interfaces.lo[0]",
    "'127.0.0.1' if 'ip4_interfaces' in grains | list",
    "grains | traverse('ip4_interfaces:lo:0')",
    "(opts | json | load_json).grains.ip4_interfaces.lo[0]",
    "opts.get('grains').ip4_interfaces.lo[0]",
    "show_full_context().grains.ip4_interfaces.lo[0]",
    "salt['grains.get']('ip4_interfaces:lo:0')",
    "salt['grains.item']('ip4_interfaces').ip4_interfaces.lo[0]",
    "salt['grains.items']().ip4_interfaces.lo[0]",
    "salt['grains.filter_by']({'127.*': '127.0.0.1'}, 'ip4_interfaces:lo')",
    "salt['config.get']('ip4_interfaces:lo:0')",
    "salt['config.get']('ip4_interfaces:lo:0', merge='recurse')",
    "salt['config.option']('ip4_interfaces').lo[0]",
    "'127.0.0.1' if salt['match.grain']('ip4_interfaces:lo:127.*')",
    "ifelse('G@ip4_interfaces:lo:127.*', '127.0.0.1', 'no')",
  ])("a slow one is there for %s", async (expression) => {
    expect(await shown(expression)).toBe("127.0.0.1");
  });

  test("a slow one is there for pillar, contents_grains and a user's module", async () => {
    const pillar = {
      "top.sls": "base: {'G@ip4_interfaces:lo:127.*': [a]}",
      "a.sls": "swap: {{ grains.swap_total >= 0 }}",
    };
    expect(await shown("pillar.swap", { pillar })).toBe("True");
    await bench.state("file.managed", { name: "/tmp/case/a", contents_grains: "ip4_interfaces:lo" });
    expect(await bench.exec("cat a")).toBe("127.0.0.1\n");
    const module = `import { defineFunction, z } from "seaspray";
      export const has = defineFunction("site.has", { summary: "", args: z.object({}),
        run: async (_args, context) => (await context.grains()).keys().includes("gpus") });`;
    expect(await shown("salt['site.has']()", { states: { "_modules/site.ts": module } })).toBe("True");
  });

  test.each([
    ["[grains.os, grains.get('role'), 'x' in grains, opts.id, salt['config.get']('a', merge='recurse')]", 1],
    ["grains.nothing | default('none')", 1],
    ["[grains.dns is defined, grains.ip_gw, salt['grains.get']('ip4_gw')]", 2],
  ])("%s takes %i request(s)", async (expression, requests) => {
    const shell = counting();
    expect([typeof (await shown(expression, { shell })), shell.requests]).toEqual(["string", requests]);
  });

  test.each([
    "dict(read=grains.get).read('role')",
    "(grains.get | default(none))('role')",
    "namespace(o=opts.get).o('grains').role",
  ])("a method of the grains may be passed on for a VM with a request's values: %s", async (expression) => {
    const assignedGrains = dictFromPlain({ role: "a: b" });
    expect(await shown(expression, { assignedGrains, isRequested: true })).toBe("a: b");
  });

  test("an assigned one replaces a slow one, or with grains_deep_merge merges into it", async () => {
    const assignedGrains = dictFromPlain({ ip4_interfaces: { own: [] } });
    const has = (options) =>
      shown("['lo' in grains.ip4_interfaces, 'own' in grains.ip4_interfaces]", { assignedGrains, options });
    expect([await has({}), await has({ grains_deep_merge: true })]).toEqual(["[False, True]", "[True, True]"]);
  });

  test("fqdn_ip4 is what the host's name resolves to", async () => {
    await bench.exec("printf '127.0.0.1 localhost\\n127.0.1.1 h1.example h1\\n' >/etc/hosts");
    expect(await shown("grains.fqdn_ip4")).toBe("['127.0.1.1']");
  });

  test("a look-up that runs out of time is an error, and not an empty answer", async () => {
    await bench.exec("printf '#!/bin/sh\\nexit 124' >/usr/local/bin/lspci; chmod +x /usr/local/bin/lspci");
    const value = await shown("grains.gpus").finally(() => bench.exec("rm /usr/local/bin/lspci"));
    expect(value).toEqual([expect.stringContaining("took more than 30 seconds")]);
  });
});
