import { newFixture, PROFILES, ROSTER } from "./fixture.ts";
import { playJobs } from "./jobs-history.ts";
import { ORCHESTRATED, playOrchestrations } from "./orchestration-history.ts";
import { playProvisioning } from "./provisioning-history.ts";
import { playRestore, RESTORED_PROFILES } from "./restore-history.ts";
import { playResume } from "./resume-history.ts";
import { Stage, type Verdict } from "./stage.ts";

/**
 * Gives the function that plays the history of a seed. Of ten, two are about provisioning, two have a restore and one
 * has orchestrations.
 */
export async function prepare(): Promise<(seed: number, log?: (line: string) => void) => Promise<Verdict>> {
  const fleets = [await newFixture("ours", [1, 2, 3], ROSTER), await newFixture("theirs", [1], ROSTER)] as const;
  const cloud = await newFixture("cloud", [1, 2], PROFILES);
  const restored = await newFixture("restored", [1, 2], RESTORED_PROFILES);
  const orchestrated = await newFixture("orchestrated", [1, 2], ORCHESTRATED);
  return async (seed, log) => {
    const stage = new Stage(seed, log);
    if (seed % 10 === 1) await playRestore(stage, restored);
    else if (seed % 10 === 3) await playResume(stage, cloud);
    else if (seed % 10 === 7) await playOrchestrations(stage, orchestrated);
    else await (seed % 5 === 0 ? playProvisioning(stage, cloud) : playJobs(stage, fleets));
    return stage.verdict;
  };
}
