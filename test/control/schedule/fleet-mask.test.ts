import { expect, test, vi } from "vitest";
import { maskForHosts } from "../../../functions/hosts/host-masks.ts";
import { paperFleet, pillarFiles } from "./fleet.ts";

vi.mock("../../../functions/hosts/host-masks.ts", { spy: true });

test("the fleet's pillar is masked once for a schedule command, and never for a plain scheduled apply", async () => {
  const fleet = await paperFleet(3, pillarFiles("password: correct-horse"));
  await fleet.add("*", "apply", { function: "state.apply", minutes: 5 });
  expect(maskForHosts).toHaveBeenCalledTimes(1);

  await fleet.pass(10);
  expect(await fleet.fired()).toHaveLength(2);
  expect(maskForHosts).toHaveBeenCalledTimes(1);
});
