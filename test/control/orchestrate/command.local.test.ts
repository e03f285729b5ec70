import { expect, test } from "vitest";
import { projectFolder } from "../../support/folder.ts";

test("a run that was left to serve keeps others out until a command carries it on, with the first one's variables", async () => {
  const folder = projectFolder({
    roster: "",
    "states/orch.sls": "{{ salt.environ.get('SEASPRAY_TEST_PART') }}: test.fail_without_changes",
  });
  const { jid } = await folder.json("run", "state.orchestrate", "orch", "--async");
  expect(await folder.seaspray("run", "state.orch", "orch")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(jid),
  });
  const { code, stdout } = await folder.seaspray("run", "state.orchestrate_follow", jid);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^seaspray_master:\n-+\n +ID: local\n/)]);
});
