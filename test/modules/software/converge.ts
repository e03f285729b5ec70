import { afterAll, beforeAll, expect, test } from "vitest";
import { Dict } from "../../../functions/language/values/value.ts";
import { connect } from "../../../functions/ssh/connect.ts";
import { apply, call, sessionOf } from "../session.ts";

const SOME_TEXT = expect.stringMatching(/\S/);

/** Runs states and functions on a sandbox host or the VM. `commands` has every command that was sent. */
export function useRunner(host, { grains, states = {}, pillar }) {
  const commands = [];
  let connection;
  beforeAll(async () => void (connection = await connect(host.login())));
  afterAll(() => connection?.shell.close());
  const shell = {
    run(command, options) {
      commands.push(command.text);
      return connection.shell.run(command, options);
    },
  };
  const settings = { shell, states, pillar, knownGrains: Dict.of(grains) };

  async function all(sls, isDryRun = false) {
    const { results, value } = await apply(sls, { ...settings, test: isDryRun });
    if (Array.isArray(value)) throw new Error(value.join("\n"));
    return results;
  }
  return {
    host,
    commands,
    all,
    one: async (state, isDryRun) => (await all(`it: {${state}}`, isDryRun))[0],
    call: async (name, args, kwargs) => (await call(sessionOf(settings), name, args, kwargs)).value,
  };
}

/**
 * For each case: a dry run changes nothing, applying makes `look` print `want`, a second apply changes nothing, and the
 * drift that `from` makes is repaired. The second apply must not repeat the comment that announced or reported the
 * change, and `again` is its exact comment. With `varies`, the repair's changes may differ, as IDs and times do.
 */
export function testConvergence(runner, cases) {
  const { host } = runner;
  test.each(cases)("$state", async ({ from, state, look, want, preview, report, again = SOME_TEXT, varies }) => {
    const seen = async () => (await host.exec(`set +e; ${look}; :`)).trim();
    await host.exec(from);
    const before = await seen();
    expect(before).not.toBe(want);
    const previewed = await runner.one(state, true);
    expect(previewed).toMatchObject({ result: null, comment: expect.any(String), ...preview });
    expect(await seen()).toBe(before);

    const applied = await runner.one(state);
    expect(applied).toMatchObject({ result: true, comment: expect.any(String), ...report });
    expect(applied.changes).not.toEqual({});
    expect(await seen()).toBe(want);

    const { result, changes, comment } = await runner.one(state);
    expect({ result, changes }).toEqual({ result: true, changes: {} });
    expect(comment).toEqual(again);
    expect([previewed.comment, applied.comment]).not.toContain(comment);

    await host.exec(from);
    expect(await runner.one(state)).toMatchObject({
      result: true,
      comment: expect.any(String),
      changes: varies ? {} : applied.changes,
    });
    expect(await seen()).toBe(want);
  });
}

/** Each case is a state and a part of the comment that it fails with. */
export function testFailures(runner, cases) {
  test.each(cases)("%s fails, saying why", async (state, reason) => {
    expect(await runner.one(state)).toMatchObject({ result: false, comment: expect.stringContaining(reason) });
  });
}

export const DEBIAN = { os: "Debian", os_family: "Debian", osarch: process.arch === "x64" ? "amd64" : "arm64" };
