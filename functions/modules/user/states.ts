/**
 * The `user` states and functions. For `user.present`, `arguments.ts` has the
 * arguments, `account.ts` reads the account, `differences.ts` compares the two, and `actions.ts` builds the commands.
 * `removal.ts` has the command of `user.absent`. Most functions that only read are in `info.ts`, and the others are in
 * `functions.ts`.
 */
import {
  type CommandResult,
  defineState,
  Dict,
  equals,
  type FactReader,
  failureAmong,
  type Plan,
  reasonOf,
  refusal,
  type Report,
  str,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { membershipFact, type User } from "../shared/accounts/facts.ts";
import { accountName, groupByNameOrId, localOnly, userNamed } from "../shared/accounts/names.ts";
import { userFact } from "../shared/file/facts.ts";
import { type Account, AGEING, readAccount } from "./account.ts";
import { changes, creation } from "./actions.ts";
import { type PresentArguments, presentArguments } from "./arguments.ts";
import { type Differences, differencesOf } from "./differences.ts";
import { describeUser } from "./info.ts";
import { removal } from "./removal.ts";

const REDACTED = "XXX-REDACTED-XXX";

export const userPresent = defineState("user.present", {
  summary: "Makes a user, and keeps the given details as they are given.",
  args: presentArguments,
  unsupported: ["win_homedrive", "win_profile", "win_logonscript", "win_description"],
  manages: async ({ name, home }, host) => [home ?? "", (await host.read(userFact(name)))?.[5] ?? ""],
  looksAgain: true,
  probe: readAccount,
  plan(args, account) {
    const problem = problemWith(args, account);
    if (problem) return refusal(problem);
    return account.user ? planUpdate(args, account.user, account) : planCreation(args, account);
  },
});

function problemWith(args: PresentArguments, { groups, hash, user }: Account): string | undefined {
  const withComma = [args.fullname, args.roomnumber, args.workphone, args.homephone].find((detail) =>
    detail?.includes(","),
  );
  if (withComma !== undefined) return `Unsupported char ',' in ${withComma}`;
  if (hash?.includes(":")) return "The password is not a hash. For plain text, add hash_password: True.";
  if (args.local && !user && (!args.unique || args.nologinit))
    return 'luseradd cannot make a user with "unique: False" or "nologinit". Leave out "local".';
  const missing = (args.groups ?? []).filter((group) => !groups.has(group));
  return missing.length > 0 ? `The following group(s) are not present: ${missing.join(",")}` : undefined;
}

function planCreation(args: PresentArguments, account: Account): Plan {
  const { name } = args;
  return {
    actions: creation(args, account),
    preview: () => ({ result: null, comment: `User ${name} set to be added` }),
    async conclude(replies, host) {
      const after = await readAccount(args, host);
      if (!after.user) return { result: false, comment: `Failed to create new user ${name}: ${reasonOf(replies[0]!)}` };
      const made = describeUser(after.user, after.memberships);
      if (!args.createhome) made.set("home", "");
      if (args.empty_password || args.password !== undefined) made.set("password", args.empty_password ? "" : REDACTED);
      for (const [key] of AGEING) if (args[key]) made.set(key, args[key]);
      return {
        result: true,
        comment: `New user ${name} created`,
        changes: made,
        ...shortfall(args, after.user, after, replies),
      };
    },
  };
}

function planUpdate(args: PresentArguments, user: User, account: Account): Plan {
  const { name } = args;
  const differences = differencesOf(args, user, account);
  if (differences.size === 0) return unchanged(`User ${name} is present and up to date`);
  const forbidden = (["uid", "gid"] as const).filter((id) => differences.has(id) && !args[`allow_${id}_change`]);
  if (forbidden.length > 0) {
    const reasons = forbidden.map(
      (id) =>
        `- Changing ${id} (${user[id]} -> ${str(differences.get(id)!)}) not permitted, set allow_${id}_change to True to force this change. Note that this will not change file ownership.`,
    );
    return refusal(`Encountered error checking for needed changes. Additional info follows:\n\n${reasons.join("\n")}`);
  }
  const lines = Array.from(shown(differences), ([key, value]) => `${str(key)}: ${str(value)}\n`);
  return {
    actions: changes(args, user, differences),
    preview: () => ({
      result: null,
      comment: `The following user attributes are set to be changed:\n${lines.join("")}`,
    }),
    async conclude(replies, host) {
      const after = await readAccount(args, host);
      if (!after.user) return { result: false, comment: `User ${name} is gone` };
      const [was, is] = [summaryOf(user, account), summaryOf(after.user, after)];
      const changed = new Dict([...is].filter(([key, value]) => !equals(value, was.get(key) ?? null)));
      if (changed.has("hash")) changed.set("passwd", REDACTED).delete("hash");
      // Salt makes the directory and reports no change, which would keep a watch from firing.
      if (differences.has("homeDoesNotExist") && after.hasHome) changed.set("home", after.user.home);
      return {
        result: true,
        comment: `Updated user ${name}`,
        changes: changed,
        ...shortfall(args, after.user, after, replies),
      };
    },
  };
}

function summaryOf(user: User, { memberships, shadow }: Account): Dict {
  const { passwd: hash, ...ageing } = shadow ?? { passwd: undefined };
  return new Dict([...describeUser(user, memberships), ...Dict.of({ hash, ...ageing })]);
}

function shown(differences: Differences): Dict {
  return new Dict(Array.from(differences, ([key, value]) => [key, key === "passwd" ? REDACTED : value]));
}

/**
 * Reports what still differs when the host is read again. The tools can succeed without doing all that they were asked.
 */
function shortfall(
  args: PresentArguments,
  user: User,
  after: Account,
  replies: readonly CommandResult[],
): Partial<Report> {
  const left = differencesOf(args, user, after);
  if (left.size === 0) return {};
  const failed = failureAmong(replies);
  return {
    result: false,
    comment: `These values could not be changed: ${str(shown(left))}${failed ? `\n${reasonOf(failed)}` : ""}`,
  };
}

export const userAbsent = defineState("user.absent", {
  summary: "Removes a user.",
  args: z.object({
    name: accountName.describe("The user."),
    purge: truthy
      .default(false)
      .describe("Remove the mail and the home directory too, unless that is not the user's alone."),
    force: truthy.default(false).describe("Even while the user is logged in."),
    local: localOnly,
  }),
  probe: ({ name, local }, host) => Promise.all([userNamed(name, host, local), host.read(membershipFact(name))]),
  plan({ name, purge, force, local }, [user, memberships]) {
    if (!user) return unchanged(`User ${name} is not present`);
    return {
      actions: [{ run: removal(user, purge, force) }],
      preview: () => ({ result: null, comment: `User ${name} set for removal` }),
      conclude: ([reply], host) => concludeRemoval({ name, local }, memberships, reply!, host),
    };
  },
});

async function concludeRemoval(
  { name, local }: { name: string; local: boolean },
  memberships: readonly string[],
  reply: CommandResult,
  host: FactReader,
): Promise<Report> {
  const [user, ...groups] = await Promise.all([
    userNamed(name, host, local),
    ...memberships.map((group) => groupByNameOrId(group, host)),
  ]);
  // userdel also fails for a mail spool that was never there.
  const failed = user !== undefined || (reply.code !== 0 && !/mail spool/.test(reasonOf(reply)));
  const gone = [
    ...memberships.filter((_, index) => !groups[index]).map((group) => `${group} group`),
    ...(user ? [] : [name]),
  ];
  const removed = new Dict(gone.map((what) => [what, "removed"]));
  const kept = reply.stdout.toString().trim();
  return {
    result: !failed,
    ...(kept && !failed && { warnings: [kept] }),
    comment: failed ? `Failed to remove user ${name}: ${reasonOf(reply)}` : `Removed user ${name}`,
    changes: removed,
  };
}
