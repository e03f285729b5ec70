import { readFileSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { dictFromPlain } from "../../functions/language/values/plain.ts";
import { openLocalShell } from "../../functions/ssh/local.ts";
import { apply, call, sessionOf } from "./session.ts";

/** Model-written inputs, with Salt 3007.1's answers. An expression that Salt refuses has null. */
const recorded = JSON.parse(readFileSync(new URL("recorded/core.json", import.meta.url), "utf8"));
const tree = () => ({ states: recorded.states, pillar: recorded.pillar, knownGrains: dictFromPlain(recorded.grains) });

const render = (template, settings = tree()) =>
  call(sessionOf(settings), "slsutil.renderer", [], { string: template, default_renderer: "jinja" });

test.each(Object.entries(recorded.expressions))("%s", async (expression, expected) => {
  const { value, retcode } = await render(`{{ ${expression} }}`);
  expect(retcode === 0 ? value : null, String(value)).toBe(expected);
});

test.each([
  ["salt.config.get('key')", "sdb://"],
  ["salt.slsutil.serialize('toml', {})", "other serializers are not supported"],
  ["salt.slsutil.renderer('/etc/hostname')", "Only a salt:// path"],
  ["salt.cp.get_file_str('s3://bucket/key')", "must be salt://"],
])("%s is refused by name", async (expression, reason) => {
  const pillar = { "top.sls": "base: {'*': [p]}", "p.sls": "key: sdb://vault/key" };
  expect(await render(`{{ ${expression} }}`, { pillar })).toMatchObject({
    retcode: 1,
    value: expect.stringContaining(reason),
  });
});

test("a render that pauses often is not charged for memory that it has let go of", async () => {
  const template = "{% for n in range(60000) %}{% do salt.config.get('role') %}{% endfor %}done";
  expect((await render(template)).value).toBe("done");
});

test("an unquoted ON in pillar is a boolean, and n is not", async () => {
  const pillar = { "top.sls": "base: {'*': [p]}", "p.sls": "{a: ON, b: 'ON', c: n}" };
  expect((await render("{{ pillar.a }} {{ pillar.b }} {{ pillar.c }}", { pillar })).value).toBe("True ON n");
});

test("a printed None is text to YAML, and tojson keeps the null", async () => {
  const string = "{% set d = {'k': none, 'f': 1.0} %}printed: {{ d }}\nkept: {{ d | tojson }}";
  const { value } = await call(sessionOf(), "slsutil.renderer", [], { string });
  expect(value).toEqual({ printed: { k: "None", f: 1 }, kept: { k: null, f: 1 } });
});

test("opts.saltenv is base for named files, and None in a highstate", async () => {
  const states = { "top.sls": "base: {'*': [web]}", "web.sls": "in-{{ opts.saltenv }}: test.nop" };
  expect((await call(sessionOf({ states }), "state.show_sls", ["web"])).value).toHaveProperty("in-base");
  expect((await call(sessionOf({ states }), "state.show_highstate")).value).toHaveProperty("in-None");
});

/** Salt's module.run says "FunctionTrue" for several functions, and puts its own keys in the name when a watch fires. */
const withoutSlips = ({ name, comment, ...rest }) => ({
  ...rest,
  name: Array.isArray(name) ? name.filter((key) => key.includes(".")) : name,
  comment: comment.replace("FunctionTrue", "Function"),
});

describe("scripts, stateful commands and module.run report as in Salt", async () => {
  const shell = await openLocalShell();
  afterAll(() => shell.close());

  test("template: False leaves a script as it is", async () => {
    const states = { "raw.sh": "#!/bin/sh\necho '{{ 1 }}'\n" };
    const { results } = await apply("salt://raw.sh: {cmd.script: [template: False]}", { states, shell });
    expect(results[0].changes.stdout).toBe("{{ 1 }}");
  });

  test.each(recorded.runs)("$sls", async ({ sls, dry, applied }) => {
    for (const [isDry, expected] of [
      [true, dry],
      [false, applied],
    ]) {
      const { results, value } = await apply(sls, { ...tree(), shell, test: isDry });
      const { name, result, comment, changes } = results.at(-1) ?? { comment: value };
      delete changes?.ret?.pid;
      expect({ name, result, comment, changes }).toEqual(withoutSlips(expected));
    }
  });
});
