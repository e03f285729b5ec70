import {
  anyValue,
  DiagnosticError,
  Dict,
  type FactReader,
  oneOrMany,
  str,
  text,
  truthy,
  Tuple,
  type Value,
  z,
} from "../api.ts";
import { commandOptions } from "../cmd/options.ts";
import { apk } from "./apk.ts";
import { apt } from "./apt.ts";
import { dnfOrYum } from "./dnf.ts";
import type { Inventory, PackageManager } from "./manager.ts";
import { fits, isVersionSpec, type VersionRules } from "./versions.ts";

/** The package managers, by the `os_family` grain. */
const MANAGERS = new Map([
  ["Debian", apt],
  ["RedHat", dnfOrYum],
  ["Alpine", apk],
]);

export const LATEST = "latest";

export interface Package {
  name: string;
  /** The version that is asked for. Any will do when it is omitted. */
  version?: string;
}

const version = anyValue
  .transform((given) => str(given ?? "").replace(/^==?\s*/, "") || undefined)
  .refine((written) => written === undefined || isVersionSpec(written), {
    error: 'must be a version, such as 1.2-3, 1.2*, ">=1.2,<2" or latest',
  });

/** Builds the schema for a list of names, or of mappings from a name to `field`. */
export function entriesWith(field: string): z.ZodType<unknown[], Value> {
  const entriesOf = (item: Value): unknown =>
    item instanceof Dict ? Array.from(item, ([name, value]) => ({ name, [field]: value })) : { name: item };
  return anyValue
    .refine((given) => given !== null)
    .transform((given) => (given instanceof Tuple ? given.items : [given].flat()).flatMap(entriesOf));
}

export const packageArguments = z.object({
  name: text.describe("The package, unless pkgs is given."),
  version: version.optional().describe("Exact, with wildcards, comparisons joined by commas, or latest."),
  pkgs: entriesWith("version")
    .pipe(z.array(z.object({ name: text, version: version.optional() })))
    .optional()
    .describe('Several packages, each a name or "name: version".'),
  ignore_epoch: z.boolean("must be True or False").optional().describe("By default, if the version has no epoch."),
  env: commandOptions.shape.env,
  normalize: truthy.default(true).describe("False keeps the host's architecture at the end of a name."),
});

const repositories = oneOrMany(text).transform((names) => names.flatMap((name) => name.split(",")).filter(Boolean));

export const scopeArguments = z.object({
  fromrepo: text.optional().describe("apt: the release to prefer. dnf: the only repository to use."),
  enablerepo: repositories.optional().describe("dnf: disabled repositories to use."),
  disablerepo: repositories.optional().describe("dnf: repositories to leave out."),
  disableexcludes: text.optional().describe("dnf: whose excludes to set aside: all, main or a repository."),
  repo: text.optional().describe("The older name of fromrepo."),
});

export const installArguments = z.object({
  ...scopeArguments.shape,
  refresh: anyValue.default(null).describe("Whether to update the index first. By default, once a run."),
  install_recommends: truthy.default(true).describe("apt: install recommended packages too."),
  skip_verify: truthy.default(false).describe("Install packages whose signatures cannot be checked."),
  force_conf_new: truthy.default(false).describe("apt: replace configuration files with the package's."),
  update_holds: truthy.default(false).describe("Change held packages too, and hold them again."),
  force_yes: truthy.default(false).describe("apt: allow downgrades, unsigned, held and essential packages."),
  resolve_capabilities: anyValue.optional().describe("Accepted. It is for SUSE."),
});

/** The arguments that Salt honours on some family of hosts, and that we refuse. */
export const UNSUPPORTED = [
  ..."runas debconf cache_valid_time downloadonly download_only".split(" "),
  ..."setopt branch diff_attr exclude securitylevel".split(" "),
];

export interface PackageHost extends FactReader {
  grains(): Promise<Dict>;
}

export function managerOf(grains: Dict): PackageManager {
  const family = str(grains.get("os_family") ?? null);
  const manager = MANAGERS.get(family);
  if (manager) return manager;
  const cause = `Packages are not supported on the ${family} family, only on ${[...MANAGERS.keys()].join(", ")}.`;
  throw new DiagnosticError({ code: "unsupported-family", cause });
}

export interface Survey<Item extends Package = Package> {
  manager: PackageManager;
  inventory: Inventory;
  /** The packages that the state names, spelt as the inventory would spell them. */
  packages: Item[];
}

export async function survey<Item extends Package>(
  named: readonly Item[],
  host: PackageHost,
  { normalize = true } = {},
): Promise<Survey<Item>> {
  const grains = await host.grains();
  const manager = managerOf(grains);
  const packages = named.map((item) => {
    if (manager.isName(item.name))
      return normalize ? { ...item, name: manager.normalize(item.name, str(grains.get("osarch") ?? "")) } : item;
    const fix = /[=<>]/.test(item.name) ? 'Give a version as "name: version", or in "version".' : undefined;
    throw new DiagnosticError({ code: "bad-package", cause: `"${item.name}" is not a package name.`, fix });
  });
  return { manager, packages, inventory: await host.read(manager.inventory) };
}

export function packagesOf({ name, version: asked, pkgs }: Package & { pkgs?: Package[] }): Package[] {
  return pkgs ?? [{ name, version: asked }];
}

/** Lists the versions of a package that are installed and fit what was asked for. */
export function installedVersions(
  { name, version: asked }: Package,
  inventory: Inventory,
  rules: VersionRules,
): string[] {
  return (inventory.get(name)?.split(",") ?? []).filter((installed) => fits(asked, installed, rules));
}

/** Returns the candidate if it is newer than what is installed, or if nothing is installed. */
export function upgradeOf(
  name: string,
  candidate: string | undefined,
  { manager, inventory }: Survey,
): string | undefined {
  const installed = inventory.get(name)?.split(",").at(-1);
  return candidate && (!installed || manager.compare(candidate, installed) > 0) ? candidate : undefined;
}

export const namesOf = (packages: readonly { name: string }[]): string[] => packages.map(({ name }) => name);
