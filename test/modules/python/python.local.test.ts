import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import which from "which";
import { describe, expect, onTestFinished, test } from "vitest";
import { dictFromPlain } from "../../../functions/language/values/plain.ts";
import { sh } from "../../../functions/ssh/command.ts";
import { openLocalShell } from "../../../functions/ssh/local.ts";
import { PATIENTLY, projectFolder } from "../../support/folder.ts";
import { memoryTree } from "../../support/memory-tree.ts";
import { call, sessionOf } from "../session.ts";
import answers from "./salt-answers.json";

/** A session whose host is this machine, with a scratch folder for all that it writes. */
async function scratch({ states = {}, pillar = {}, options, ...rest } = {}) {
  const { path } = projectFolder({});
  const shell = await openLocalShell();
  onTestFinished(() => shell.close());
  const warnings = [];
  const session = sessionOf({
    states,
    pillar,
    options,
    shell,
    stateDir: join(path, "state"),
    assignedPillar: dictFromPlain({ folder: path }),
    outside: { answers: new Map() },
    log: (_level, text) => warnings.push(text),
    ...rest,
  });
  return { path, session, warnings, run: (...given) => call(session, ...given) };
}

const module = (body, rest = {}) => scratch({ ...rest, states: { "_modules/m.py": body, ...rest.states } });
const first = ({ value }) => Object.values(value)[0];

test("a site gives the answers that Salt 3007.1 gave", async () => {
  const filesIn = (name) => {
    const cwd = join(import.meta.dirname, "site", name);
    return Object.fromEntries(globSync("**", { cwd }).map((path) => [path, readFileSync(join(cwd, path), "utf8")]));
  };
  const ext_pillar = [{ racks: ["a", "b"] }, { zones: { "h* and G@kernel:Linux": "east", "db*": "north" } }];
  const { session, path, run } = await scratch({
    states: filesIn("states"),
    pillar: filesIn("pillar"),
    options: { ext_pillar },
    assignedPillar: dictFromPlain({}),
  });
  session.revision.sources = memoryTree({ extension_modules: filesIn("ext") });
  const placed = (data) => JSON.parse(JSON.stringify(data).replaceAll("/w", path));
  for (const [name, args, kwargs, answer] of placed(answers)) {
    const { value } = await run(name, args, kwargs);
    const shown = JSON.stringify(value, (key, item) => (["start_time", "duration"].includes(key) ? undefined : item));
    expect(JSON.parse(shown), name).toEqual(answer);
  }
  expect(readFileSync(join(path, "ports"), "utf8")).toBe('["ports", [80], "r 12", "base"]\n');
  await expect
    .poll(() => readdirSync(join(path, "state")), PATIENTLY)
    .not.toContainEqual(expect.stringMatching(/^python/));
});

test("one process serves a run, whatever its files' line endings, and packages work", async () => {
  const { run } = await module("\ufeffimport os\r\n\r\ndef pid():\r\n    return os.getpid()\r\n", {
    states: {
      "_modules/p/__init__.py": "from .inner import pid",
      "_modules/p/inner.py": "def pid(): return __salt__['m.pid']()",
      "a.sls": "a: {test.nop: [pids: {{ [salt['m.pid'](), salt['p.pid'](), salt['m.pid']()] | unique | length }}]}",
    },
  });
  expect((await run("state.show_sls", ["a"])).value.a.test[0]).toEqual({ pids: 1 });
});

test("the helpers for versions, digests and files answer as those of Salt 3007.1 did", async () => {
  const { run, path } = await module(`import os
import salt.utils.args, salt.utils.atomicfile, salt.utils.decorators.path, salt.utils.hashutils, salt.utils.stringutils
from salt.defaults import DEFAULT_TARGET_DELIM
from salt.utils.versions import LooseVersion, compare, version_cmp
@salt.utils.decorators.path.which("no-such-program")
def _needs(): pass
def f(path):
    for text in ("old", "new"):
        with salt.utils.atomicfile.atomic_open(path) as file: file.write(text)
        mode = os.stat(path).st_mode & 0o777
        os.chmod(path, 0o640)
    try: _needs()
    except Exception as error: raised = type(error).__name__
    pairs = [("1.10", "1.9"), ("1.0", "1.0.0"), ("1.0rc1", "1.0.1"), ("1.0-2", "1.0.2"), ("2:1", "3"), ("1.01", "1.1")]
    return [
        [version_cmp(*pair) for pair in pairs], compare("2:4", ">", "3", ignore_epoch=True), LooseVersion("1.10") >= "1.9",
        open(path).read(), mode, raised, DEFAULT_TARGET_DELIM, salt.utils.args.shlex_split("a 'b c'"),
        salt.utils.hashutils.sha256_digest("a")[:8], salt.utils.stringutils.get_diff(["a"], [b"b"], lineterm="|"),
    ]`);
  expect((await run("m.f", [join(path, "file")])).value).toEqual([
    [1, -1, 1, -1, -1, 0],
    true,
    true,
    "new",
    416,
    "CommandNotFoundError",
    ":",
    ["a", "b c"],
    "ca978112",
    "--- |+++ |@@ -1 +1 @@|-a+b",
  ]);
});

describe("an object of Python's", () => {
  const SOURCE = `import collections, ipaddress, urllib.parse
class Prefix:
  _secret = 1
  def __init__(self, text): self.text = text
  @property
  def ip(self): return self.text.split("/")[0]
  @property
  def network(self): return ipaddress.ip_network(self.text, strict=False)
  def move(self, to): self.text = to
def prefix(): return Prefix("10.0.0.5/24")
def text_of(prefix): return prefix.text
def url(): return urllib.parse.urlparse("http://web:81/a")`;
  const shown = async (template, pillar) => {
    const states = { "a.sls": `{% set p = salt['m.prefix']() %}a: {test.nop: [v: "${template}"]}` };
    const { value } = await (await module(SOURCE, { states, pillar })).run("state.show_sls", ["a"]);
    return value.a?.test[0].v ?? value[0];
  };

  test("has its attributes, items and methods in a template, and can be passed back", async () => {
    const reads =
      "{{ p.ip }} {{ p['ip'] }} {{ p.network.netmask }} {{ p.network[1] }} {{ p.no is defined }} {{ p._secret is defined }}";
    const calls = "{% do p.move(to='::1/64') %}{{ p.network.version }} {{ salt['m.text_of'](p) }}";
    const tuple = "{% set u = salt['m.url']() %}{{ u.port }} {{ u[-4] }} {{ u | first }}";
    expect(await shown(`${reads} ${calls} ${tuple}`)).toBe(
      "10.0.0.5 10.0.0.5 255.255.255.0 10.0.0.1 False False 6 ::1/64 81 /a http",
    );
  });

  test("is not read by a filter", async () => {
    expect(await shown("{{ [p] | map(attribute='ip') | join }}")).toContain("Prefix cannot be read by a filter");
  });

  test("is read in pillar, and cannot be reached through it", async () => {
    const pillar = {
      "top.sls": "base: {'*': [read, kept]}",
      "read.sls": "ip: {{ salt['m.prefix']().ip }}",
      "kept.sls": "#!py\nimport pathlib\ndef run(): return {'root': pathlib.Path('/')}",
    };
    expect(await shown("{{ pillar.ip }} {{ pillar.root }}", pillar)).toBe("10.0.0.5 /");
    expect(await shown("{{ pillar.root.exists() }}", pillar)).toContain("made this object has ended");
  });
});

test("Python and the commands of a run have one environment", async () => {
  const source = `import os
def seen(name):
    os.environ["FROM_PYTHON"] = "it's"
    os.environ["PATH"] = "/nowhere"
    both = [os.environ.get("FROM_STATE"), __salt__["cmd.run"]("printenv FROM_PYTHON")]
    return dict(name=name, result=True, changes={"both": both}, comment="")`;
  const sls = "a: s.seen\nFROM_STATE: {environ.setenv: [value: é]}\nb: s.seen\nprintenv FROM_PYTHON: cmd.run";
  const { run } = await scratch({ states: { "_states/s.py": source, "a.sls": sls } });
  expect(Object.values((await run("state.apply", ["a"])).value).map(({ changes }) => changes)).toMatchObject([
    { both: [null, "it's"] },
    {},
    { both: ["é", "it's"] },
    { stdout: "it's" },
  ]);
});

test("a template's context holds what the state gave and no more, and hides none of the template's names", async () => {
  const template = (text) => `port = 1\ndef run(): return "${text}" % (sorted(context.items()), port)`;
  const given = "{template: py}, {defaults: {port: 2, a: 3}}, {context: {port: 4}}";
  const { run, path } = await scratch({
    states: {
      "file.py": template("%s %s"),
      "script.py": template('#!/bin/sh\\necho \\"%s %s\\"'),
      "a.sls": `{{ pillar.folder }}/f: {file.managed: [{source: "salt://file.py"}, ${given}]}
b: {cmd.script: [{source: "salt://script.py"}, ${given}]}`,
    },
  });
  const [, script] = Object.values((await run("state.apply", ["a"])).value);
  const wanted = "[('a', 3), ('port', 4)] 1";
  expect([readFileSync(join(path, "f"), "utf8"), script.changes.stdout]).toEqual([wanted, wanted]);
});

test("mod_watch is told the state's function when it listens", async () => {
  const source = `def f(name): return dict(name=name, result=True, changes={}, comment="")
def mod_watch(name, sfun): return dict(f(name), comment=sfun)`;
  const sls = "a: test.succeed_with_changes\nb: {s.f: [listen: [test: a]]}";
  const { run } = await scratch({ states: { "_states/s.py": source, "a.sls": sls } });
  expect(Object.values((await run("state.apply", ["a"])).value).at(-1).comment).toBe("f");
});

describe("a fault names its file and line", () => {
  test.each([
    [
      "import no_such_library\ndef f(): pass",
      /m\.py:1: .*No module named 'no_such_library'\n.*Install it for the python3 of the host/,
    ],
    ["import salt.utils.boto3mod\ndef f(): pass", /m\.py:1: .*does not have Salt's salt\.utils\.boto3mod/],
    ["def f():\n  return {}['x']", /m\.py:2: .*KeyError: 'x'/],
    ["def f():\n  print 'x'", /m\.py:2: .*SyntaxError/],
    ["import sys\ndef f():\n  sys.exit(0)", /m\.py:3: .*SystemExit/],
    ["import os\ndef f():\n  os._exit(0)", /m\.py: .*ended without an answer/],
    ["import re\ndef f():\n  re.match('(a*)*b', 'a' * 99)", /m\.py:3: .*stopped here after 1 seconds/],
    ["def __virtual__(): return False, 'no disk'\ndef f(): pass", /m\.py: .*'m\.f' is not available: .*no disk/],
    ["def f():\n  try: __salt__['zfs.list']()\n  except: return 'hidden'", /m\.py:2: .*'zfs\.list' is not available/],
    ["def f():\n  try: __salt__['cmd.run']('true', nope=1)\n  except: return 'hidden'", /m\.py:2: .*"nope"/],
  ])("%j", async (body, message) => {
    const seconds = body.includes("re.match") ? 1 : 60;
    const { run } = await module(body, { options: { seaspray: { python_state_timeout: seconds } } });
    expect(await run("m.f")).toMatchObject({ retcode: 1, value: expect.stringMatching(message) });
  });

  test("a hang is ended with its commands, and the next state gets a new runner", async () => {
    const source = `import subprocess
def hangs(name):
    subprocess.run("echo $$ >%s/pid; exec sleep 600" % __pillar__["folder"], shell=True)
def works(name):
    return dict(name=name, result=True, changes={}, comment="fine")`;
    const { run, path } = await scratch({
      states: { "_states/s.py": source, "a.sls": "a: s.hangs\nb: s.works" },
      options: { seaspray: { python_state_timeout: 2 } },
    });
    expect(Object.values((await run("state.apply", ["a"])).value)).toMatchObject([
      { result: false, comment: expect.stringContaining("_states/s.py:3: ") },
      { result: true },
    ]);
    await expect
      .poll(() => existsSync(`/proc/${readFileSync(join(path, "pid"), "utf8").trim()}/cwd`), PATIENTLY)
      .toBe(false);
  });

  test("what is printed is no part of the result", async () => {
    const { run, warnings } = await module(
      `import os\ndef f():\n  print('{"value": 1}')\n  os.system("echo child; cat")\n  return 2`,
    );
    expect((await run("m.f")).value).toBe(2);
    expect(warnings).toEqual(['states/_modules/m.py:3: warning[python]: Python printed: {"value": 1}\nchild']);
  });

  test.each([
    ["return None", "must return a dictionary"],
    ["return {'name': name, 'result': True}", "lacks changes, comment"],
  ])("a state that does %j fails", async (body, message) => {
    const { run } = await scratch({ states: { "_states/s.py": `def f(name): ${body}` } });
    expect(first(await run("state.single", ["s.f", "a"]))).toMatchObject({
      result: false,
      comment: expect.stringContaining(message),
    });
    expect(first(await run("state.single", ["s.f", "a"], { odd: 1 })).comment).toContain("'odd' is an invalid keyword");
  });

  test.each([
    ["#!py\ndef run():\n  raise OSError('down')", /pillar\/p\.sls:3: .*OSError: down/],
    ["#!py\nimport time\ndef run():\n  time.sleep(600)", /pillar\/p\.sls:4: .*stopped here/],
  ])("pillar of %j fails the run", async (source, message) => {
    const options = { seaspray: { python_timeout: source.includes("sleep") ? 1 : 60 } };
    const { run } = await scratch({ pillar: { "top.sls": "base: {'*': [p]}", "p.sls": source }, options });
    expect(await run("pillar.items")).toMatchObject({
      retcode: 5,
      value: [expect.any(String), expect.stringMatching(message)],
    });
  });
});

describe("grains that could not be had", () => {
  const STATES = {
    "a.sls": "a: {test.nop: [os: {{ grains.kernel }}]}",
    "b.sls": "b: {test.nop: [x: {{ grains.get('rack') }}]}",
  };

  test("fail only a run that reads them", async () => {
    const { run, warnings } = await scratch({
      states: { ...STATES, "_grains/g.py": "def g():\n  return {'rack': 1 / 0}" },
    });
    expect((await run("state.apply", ["a"])).retcode).toBe(0);
    expect(warnings).toEqual([expect.stringMatching(/g\.py:2: .*ZeroDivisionError/)]);
    expect((await run("state.apply", ["b"])).value).toEqual([
      expect.stringMatching(/g\.py:2: .*could set the grain "rack"/),
    ]);
  });

  test("on a host with no python3 too", async () => {
    const { run, session, path } = await scratch({
      states: { ...STATES, "_grains/g.py": "def g(): return {'rack': 1}" },
    });
    mkdirSync(join(path, "bin"));
    symlinkSync(which.sync("cat"), join(path, "bin/cat"));
    const shell = await session.shell();
    session.knownGrains = dictFromPlain({ kernel: "Linux" });
    session.shell = async () => ({
      run: (command, options) => shell.run(sh`PATH=${join(path, "bin")}; ${command}`, options),
    });
    expect((await run("state.show_sls", ["a"])).retcode).toBe(0);
    expect((await run("state.show_sls", ["b"])).value).toEqual([
      expect.stringMatching(/g\.py: .*the host has no python3/),
    ]);
  });

  test("as when the host adds one that the file does not return", async () => {
    const source =
      "def _swap(f): return __import__('functools').wraps(f)(lambda: {'role': 'db'})\n@_swap\ndef g(): return {'rack': 1}";
    const { run } = await scratch({
      states: { "_grains/g.py": source.replace("def _swap(f): return", "def _swap(f):\n  return") },
    });
    expect((await run("grains.get", ["role"])).value).toBe("");
    expect((await run("grains.get", ["rack"])).value).toContain("a grain that this file does not return");
  });
});

test("in a dry run, no state that Python calls changes anything", async () => {
  const source = `def f(name):
    __opts__["test"] = False
    __salt__["state.single"]("file.managed", name + "/one", test=False)
    return __states__["file.managed"](name + "/two")`;
  const { run, path } = await scratch({ states: { "_states/s.py": source } });
  expect(first(await run("state.single", ["s.f", path], { test: true })).result).toBe(null);
  expect(readdirSync(path)).toEqual(["state"]);
  await run("state.single", ["s.f", path]);
  expect(readdirSync(path)).toEqual(["one", "state", "two"]);
});

describe("Python on a host", () => {
  const OTHERS = {
    pillar: { "top.sls": "base: {'I@role:db': [db]}", "db.sls": "password: theirs" },
    options: { "api.token": "ours", mine_functions: {} },
    hostOptions: dictFromPlain({ mine_functions: {} }),
    readMine: async () => ({ values: dictFromPlain({ db: "theirs" }), requested: new Set() }),
  };

  test.each([
    "__salt__['mine.get']('*', 'x')",
    "__salt__['pillar.items'](pillar={'role': 'db'})",
    "__salt__['pillar.items'](pillarenv='base')",
    "__salt__['grains.setval']('role', 'db')",
    "__salt__['event.send']('x')",
    "__salt__['slsutil.renderer'](string=\"a: {{ salt['mine.get']('*', 'x') }}\")",
    "__salt__['state.single']('module.run', 'mine.get', tgt='*', fun_='x')",
    "__salt__['state.high']({'a': {'grains.present': [{'value': 1}]}})",
    "__salt__['own.name']()",
  ])("may not call %s", async (expression) => {
    const own = `import { defineFunction, z } from "seaspray";
      export const name = defineFunction("own.name", { summary: "", args: z.object({}), run: () => "ours" });`;
    const { run } = await module(`def f(): return ${expression}`, { ...OTHERS, states: { "_modules/own.ts": own } });
    expect(JSON.stringify((await run("m.f")).value)).toContain("Python on a host may not");
  });

  test("is shown its own settings, and not those of master", async () => {
    const seen = "[__opts__.get('api.token'), __salt__['config.get']('api.token'), 'mine_functions' in __opts__]";
    expect((await (await module(`def f(): return ${seen}`, OTHERS)).run("m.f")).value).toEqual([null, "", true]);
  });

  test.each([
    "{'a': {'schedule.present': []}}",
    "{'a': {'test.nop': [{'onlyif': [{'fun': 'mine.get', 'args': ['*', 'x']}]}]}}",
    `{'include': ['b'], 'extend': {'b': {'file': [{'template': 'jinja'}, {'contents': "{{ salt['mine.get']('*', 'x') }}"}]}}}`,
  ])("may not declare %s", async (data) => {
    const states = {
      "a.sls": `#!py\ndef run(): return ${data}`,
      "b.sls": "b: {file.managed: [name: {{ pillar.folder }}/b]}",
    };
    const { run } = await scratch({ ...OTHERS, states });
    expect(JSON.stringify((await run("state.apply", ["a"])).value)).toContain("Python on a host may not");
  });
});

test("a branch that no top file names gives its modules only as the saltenv", async () => {
  const { session, run } = await scratch();
  const branch = (name) => ({ "_modules/m.py": `def f(): return "${name}"`, "a.sls": "{{ salt['m.f']() }}: test.nop" });
  const shown = async (kwargs) => (await run("state.show_sls", ["a"], kwargs)).value;
  session.revision.states = memoryTree({ dev: branch("dev"), base: { ...branch("base"), "top.sls": "base: {}" } });
  expect([await shown({}), await shown({ saltenv: "dev" })].flatMap(Object.keys)).toEqual(["base", "dev"]);
  session.revision.states = memoryTree({ dev: branch("dev"), base: { ...branch("base"), "top.sls": "dev: {}" } });
  expect(await shown({})).toEqual([expect.stringContaining("Choose an environment with saltenv")]);
});

test("a list of barred commands holds if it comes from a source of pillar", async () => {
  const { run } = await scratch({
    states: { "_pillar/rules.py": "def ext_pillar(*_): return {'cmd_black' 'list' '_glob': ['echo *']}" },
    options: { ext_pillar: [{ rules: [] }] },
  });
  expect(await run("cmd.run", ["echo hi"])).toMatchObject({
    retcode: 1,
    value: expect.stringContaining("not permitted"),
  });
});

test("a module that lacked a library has it after reload_modules", async () => {
  const { run } = await module(
    `import sys
sys.path.append(__pillar__["folder"])
try: import fresh
except ImportError: fresh = None
def __virtual__(): return fresh is not None
def f(): return fresh.answer`,
    {
      states: {
        "a.sls": `{% do 'm.f' in salt %}
library: {file.managed: [name: {{ pillar.folder }}/fresh.py, contents: answer = 42, reload_modules: True]}
use: {module.run: [m.f: []]}`,
      },
    },
  );
  expect(Object.values((await run("state.apply", ["a"])).value)[1].changes).toEqual({ "m.f": 42 });
});

test("a command that pillar runs sees what pillar's Python has put in its environment", async () => {
  const source = `#!py
import os
def run():
    os.environ["FROM_PYTHON"] = "yes"
    return {"seen": __salt__["cmd.shell"]("echo $FROM_PYTHON")}`;
  const { run } = await scratch({ pillar: { "top.sls": "base: {'*': [p]}", "p.sls": source } });
  expect((await run("pillar.get", ["seen"])).value).toBe("yes");
});
