import {
  defineState,
  type FactReader,
  fail,
  linesOf,
  listOf,
  type Plan,
  refusal,
  type StateFunction,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { dnf, dnfOrYum, flagsOf, scopeOf } from "./dnf.ts";
import { type Download, downloadChanges, downloadsOf } from "./downloads.ts";
import type { Inventory } from "./manager.ts";
import { compareRpm } from "./ordering.ts";
import { installArguments, packageArguments, survey, UNSUPPORTED } from "./packages.ts";
import { afterPreparing, changesBetween, refreshing, withEnvironment, withReplies } from "./reports.ts";
import { defineFlaggedFact, when } from "./tools.ts";

/** A package version that an advisory asks for. */
interface Fix {
  advisory: string;
  name: string;
  version: string;
}

/** Reads `updateinfo list`. Its columns differ between releases of dnf, so the package is found by its form. */
export function fixesIn(output: string): Fix[] {
  return linesOf(output).flatMap((line) => {
    const [, advisory, name, version] =
      /^(?:i )?\s*(\S+)\s.*?\s(\S+)-(?:0:)?([^\s-]+-[^\s-]+)\.\w+(?:\s|$)/.exec(line) ?? [];
    return advisory && name && version ? [{ advisory, name, version }] : [];
  });
}

/** The fixes for the installed packages, whether or not they have been applied. */
const fixesFact = defineFlaggedFact<Fix[]>((flags) => ({
  describe: () => "list the advisories",
  ask: () => dnf(["-q", ...flags, "updateinfo", "list", "--all"]),
  parse: (output) => [fixesIn(output.toString())],
}));

const advisory = text.pipe(z.string().regex(/^\w[\w:.-]*$/, "must be the ID of an advisory"));

const common = z.object({
  name: text.describe("The advisory's ID, unless advisory_ids is given."),
  advisory_ids: listOf(advisory).optional().describe("Several advisories."),
  ...installArguments.omit({ update_holds: true }).shape,
  env: packageArguments.shape.env,
});
type Arguments = z.output<typeof common> & { downloadonly?: boolean };

function definePatch(name: string, summary: string, args: z.ZodObject, isDownload: boolean): StateFunction {
  return defineState(name, {
    summary,
    args: args as typeof common,
    unsupported: UNSUPPORTED.filter((argument) => argument !== "downloadonly"),
    async probe(given, host) {
      const { manager } = await survey([], host);
      if (manager !== dnfOrYum) fail(`The ${name} state is not available on this platform`);
      return refreshing(given, manager, await host.turn());
    },
    plan(given, refresh) {
      if (given.advisory_ids?.length === 0) return unchanged("No advisory ids provided");
      return afterPreparing(refresh, (host) =>
        planPatches(isDownload ? { ...given, downloadonly: true } : given, host),
      );
    },
  });
}

export const advisoryStates = [
  definePatch(
    "pkg.patch_installed",
    "dnf: keeps the fixes of advisories installed.",
    common.extend({ downloadonly: truthy.default(false).describe("Only download them.") }),
    false,
  ),
  definePatch("pkg.patch_downloaded", "dnf: keeps the fixes of advisories in the cache.", common, true),
];

interface Holdings {
  inventory: Inventory;
  downloads: Download[];
}

/** Lists the advisories that ask for a newer version of an installed package than the host has. */
function pendingAmong(fixes: readonly Fix[], { inventory, downloads }: Holdings): string[] {
  const pending = fixes.filter(({ name, version }) => {
    const installed = inventory.get(name)?.split(",") ?? [];
    const held = [...installed, ...downloads.filter((one) => one.name === name).map((one) => one.version)];
    return installed.length > 0 && held.every((one) => compareRpm(one, version) < 0);
  });
  return [...new Set(pending.map((fix) => fix.advisory))];
}

async function planPatches(given: Arguments, host: FactReader): Promise<Plan> {
  const { downloadonly: isDownload } = given;
  const holdingsOf = async (reader: FactReader): Promise<Holdings> => ({
    inventory: await reader.read(dnfOrYum.inventory),
    downloads: isDownload ? await downloadsOf(dnfOrYum, reader) : [],
  });
  const wanted = given.advisory_ids ?? [given.name];
  const fixes = (await host.read(fixesFact(scopeOf(given)))).filter((fix) => wanted.includes(fix.advisory));
  const unknown = wanted.find((id) => !fixes.some((fix) => fix.advisory === id));
  if (unknown !== undefined) return refusal(`Advisory id "${unknown}" not found for any installed package`);
  const before = await holdingsOf(host);
  const pending = pendingAmong(fixes, before);
  const done = isDownload ? "downloaded" : "installed";
  if (pending.length === 0) return unchanged(`Advisory patch is not needed or related packages are already ${done}`);
  const words = ["upgrade", ...when(isDownload, "--downloadonly"), ...pending.map((id) => `--advisory=${id}`)];
  return {
    actions: [withEnvironment(dnf([...flagsOf(given), ...words]), given)],
    preview: () => ({
      result: null,
      comment: `The following advisory patches would be ${done}: ${pending.join(", ")}`,
    }),
    async conclude(replies, later) {
      const after = await holdingsOf(later);
      const failed = pendingAmong(fixes, after).join(", ");
      const changes = isDownload
        ? downloadChanges(before.downloads, after.downloads)
        : changesBetween(before.inventory, after.inventory);
      const comment = `The following advisory patches were ${failed ? "not " : ""}${done}: ${failed || pending.join(", ")}`;
      return withReplies({ result: !failed, comment, changes }, replies, isDownload ? "downloading" : "installing");
    },
  };
}
