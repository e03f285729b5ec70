import { median, range } from "es-toolkit";
import type { Site } from "./site.ts";
import { asRatio, withSpread } from "./table.ts";
import type { Tool } from "./tools.ts";

/** What every row is given. */
export interface Bench {
  site: Site;
  ours: Tool;
  floor: Tool;
  /** Each is missing if this machine lacks it. */
  saltSsh?: Tool;
  mitogen?: Tool;
  formula?: string;
  /** How often to measure what takes about a second, and what takes many. */
  runs: { quick: number; slow: number };
  /** The rows add what the chart should show. */
  charted: Map<string, Times>;
}

export class Times {
  readonly samples = new Map<Tool, number[]>();

  medianOf(tool: Tool): number {
    return median(this.samples.get(tool)!);
  }

  ratio(tool: Tool, to: Tool): number {
    return this.medianOf(tool) / this.medianOf(to);
  }

  /** Each tool's time, and how it compares with that of `base`. */
  against(base: Tool): string {
    const describe = ([tool, samples]: [Tool, number[]]): string =>
      `${tool.name} ${withSpread(samples)}${tool === base ? "" : `, ${asRatio(this.ratio(tool, base))}`}`;
    return Array.from(this.samples, describe).join("; ");
  }
}

/** The tools take turns, so that a slow minute of the machine falls on all of them. */
export async function race(
  tools: readonly (Tool | undefined)[],
  runsOf: (tool: Tool) => number,
  measure: (tool: Tool) => Promise<number>,
): Promise<Times> {
  const present = tools.filter((tool) => tool !== undefined);
  const times = new Times();
  for (const tool of present) times.samples.set(tool, []);
  const rounds = Math.max(...present.map(runsOf));
  for (const round of range(rounds)) {
    for (const [tool, samples] of times.samples)
      if (samples.length < (runsOf(tool) * (round + 1)) / rounds) samples.push(await measure(tool));
  }
  return times;
}

/** Races on hosts that the first tool has converged. The others must then find nothing to change. */
export async function raceUnchanged(
  tools: readonly (Tool | undefined)[],
  work: Parameters<Tool["run"]>[0],
  { runs }: Bench,
): Promise<Times> {
  const unchanged = async (tool: Tool): Promise<number> => {
    const { seconds, changes } = await tool.run(work);
    if (changes > 0) throw new Error(`${tool.name} made ${changes} change(s) where there should be none.`);
    return seconds;
  };
  await tools[0]!.run(work);
  // Not timed: it leaves salt-ssh's bundle on the hosts, and every tool's caches warm.
  await race(tools, () => 1, unchanged);
  return race(tools, ({ isPeer }) => (isPeer ? runs.slow : runs.quick), unchanged);
}
