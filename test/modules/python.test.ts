import { describe, expect, test } from "vitest";
import { Dict } from "../../functions/language/values/value.ts";
import { Outline } from "../../functions/modules/python/outline.ts";
import { apply, call, sessionOf } from "./session.ts";

test.each([
  ['return {"a": 1, \'b\': {"inner": f(1, 2)},\n  }', ["a", "b"], false],
  [
    '"""Says: return x"""\n  g = {}  # return y\n  g["a"] = 1\n  if z: g["b"]["inner"] = 2\n  return g',
    ["a", "b"],
    false,
  ],
  ['g = dict()\n  g.update({"a": 1})\n  log.debug(g)\n  return g', ["a"], false],
  ['try:\n    return {"a": 1}\n  except OSError:\n    return None', ["a"], false],
  ["return json.load(open(PATH))", [], true],
  ["return dict(os=1)", ["os"], true],
  ['pass\ndef _other(): pass\nif HAS_LIB:\n  def more():\n    return {"a": 1}', ["a"], false],
  ['g = {"a": 1}\n  for k in ks:\n    g[k] = 1\n  return g', ["a"], true],
  ["g = {}\n  fill(g)\n  return g", [], true],
  ['return {f"a{n}": 1}', [], true],
  ['return {"a" + n: 1}', ["a"], true],
  ["return {**more}", [], true],
  ["return CONSTANT", [], true],
])("a grain function with the body %j gives %j, and others: %s", (body, keys, isOpen) => {
  const source = `import json\n\ndef _helper():\n  return other()\n\ndef main():\n  ${body}\n`;
  for (const text of [source, `\ufeff${source.replaceAll("\n", "\r\n")}`])
    expect(new Outline(text).grains).toEqual({ keys: new Set(keys), isOpen });
});

describe("Python in the tree", () => {
  const style = { "_grains/style.py": 'def style():\n    return {"old_style": True}' };
  const open = { "_grains/site.py": "def site():\n    return load()" };
  const module = { "_modules/mine_own.py": '__virtualname__ = "grains"\ndef get(key): pass\ndef extra(): pass' };
  const using = (expression) => `{% do ${expression} %}\nit: test.nop`;

  test("only warns somebody who lists the grains", async () => {
    const warnings = [];
    const session = sessionOf({ states: style, log: (_level, text) => warnings.push(text) });
    expect((await call(session, "grains.ls")).value).toEqual(["id", "os_family"]);
    expect(warnings).toEqual([expect.stringContaining("_grains/style.py")]);
  });

  test.each([
    [style, using("salt['grains.items']()")],
    [style, using("grains.get('old_style')")],
    [style, using("'old_style' in grains")],
    [style, using("salt['config.get']('old_style:x')")],
    [style, using("salt['match.grain']('old_style:True')")],
    [style, using("grains | length")],
    [open, using("grains.get('role')")],
    [open, using("grains.os_family")],
    [{ "_grains/mac_address.py": style["_grains/style.py"] }, using("grains.get('old_style')")],
    [module, using("salt['grains.get']('os')")],
    [module, using("'grains.extra' in salt")],
    [{ "_states/test.py": "def nop(name): pass" }, "it: test.nop"],
    [{ "_modules/aptpkg.py": "def __virtual__():\n    return 'pkg'" }, "it: pkg.installed"],
    [{ "_renderers/yaml.py": "def render(): pass" }, "it: test.nop"],
  ])("%j fails %j, and is named", async (states, sls) => {
    const { retcode, value } = await apply(sls, { states });
    const named = `states/${Object.keys(states)[0]}: error[python-extension]`;
    expect([retcode, value]).toEqual([1, [expect.stringContaining(named)]]);
  });

  test.each([
    [style, using("[grains.os_family, grains.get('role'), salt['config.get']('a:b'), grains is defined, opts.test]")],
    [open, using("grains.id")],
    [{ "_modules/win_test.py": "__virtualname__ = 'test'\ndef echo(): pass" }, using("salt['test.echo'](1)")],
    [module, using("salt['grains.item']('os')")],
    [
      { "_states/other.py": "def nop(name): pass", "_pillar/a.py": "", "_utils/a.py": "", "_renderers/x.py": "" },
      "it: test.nop",
    ],
  ])("%j lets %j run", async (states, sls) => {
    expect((await apply(sls, { states })).retcode).toBe(0);
  });

  test("gives way to an assigned grain, and to the tree's TypeScript", async () => {
    const states = {
      ...style,
      "_modules/site.py": "def name(): pass",
      "_modules/site.ts": `import { defineFunction, z } from "seaspray";
        export const name = defineFunction("site.name", { summary: "", args: z.object({}), run: () => "x" });`,
    };
    const assignedGrains = Dict.of({ old_style: true });
    expect((await apply(using("[grains.old_style, salt['site.name']()]"), { states, assignedGrains })).retcode).toBe(0);
  });

  test("fails a top file that matches on its grain", async () => {
    const states = { ...style, "top.sls": "base: {'not G@old_style:True': [a]}", "a.sls": "it: test.nop" };
    expect((await call(sessionOf({ states }), "state.apply")).value).toEqual([
      expect.stringContaining("_grains/style.py"),
    ]);
  });
});
