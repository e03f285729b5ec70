import { expect, test } from "vitest";

const slsOf = (states) => states.map((state, index) => `s${index}: {${state}}`).join("\n");

/**
 * Like `testConvergence`, but several states share each run, which saves time in the VM. `states` pairs each with the
 * changes that it must report. The shell line `drift`, if there is one, undoes some of their work.
 */
export function testTogether(runner, title, { from = ":", states, look, want, drift }) {
  test(title, async () => {
    const seen = async () => (await runner.host.exec(`set +e; ${look}; :`)).trim();
    const run = async (isDryRun) => {
      const results = await runner.all(slsOf(states.map(([state]) => state)), isDryRun);
      expect(results.filter(({ result }) => result === false)).toEqual([]);
      return results;
    };
    await runner.host.exec(from);
    const before = await seen();
    expect((await run(true)).map(({ result }) => result)).toEqual(states.map(() => null));
    expect(await seen()).toBe(before);

    expect((await run()).map(({ changes }) => changes)).toEqual(states.map(([, changes]) => changes));
    expect(await seen()).toBe(want);
    expect((await run()).map(({ changes }) => changes)).toEqual(states.map(() => ({})));
    if (!drift) return;

    await runner.host.exec(drift);
    expect(await seen()).not.toBe(want);
    await run();
    expect(await seen()).toBe(want);
  });
}

/** Each case is a state and a part of the comment that it fails with. `look` must print the same afterwards. */
export function testRefusals(runner, title, { from = ":", cases, look }) {
  test(title, async () => {
    await runner.host.exec(from);
    const before = await runner.host.exec(look);
    const results = await runner.all(slsOf(cases.map(([state]) => state)));
    expect(results).toMatchObject(
      cases.map(([, reason]) => ({ result: false, comment: expect.stringContaining(reason) })),
    );
    expect(await runner.host.exec(look)).toBe(before);
  });
}
