import {
  type Command,
  defineState,
  type FactReader,
  fail,
  oneOrMany,
  refusal,
  refusedAtApply,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { changed, planFirewallChange } from "../shared/firewall/change.ts";
import { defineQuery } from "../shared/one-command.ts";
import { backupOf, family, readSet, setName, setsIn } from "./sets.ts";

const oneLine = text.pipe(z.string().regex(/^[^-\s][^\n\r]*$/, "must be one line, and start with no dash or space"));
const word = (meaning: string): z.ZodType<string | null | undefined> =>
  text
    .pipe(z.string().regex(/^[\w/:]+$/, "must be one word"))
    .nullish()
    .describe(meaning);

export const entryList = oneOrMany(oneLine).describe(
  "An entry or a list of them, such as 10.0.0.0/8. Its options may follow it.",
);

export const entryOptions = z.object({
  timeout: word("The seconds for which it stays. Unless that is 0, each run starts them again."),
  packets: word("The first value of its packet counter."),
  bytes: word("The first value of its byte counter."),
  skbmark: word("Its mark."),
  skbprio: word("Its priority."),
  skbqueue: word("Its queue."),
  nomatch: truthy.default(false).describe("Make it an exception."),
  comment: text
    .pipe(z.string().regex(/^[^"\n\r]*$/, "must hold no double quote or line break"))
    .nullish()
    .describe("A comment."),
});

const addressOf = (entry: string): string => entry.split(" ")[0]!;

function optionsOf(entry: string): Map<string, string> {
  const pairs = entry.slice(addressOf(entry).length).matchAll(/ +(?:nomatch|(\w+) +("[^"]*"|\S+))/g);
  return new Map(Array.from(pairs, ([, key = "nomatch", value = ""]) => [key, value]));
}

/** Adds the state's options to an entry, apart from those that it has itself. */
function withOptions(entry: string, options: z.output<typeof entryOptions>): string {
  const own = optionsOf(entry);
  const added = entryOptions.keyof().options.flatMap((key) => {
    const value = options[key];
    if (!value || own.has(key)) return [];
    return value === true ? [key] : [key, key === "comment" ? `"${value}"` : value];
  });
  return [entry, ...added].join(" ");
}

/**
 * The members that each entry stands for. ipset expands ranges and respells addresses, and its own test also succeeds
 * for an address inside a wider member. So each entry is added to a copy of the set, in a network namespace that exists
 * only for this command, and listed from there.
 */
const membersFact = defineQuery({
  describe: ({ name }: { name: string; definition: string; entries: string[] }) =>
    `have ipset read the entries for ${name}`,
  skipsRecheck: true,
  ask({ name, definition, entries }) {
    const steps = entries.flatMap((entry) => [`add ${name} ${entry}`, `save ${name}`, `flush ${name}`]);
    return sh`printf '%s\n' ${definition} ${steps} | unshare -n ipset restore`;
  },
  parse(output, { entries }) {
    const copies = setsIn(output);
    return copies.length === entries.length
      ? copies.map(({ members }) => members)
      : fail("ipset did not list every entry.");
  },
});

export interface Examined {
  entry: string;
  /** The set has each of the entry's members, with the entry's options. */
  isComplete: boolean;
  /** The entry's members that the set has. */
  held: string[];
}

/** Gives no answer if there is no such set. */
export async function examine(name: string, entries: string[], host: FactReader): Promise<Examined[] | undefined> {
  const set = await readSet(name, host);
  if (!set) return undefined;
  // The members of a list are other sets, which a copy would lack.
  const expanded =
    set.type === "list:set"
      ? entries.map((entry) => [addressOf(entry)])
      : await host.read(membersFact({ name, definition: set.definition, entries }));
  const current = new Map(set.members.map((member) => [addressOf(member), optionsOf(member)]));
  return entries.map((entry, index) => {
    const [members, given] = [expanded[index]!, optionsOf(entry)];
    const isRight = (member: string): boolean => {
      const [wanted, found] = [optionsOf(member), current.get(addressOf(member))];
      const compared = [...given.keys(), "nomatch"].filter((key) => key !== "packets" && key !== "bytes");
      return found !== undefined && compared.every((key) => found.get(key) === wanted.get(key));
    };
    const expires = Number(given.get("timeout") ?? 0) > 0;
    return {
      entry,
      isComplete: !expires && members.every(isRight),
      held: members.map(addressOf).filter((member) => current.has(member)),
    };
  });
}

const restoring = (lines: string[]): Command => sh`printf '%s\n' ${lines} | ipset -exist restore`;

const entryArguments = z.object({
  name: text.describe("A name for the state."),
  entry: entryList.nullish(),
  family,
  set_name: setName,
});
const NO_ENTRY = "ipset entry must be specified";

export const present = defineState("ipset.present", {
  summary: "Adds entries to a set.",
  args: entryArguments.extend(entryOptions.shape),
  probe: (args, host) =>
    examine(
      args.set_name,
      (args.entry ?? []).map((entry) => withOptions(entry, args)),
      host,
    ),
  plan({ name, entry: given, family: of, set_name: set }, found) {
    if (!given?.length) return refusal(NO_ENTRY);
    const entries = found ?? given.map((entry) => ({ entry, isComplete: false }));
    const comment = (verb: string): string =>
      entries
        .map(({ entry, isComplete }) =>
          isComplete
            ? `entry for ${addressOf(entry)} already in set ${set} for ${of}\n`
            : `entry ${entry} ${verb} to set ${set} for family ${of}\n`,
        )
        .join("");
    const missing = entries.filter(({ isComplete }) => !isComplete);
    if (missing.length === 0) return unchanged(comment(""));
    const failed = `Failed to add to set ${set} for family ${of}`;
    return refusedAtApply(
      found ? "" : `${failed}: Set ${set} does not exist`,
      planFirewallChange({
        commands: [restoring(missing.map(({ entry }) => `add ${set} ${entry}`))],
        backups: [backupOf(set)],
        preview: comment("would be added"),
        done: comment("added"),
        failed,
        changes: () => changed(name),
      }),
    );
  },
});

const absentArguments = entryArguments.extend({ entries: entryList.nullish().describe("More entries.") });

const addressesOf = ({ entry, entries }: z.output<typeof absentArguments>): string[] =>
  [...(entry ?? []), ...(entries ?? [])].map(addressOf);

export const absent = defineState("ipset.absent", {
  summary: "Removes entries from a set, whatever their options.",
  args: absentArguments,
  probe: (args, host) => examine(args.set_name, addressesOf(args), host),
  plan(args, found) {
    const { name, family: of, set_name: set } = args;
    const entries = found ?? addressesOf(args).map((entry) => ({ entry, held: [] }));
    if (entries.length === 0) return refusal(NO_ENTRY);
    const comment = (verb: string): string =>
      entries
        .map(
          ({ entry, held }) =>
            `ipset entry ${held.length > 0 ? `${entry} ${verb} from` : `for ${entry} not present in`} set ${set} for ${of}\n`,
        )
        .join("");
    const going = entries.flatMap(({ held }) => held);
    if (going.length === 0) return unchanged(comment(""));
    return planFirewallChange({
      commands: [restoring(going.map((member) => `del ${set} ${member}`))],
      backups: [backupOf(set)],
      preview: comment("would be removed"),
      done: comment("removed"),
      failed: `Failed to delete ipset entry from set ${set} for ${of}`,
      changes: () => changed(name),
    });
  },
});
