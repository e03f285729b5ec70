import { defineState, type FactReader, fail, listOf, type Plan, refusal, text, unchanged, z } from "../api.ts";
import { dnf, dnfOrYum, scopeOf } from "./dnf.ts";
import type { Scope } from "./manager.ts";
import { installArguments, packageArguments, type Survey, survey, UNSUPPORTED } from "./packages.ts";
import { afterPreparing, changesBetween, refreshing, withReplies } from "./reports.ts";
import { installing } from "./targets.ts";
import { defineFlaggedFact } from "./tools.ts";

/** What a group lists, under headings in lower case, such as "mandatory packages" or "optional groups". */
type Listing = ReadonlyMap<string, string[]>;

/**
 * Reads `group info`. dnf 4 and yum put the members below their heading, and yum marks them with a sign. dnf 5 puts the
 * first beside it, and a colon before each. Gives nothing if no group is described.
 */
export function listingIn(output: string): Listing | undefined {
  const listing = new Map<string, string[]>();
  let members: string[] | undefined;
  for (const line of output.split("\n")) {
    const heading = /^\s*(\w+ (?:packages|groups)) *:(.*)/i.exec(line);
    if (heading) {
      const key = heading[1]!.toLowerCase();
      members = listing.get(key) ?? [];
      listing.set(key, members);
    } else if (/^ ?\w/.test(line)) members = undefined;
    const member = (heading?.[2] ?? line).replace(/^[\s:=+-]+/, "").trim();
    if (member) members?.push(member);
  }
  return /^(Group|Environment Group|Id) *:/m.test(output) ? listing : undefined;
}

const listingFact = defineFlaggedFact<Listing | undefined>((words) => ({
  describe: () => `look up the group ${words.at(-1)}`,
  ask: () => dnf(["-q", ...words]),
  parse: (output) => [listingIn(output.toString())],
}));

/** Lists a group's packages. An environment has those of the groups that dnf would install with it. */
async function membersOf(name: string, scope: Scope, host: FactReader, seen: readonly string[] = []): Promise<Listing> {
  const listing = await host.read(listingFact([...scopeOf(scope), "group", "info", name]));
  if (!listing) return fail(`Group '${name}' not found`);
  const inner = ["mandatory groups", "default groups"].flatMap((heading) => listing.get(heading) ?? []);
  const listings = await Promise.all(
    inner
      .filter((group) => ![name, ...seen].includes(group))
      .map((group) => membersOf(group, scope, host, [name, ...seen])),
  );
  const all = (heading: string): [string, string[]] => [
    heading,
    [listing, ...listings].flatMap((one) => one.get(heading) ?? []),
  ];
  return new Map(["mandatory packages", "default packages", "optional packages"].map(all));
}

const args = z.object({
  name: text.pipe(z.string().regex(/^[^-]/, "must be a group's name or ID")).describe("The group's name or ID."),
  skip: listOf(text).default([]).describe("Default packages to leave out."),
  include: listOf(text).default([]).describe("Further packages, such as the group's optional ones."),
  ...installArguments.shape,
  refresh: installArguments.shape.refresh.default(false).describe("Update the index first."),
  env: packageArguments.shape.env,
});

export const groupInstalled = defineState("pkg.group_installed", {
  summary: "dnf: keeps the mandatory and default packages of a group installed.",
  args,
  unsupported: UNSUPPORTED,
  async probe(given, host) {
    const included = given.include.map((name) => ({ name }));
    const found = await survey(included, host);
    if (found.manager !== dnfOrYum) fail("pkg.group_install not available for this platform");
    return { ...found, refresh: refreshing(given, found.manager, await host.turn()) };
  },
  plan: (given, found) => afterPreparing(found.refresh, (host) => planGroup(given, found, host)),
});

async function absentAmong(names: readonly string[], host: FactReader): Promise<string[]> {
  const inventory = await host.read(dnfOrYum.inventory);
  const isThere = await Promise.all(
    names.map(async (name) => inventory.has(name) || host.read(dnfOrYum.isProvided(name))),
  );
  return names.filter((_name, index) => !isThere[index]);
}

async function planGroup(given: z.output<typeof args>, found: Survey, host: FactReader): Promise<Plan> {
  const { name, skip } = given;
  const members = await membersOf(name, given, host);
  const mandatory = members.get("mandatory packages")!;
  const needed = mandatory.filter((member) => skip.includes(member));
  if (needed.length > 0) return refusal(`The following mandatory packages cannot be skipped: ${needed.join(", ")}`);
  const usual = members.get("default packages")!.filter((member) => !skip.includes(member));
  const missing = await absentAmong(
    [...new Set([...mandatory, ...usual, ...found.packages.map((one) => one.name)])],
    host,
  );
  if (missing.length === 0) return unchanged(`Group '${name}' is already installed`);
  const isPartial = [...members.values()].flat().some((member) => found.inventory.has(member));
  const targets = missing.map((member) => ({ name: member, change: "install", choice: "any" }) as const);
  return {
    actions: [await installing(targets, found, given, host)],
    preview: () => ({
      result: null,
      comment: `Group '${name}' ${isPartial ? "is partially installed and will be updated" : "will be installed"}`,
    }),
    async conclude(replies, later) {
      const changes = changesBetween(found.inventory, await later.read(found.manager.inventory));
      const failed = (await absentAmong(missing, later)).join(", ");
      const comment = failed
        ? `Failed to install the following packages: ${failed}`
        : `Group '${name}' was ${isPartial ? "updated" : "installed"}`;
      return withReplies({ result: !failed, comment, changes }, replies, "installing");
    },
  };
}
