import { describe, expect, test } from "vitest";
import { Outline } from "../../../functions/modules/python/outline.ts";
import { apply } from "../session.ts";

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

test("the functions of a file are those that Salt's loader would find", () => {
  const source = `import functools
log = logging.getLogger(__name__)
LIMIT = other
__func_alias__ = {"list_": "list"}
def list_(a,
b): pass
def _private():
	def inner(): pass
class Thing:
    def method(self): pass
try:
    def guarded(): "def quoted(): pass"
except ImportError: pass
same = list_
bound = functools.partial(_private, 1)
short = lambda: 1`;
  expect(new Outline(source).functions).toEqual(["list", "guarded", "same", "bound", "short"]);
});

describe("with no Python started", () => {
  test.each([
    [{ "_modules/aptpkg.py": "def __virtual__():\n    return 'pkg'" }, "it: pkg.installed"],
    [{ "_states/test.py": "def mod_watch(name): pass" }, "it: test.nop"],
    [{ "_renderers/yaml.py": "def render(): pass" }, "it: test.nop"],
    [{ "_wrapper/site.py": "def name(): pass" }, "{% do 'site.name' in salt %}"],
  ])("%j fails %j, and is named", async (states, sls) => {
    const { retcode, value } = await apply(sls, { states });
    const named = `states/${Object.keys(states)[0]}: error[python-extension]`;
    expect([retcode, value]).toEqual([1, [expect.stringContaining(named)]]);
  });

  test("modules that are not used, or that TypeScript replaces, need none", async () => {
    const states = {
      "_modules/win_test.py": "__virtualname__ = 'test'\ndef echo(): pass",
      "_states/other.py": "def nop(name): pass",
      "_modules/site.py": "def name(): pass",
      "_modules/site.ts": `import { defineFunction, z } from "seaspray";
        export const name = defineFunction("site.name", { summary: "", args: z.object({}), run: () => "x" });`,
    };
    const sls = "{% do [salt['site.name'](), salt['test.echo'](1)] %}\nit: test.nop";
    expect((await apply(sls, { states })).retcode).toBe(0);
  });
});
