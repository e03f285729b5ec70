import { expect, test } from "vitest";
import { apply } from "../modules/session.ts";

const outcomes = ({ results }) => Object.fromEntries(results.map(({ name, result }) => [name, result]));

// Salt 3007.1 gives these results.
test("a function that does not exist fails its own state, and those that need it", async () => {
  const run = await apply(`
odd: nosuch.thing
needs: {test.nop: [require: [odd]]}
guarded: {file.nosuch: [unless: 'true', check_cmd: ['true']]}
quiet: {nosuch.thing: [onchanges: [ok]]}
ok: test.nop
rescue: {test.nop: [onfail: [odd]]}`);
  expect(outcomes(run)).toEqual({ odd: false, needs: false, guarded: false, ok: true, quiet: true, rescue: true });
  expect(run.results[0].comment).toMatch(
    /^State 'nosuch.thing' was not found in SLS 'web'\nReason: 'nosuch.thing' is not available.\n/,
  );
  expect(run.retcode).toBe(2);
});

// The session has no host, so a state or a guard that was tried would fail with another comment.
test.each([
  ["git.latest: [target: /a, password: x, unless: 'true']", '"password"'],
  ["file.managed: [template: mako, contents: x]", '"template"'],
  ["file.managed: [source: 's3://bucket/x']", '"source"'],
  ["cmd.run: [timeout: '__slot__:salt:test.echo(1)']", "slot"],
  ["cmd.run: [onlyif: [{fun: zpool.healthy}]]", "zpool.healthy"],
])("%s fails alone, in a dry run too, and runs nothing", async (state, named) => {
  for (const test of [false, true]) {
    const run = await apply(`a: {${state}}\nb: test.nop`, { test });
    expect([outcomes(run), run.results[0].comment]).toEqual([{ a: false, b: true }, expect.stringContaining(named)]);
  }
});

test("a state that is written wrongly still keeps all from being applied", async () => {
  const { value, retcode } = await apply("a: {cmd.run: [timeout: soon]}\nb: nosuch.thing\nc: test.nop");
  expect([value, retcode]).toEqual([[expect.stringContaining("timeout"), expect.stringContaining("nosuch.thing")], 1]);
});
