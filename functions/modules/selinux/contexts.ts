import { pick } from "es-toolkit";
import {
  CONTENT_LIMITS,
  defineFunction,
  defineState,
  Dict,
  type FactReader,
  askHost,
  linesOf,
  proberOf,
  READS,
  reporting,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { defineQuery, planCommand } from "../shared/one-command.ts";
import { listingFact, modeFact, optionWords, semanage } from "./facts.ts";

const FILE_TYPES = {
  a: "all files",
  f: "regular file",
  d: "directory",
  c: "character device",
  b: "block device",
  s: "socket",
  l: "symbolic link",
  p: "named pipe",
} as const;

const LINE = new RegExp(`^(\\S.*?) +(${Object.values(FILE_TYPES).join("|")}) +(\\S+)\\s*$`);

const fileType = z.enum(
  Object.keys(FILE_TYPES) as (keyof typeof FILE_TYPES)[],
  "must be one of a, f, d, c, b, s, l and p",
);

const ruleArguments = z.object({
  name: text.describe("A pattern for paths, such as /srv/www(/.*)?."),
  filetype: fileType.default("a").describe("a for all files, or one of f, d, c, b, s, l and p."),
  sel_type: text.nullish().describe("The SELinux type."),
  sel_user: text.nullish().describe("The SELinux user."),
  sel_level: text.nullish().describe("The MLS range."),
});

type Context = Record<"sel_user" | "sel_role" | "sel_type" | "sel_level", string>;
type Rule = Context & { filespec: string; filetype: string };

function contextOf(written: string): Context {
  if (written === "<<None>>") return { sel_user: "", sel_role: "", sel_type: "<<none>>", sel_level: "" };
  const [sel_user = "", sel_role = "", sel_type = "", ...level] = written.split(":");
  return { sel_user, sel_role, sel_type, sel_level: level.join(":") };
}

/** Finds the rule in force for a pattern. A local rule is listed after the one of the policy that it overrides. */
async function ruleFor(
  name: string,
  type: keyof typeof FILE_TYPES | null | undefined,
  host: FactReader,
): Promise<Rule | undefined> {
  const rows = (await host.read(listingFact(["fcontext", "--list", "--noheading"]))).map(
    (line) => LINE.exec(line) ?? [],
  );
  const [, , filetype, context] =
    rows.findLast(([, spec, listed]) => spec === name && (!type || listed === FILE_TYPES[type])) ?? [];
  return context === undefined ? undefined : { filespec: name, filetype: filetype!, ...contextOf(context) };
}

const fits = (rule: Rule, wanted: Partial<Record<keyof Context, string | null>>): boolean =>
  (["sel_type", "sel_user", "sel_level"] as const).every((key) => !wanted[key] || wanted[key] === rule[key]);

export const fcontextPresent = defineState("selinux.fcontext_policy_present", {
  summary: "Adds a rule that gives paths a context. It relabels no file.",
  args: ruleArguments.extend({ sel_type: text.describe("The SELinux type.") }),
  manages: () => [],
  probe: ({ name, filetype }, host) => ruleFor(name, filetype, host),
  plan(args, rule) {
    const { name, sel_type } = args;
    const filetype = FILE_TYPES[args.filetype];
    if (rule && fits(rule, args)) {
      return unchanged(
        `SELinux policy for "${name}" already present with specified filetype "${filetype}" and sel_type "${sel_type}".`,
      );
    }
    const options = optionWords({ ftype: args.filetype, type: sel_type, seuser: args.sel_user, range: args.sel_level });
    return planCommand(semanage(["fcontext", rule ? "--modify" : "--add", ...options, "--", name]), {
      preview: `SELinux policy for "${name}" would be set to ${sel_type}`,
      done: `SELinux policy for "${name}" set to ${sel_type}`,
      failed: "Error adding new rule",
      changes: Dict.of({
        old: new Dict(rule ? [[name, Dict.of({ sel_type: rule.sel_type })]] : []),
        new: new Dict([[name, Dict.of({ filetype, sel_type })]]),
      }),
    });
  },
});

export const fcontextAbsent = defineState("selinux.fcontext_policy_absent", {
  summary: "Removes a local rule that gives paths a context.",
  args: ruleArguments,
  manages: () => [],
  probe: ({ name, filetype }, host) => ruleFor(name, filetype, host),
  plan(args, rule) {
    const { name, filetype } = args;
    if (!rule || !fits(rule, args)) {
      return unchanged(
        `SELinux policy for "${name}" already absent with specified filetype "${filetype}" and sel_type "${args.sel_type ?? "None"}".`,
      );
    }
    return planCommand(semanage(["fcontext", "--delete", `--ftype=${filetype}`, "--", name]), {
      preview: `SELinux policy for "${name}" would be removed`,
      done: `SELinux policy for "${name}" removed`,
      failed: "Error removing policy",
      changes: Dict.of({ old: new Dict([[name, Dict.of(rule)]]), new: new Dict() }),
      previewsChanges: true,
    });
  },
});

const labelArguments = z.object({
  name: text.pipe(z.string().startsWith("/", "must be an absolute path")).describe("The file or directory."),
  recursive: truthy.default(false).describe("Everything below it too."),
});

const mislabelledFact = defineQuery({
  describe: ({ name }: z.output<typeof labelArguments>) => `check the context of ${name}`,
  skipsRecheck: true,
  timeLimits: CONTENT_LIMITS,
  ask: ({ name, recursive }) => sh`restorecon -n -v ${recursive ? ["-R"] : []} ${name}`,
  parse: (output) => output,
});

/** Gives, for each file that restorecon would relabel, the parts of its context that differ. */
function relabellings(listing: string): Dict {
  return new Dict(
    linesOf(listing).flatMap((line) => {
      const [, path, from, to] =
        /^Would relabel (.*) from (.*) to (\S+)$/.exec(line) ??
        /^restorecon reset (.*) context (.*)->(\S+)$/.exec(line) ??
        [];
      if (path === undefined) return [];
      const [before, after] = [contextOf(from!), contextOf(to!)];
      const keys = (Object.keys(before) as (keyof Context)[]).filter((key) => before[key] !== after[key]);
      return [[path, Dict.of({ old: Dict.of(pick(before, keys)), new: Dict.of(pick(after, keys)) })] as const];
    }),
  );
}

export const fcontextApplied = defineState("selinux.fcontext_policy_applied", {
  summary: "Gives files the contexts that the policy has for them.",
  args: labelArguments,
  probe: async (args, host) =>
    (await host.read(modeFact())) === "Disabled" ? undefined : host.read(mislabelledFact(args)),
  plan({ name, recursive }, listing) {
    if (listing === undefined) {
      return reporting({
        result: true,
        comment: `${name} was not relabelled`,
        warnings: ["SELinux is disabled, so restorecon does nothing."],
      });
    }
    const changes = relabellings(listing);
    if (changes.size === 0) return unchanged(`SElinux policies are already applied for filespec "${name}"`);
    return planCommand(sh`restorecon -F ${recursive ? ["-R"] : []} ${name}`, {
      preview: `${name} would be relabelled`,
      done: `${name} was relabelled`,
      failed: `Failed to relabel ${name}`,
      changes,
    });
  },
});

export const contextFunctions = [
  defineFunction("selinux.fcontext_get_policy", {
    ...READS,
    summary: "The rule for a pattern of paths, or None.",
    args: ruleArguments.extend({ filetype: fileType.nullish().describe("One of a, f, d, c, b, s, l and p.") }),
    async run(args, context) {
      const rule = await ruleFor(args.name, args.filetype, proberOf(context));
      return rule && fits(rule, args) ? Dict.of(rule) : null;
    },
  }),
  defineFunction("selinux.fcontext_policy_is_applied", {
    ...READS,
    summary: "What restorecon would change. It is empty if the contexts are right.",
    args: labelArguments,
    run: async (args, context) => (await askHost(context, mislabelledFact(args))).trimEnd(),
  }),
];
