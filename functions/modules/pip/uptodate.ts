import { defineState, Dict, type FactReader, fail, unchanged, z } from "../api.ts";
import { changesBetween } from "../pkg/reports.ts";
import { askPip, binEnv, type Distributions, distributionsIn, pipArguments, type Place, upgrading } from "./pip.ts";

export const placeArguments = z.object({
  bin_env: binEnv,
  ...pipArguments.pick({ user: true, cwd: true, runas: true }).shape,
});

const outdatedList = z.array(z.object({ name: z.string(), latest_version: z.string(), latest_filetype: z.string() }));

/** Lists the packages that have a newer version. pip only warns of an index that it cannot reach, and lists none. */
export async function outdatedIn(place: Place, host: FactReader): Promise<z.output<typeof outdatedList>> {
  const { isWhole, output } = await askPip(place, ["list", "--outdated", "--format=json", "--no-cache-dir"], host);
  const list = /^\[.*\]$/m.exec(output)?.[0];
  const trouble = /^.*(Could not fetch URL|Retrying \(Retry\(total=0).*$/m.exec(output)?.[0];
  if (!isWhole || !list || trouble) fail(`Could not list the upgrades: ${trouble ?? output.trim()}`);
  return outdatedList.parse(JSON.parse(list));
}

export const versionsOf = (distributions: Distributions): Map<string, string> =>
  new Map(Array.from(distributions?.values() ?? [], ({ name, version }) => [name, version]));

export const uptodate = defineState("pip.uptodate", {
  summary: "Keeps all the Python packages at their newest versions.",
  args: placeArguments.extend({ use_vt: pipArguments.shape.use_vt }),
  async probe(args, host) {
    await host.turn();
    return { outdated: await outdatedIn(args, host), before: await distributionsIn(args, host) };
  },
  plan(args, { outdated, before }) {
    const isCurrent = "System is already up-to-date.";
    if (outdated.length === 0) return unchanged(isCurrent);
    const names = outdated.map(({ name }) => name);
    const run = upgrading(names, args);
    return {
      actions: [run.action],
      preview: () => ({ result: null, comment: "System update will be performed" }),
      async conclude([reply], host) {
        const complaint = run.complaint(reply);
        const changes = changesBetween(versionsOf(before), versionsOf(await distributionsIn(args, host)));
        if (complaint) return { result: false, comment: `Upgrade failed. ${complaint}`, changes };
        if (changes.size === 0) return { result: true, comment: `Other packages hold these back: ${names.join(", ")}` };
        // Salt's changes are the whole return of its pip.upgrade.
        return {
          result: true,
          comment: "Upgrade successful.",
          changes: Dict.of({ changes, result: true, comment: "" }),
        };
      },
    };
  },
});
