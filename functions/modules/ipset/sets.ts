import { defineState, type FactReader, linesOf, refusal, sh, text, truthy, unchanged, z } from "../api.ts";
import { type Backup, changed, planFirewallChange } from "../shared/firewall/change.ts";
import { defineQuery, planCommand } from "../shared/one-command.ts";

export const setName = text
  .pipe(z.string().regex(/^[^-\s"][^\s"]*$/, "must be the name of a set"))
  .describe("The set.");
export const family = z
  .enum(["ipv4", "ip4", "ipv6", "ip6"], "must be ipv4 or ipv6")
  .default("ipv4")
  .describe("ipv4 or ipv6.");

export interface IpSet {
  type: string;
  /** The line of `ipset save` that makes the set. */
  definition: string;
  /** What follows the set's name in each line that adds a member. */
  members: string[];
}

export function setsIn(saved: string): IpSet[] {
  const sets: IpSet[] = [];
  for (const line of linesOf(saved)) {
    const [command, , ...rest] = line.split(" ");
    if (command === "create") sets.push({ type: rest[0]!, definition: line, members: [] });
    else if (command === "add") sets.at(-1)?.members.push(rest.join(" "));
  }
  return sets;
}

/** It is not asked again before an action, because the members' timeouts and counters change all the time. */
const setFact = defineQuery({
  describe: (name: string) => `list the set ${name}`,
  skipsRecheck: true,
  ask: (name) => sh`names=$(ipset list -n) || exit
    printf '%s\n' "$names" | grep -qxF -- ${name} || exit 0
    ipset save ${name}`,
  parse: (output) => setsIn(output)[0],
});

export const readSet = (name: string, host: FactReader): Promise<IpSet | undefined> => host.read(setFact(name));

export const backupOf = (name: string): Backup => ({
  print: sh`ipset save ${name}`,
  restore: sh`ipset flush ${name}; ipset -exist restore`,
});

const valued = (meaning: string): z.ZodType<string | null | undefined> => text.nullish().describe(meaning);
const switched = (meaning: string): z.ZodType<boolean> => truthy.default(false).describe(meaning);

const createOptions = z.object({
  comment: switched("Let members have comments."),
  counters: switched("Count each member's packets."),
  skbinfo: switched("Let members have marks, priorities and queues."),
  range: valued("For a bitmap: the addresses or ports that it can hold."),
  netmask: valued("Keep networks of this prefix length in place of addresses."),
  markmask: valued("For hash:ip,mark: the bits of the mark that count."),
  hashsize: valued("The first size of the hash."),
  maxelem: valued("The most members of a hash."),
  size: valued("The most members of a list."),
  timeout: valued("The seconds for which a member stays by default."),
});

export const setPresent = defineState("ipset.set_present", {
  summary: "Makes a set. One that exists is left as it is.",
  args: z.object({
    name: setName,
    set_type: text
      .pipe(z.string().regex(/^(bitmap|hash|list):[a-z,]+$/, "must be a type such as hash:net"))
      .describe("Such as hash:net."),
    family,
    ...createOptions.shape,
  }),
  probe: ({ name }, host) => readSet(name, host),
  plan(args, set) {
    const { name, set_type: type } = args;
    const version =
      type.startsWith("hash:") && type !== "hash:mac" ? ["family", args.family.endsWith("6") ? "inet6" : "inet"] : [];
    if (set) {
      const isAsWanted = `${set.definition} `.startsWith(`${["create", name, type, ...version].join(" ")} `);
      return isAsWanted
        ? unchanged(`ipset set ${name} already exists for ${args.family}`)
        : refusal(`The set ${name} has another type or family, which ipset cannot change: ${set.definition}`);
    }
    const options = createOptions.keyof().options.flatMap((key) => {
      const value = args[key];
      return typeof value === "string" ? [key, value] : value ? [key] : [];
    });
    return planCommand(sh`ipset create ${name} ${type} ${version} ${options}`, {
      preview: `ipset set ${name} would be added for ${args.family}`,
      done: `ipset set ${name} created successfully for ${args.family}`,
      failed: `Failed to create set ${name} for ${args.family}`,
      changes: changed(name),
    });
  },
});

const setArguments = z.object({ name: setName, family });

export const setAbsent = defineState("ipset.set_absent", {
  summary: "Removes a set, unless a rule uses it.",
  args: setArguments,
  probe: ({ name }, host) => readSet(name, host),
  plan({ name, family: of }, set) {
    if (!set) return unchanged(`ipset set ${name} for ${of} is already absent`);
    return planCommand(sh`ipset destroy ${name}`, {
      preview: `ipset set ${name} for ${of} would be removed`,
      done: `ipset set ${name} deleted successfully for family ${of}`,
      failed: `Failed to delete set ${name} for ${of}`,
      changes: changed(name),
    });
  },
});

export const flush = defineState("ipset.flush", {
  summary: "Removes all the members of a set.",
  args: setArguments,
  probe: ({ name }, host) => readSet(name, host),
  plan({ name, family: of }, set) {
    if (!set) return refusal(`ipset set ${name} does not exist for ${of}`);
    if (set.members.length === 0) return unchanged(`ipset set ${name} for ${of} is already empty`);
    return planFirewallChange({
      commands: [sh`ipset flush ${name}`],
      backups: [backupOf(name)],
      preview: `ipset entries in set ${name} for ${of} would be flushed`,
      done: `Flushed ipset entries from set ${name} for ${of}`,
      failed: `Failed to flush ipset entries from set ${name} for ${of}`,
      changes: () => changed(name),
    });
  },
});
