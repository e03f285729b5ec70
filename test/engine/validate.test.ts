import { expect, test } from "vitest";
import { apply } from "../modules/session.ts";

// These sessions have no host, so a state that was applied would throw.
const after = (state) => apply(`first: {cmd.run: [name: id]}\nit:\n  ${state.replaceAll("; ", "\n    - ")}\n`);

test.each([
  ["file.managed:; mode: 999", 'web.sls:4: error[bad-argument]: "it" has a bad "mode"', "octal"],
  ["cmd.run:; env: [A=b]", '"env"', "mapping"],
])("%s is refused, and nothing is applied", async (state, subject, advice) => {
  const { value, retcode } = await after(state);
  expect([retcode, value.length]).toEqual([1, 1]);
  expect(value[0]).toContain(subject);
  expect(value[0]).toContain(advice);
});

test.each([
  ["file.manged: []", 'web.sls:2: error[unknown-function]: "it" uses file.manged', 'Did you mean "file.managed"?'],
  ["pkg.installed:; diff_attr: all", '"diff_attr"', "does not support"],
  ["pkg.installed:; runas: ops", '"runas"', "does not support"],
  [
    "x509.certificate_managed:; mode: 644; attrs: i",
    'web.sls:5: error[unsupported-argument]: "it" uses "attrs"',
    "fix: ",
  ],
  ["file.managed:; template: mako", '"template"', "jinja"],
  ["file.managed:; check_cmd: visudo -cf; runas: ops", '"runas"', "check_cmd"],
  ["test.nop:; provider: yum", '"provider"', "does not support"],
  ["test.nop:; comment: __slot__:salt:test.echo(a)", '"comment"', "slot"],
  ["test.nop:; unless: [fun: cmd.rnu]", "cmd.rnu", 'Did you mean "cmd.run"?'],
])("%s is refused, and fails alone", async (state, subject, advice) => {
  const { results, retcode } = await apply(`first: test.nop\nit:\n  ${state.replaceAll("; ", "\n    - ")}\n`);
  expect([retcode, results.map(({ result }) => result)]).toEqual([2, [true, false]]);
  expect(results[1].comment).toContain(subject);
  expect(results[1].comment).toContain(advice);
});

test("every mistake is reported at once", async () => {
  const { value } = await apply("a: file.manged\nb: {cmd.run: [encoded_cmd: True]}\nc: {cmd.run: [timeout: soon]}\n");
  expect(value).toHaveLength(3);
});

test.each([
  ["cmd.wait: [requre: [a]]", ['Did you mean "require"?']],
  ["cmd.wait: [encoded_cmd: False, cwd: ~]", undefined],
  ["test.nop: [anything: 1]", undefined],
  ["test.nop: [onlyif: false]", ["never holds a state back"]],
])("%s is applied, with the warnings %j", async (state, warnings) => {
  const { results } = await apply(`it: {${state}}`);
  expect([results[0].result, results[0].warnings]).toEqual([
    true,
    warnings?.map((text) => expect.stringContaining(text)),
  ]);
});

test("a state that applies its own file is stopped, and says why", async () => {
  const { retcode, value } = await apply("again: {module.run: [state.sls: [mods: web]]}");
  expect([retcode, JSON.stringify(value)]).toEqual([2, expect.stringContaining("more than 5 deep")]);
});
