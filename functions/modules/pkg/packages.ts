import { z } from "zod";
import { anyValue, text } from "../../engine/arguments.ts";
import type { Prober } from "../../engine/define-state.ts";
import { failureAmong, reasonOf, type Report } from "../../engine/plan.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { matchesGlob } from "../../match/glob.ts";
import type { CommandResult } from "../../ssh/shell.ts";
import { str } from "../../values/repr.ts";
import { Dict, type Value } from "../../values/value.ts";
import { apt } from "./apt.ts";
import type { Inventory, Package, PackageManager } from "./manager.ts";

/** By the `os_family` grain. */
const MANAGERS = new Map([["Debian", apt]]);

const version = anyValue
  .transform((given) => str(given ?? "").replace(/^==?\s*/, ""))
  .refine((written) => written !== "latest" && /^[\w.+~:*?-]*$/.test(written), {
    error: 'must be an exact version or a wildcard, since "latest" and comparisons are not supported',
  })
  .transform((written) => written || undefined);

const entriesOf = (given: Value): unknown[] =>
  [given]
    .flat()
    .flatMap((item): unknown =>
      item instanceof Dict ? Array.from(item, ([name, asked]) => ({ name, version: asked })) : { name: item },
    );

export const packageArguments = z.object({
  name: text.describe("The package, unless pkgs is given."),
  version: version.optional().describe("Its exact version, which may hold wildcards."),
  pkgs: anyValue
    .refine((given) => given !== null)
    .transform(entriesOf)
    .pipe(z.array(z.object({ name: text, version: version.optional() })))
    .optional()
    .describe('Several packages, each a name or "name: version".'),
});

export interface Survey {
  manager: PackageManager;
  inventory: Inventory;
  /** Those that the state names. */
  packages: Package[];
}

export async function survey(args: z.output<typeof packageArguments>, host: Prober): Promise<Survey> {
  const grains = await host.grains();
  const family = str(grains.get("os_family") ?? null);
  const manager = MANAGERS.get(family);
  if (!manager) {
    const cause = `Packages are not supported on the ${family} family, only on ${[...MANAGERS.keys()].join(", ")}.`;
    throw new DiagnosticError({ code: "unsupported-family", cause });
  }
  const packages = (args.pkgs ?? [args]).map(({ name, version: asked }) => {
    if (!manager.isName(name))
      throw new DiagnosticError({ code: "bad-package", cause: `"${name}" is not a package name.` });
    return { name: manager.normalize(name, str(grains.get("osarch") ?? "")), version: asked };
  });
  return { manager, packages, inventory: await host.read(manager.inventory) };
}

/** As in Salt, a version that names no epoch matches any. */
export function fits(asked: string | undefined, actual: string): boolean {
  return asked === undefined || [actual, actual.replace(/^\d+:/, "")].some((form) => matchesGlob(asked, form));
}

export function isInstalled({ name, version: asked }: Package, inventory: Inventory): boolean {
  const installed = inventory.get(name);
  return installed !== undefined && fits(asked, installed);
}

/** Every package that differs, dependencies included. */
export function changesBetween(before: Inventory, after: Inventory): Dict {
  const names = [...new Set([...after.keys(), ...before.keys()])].filter(
    (name) => before.get(name) !== after.get(name),
  );
  return new Dict(names.map((name) => [name, Dict.of({ old: before.get(name) ?? "", new: after.get(name) ?? "" })]));
}

/** Adds what the manager had to say. If it failed, that replaces `report`'s comment. */
export function withReplies(report: Report, replies: readonly CommandResult[], doing: string): Report {
  const failed = failureAmong(replies);
  const notes = replies.map(({ stdout }) => stdout.toString().trim()).filter(Boolean);
  const comment = failed ? `Problem encountered ${doing} package(s). ${detailsOf(failed)}` : str(report.comment);
  return { ...report, result: !failed && report.result, comment: [comment, ...notes].join("\n") };
}

function detailsOf(failed: CommandResult): string {
  return `Additional info follows:\n\nerrors:\n    - ${reasonOf(failed).replaceAll("\n", "\n      ")}`;
}
