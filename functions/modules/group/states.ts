import {
  type Action,
  changing,
  type Command,
  type CommandResult,
  defineState,
  Dict,
  failureAmong,
  oneOrMany,
  type Plan,
  reasonOf,
  refusal,
  type Report,
  str,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import type { Group } from "../shared/accounts/facts.ts";
import {
  accountName,
  groupByNameOrId,
  libuserTool,
  localOnly,
  numericId,
  shadowTool,
} from "../shared/accounts/names.ts";

const users = oneOrMany(accountName).nullish();

export const presentArguments = z.object({
  name: accountName.describe("The group."),
  gid: z.preprocess((value) => (value === "" ? null : value), numericId.nullish()).describe("The group ID."),
  system: truthy.default(false).describe("Take a new group's ID from the system range."),
  addusers: users.describe("Users who must be members."),
  delusers: users.describe("Users who must not be."),
  members: users.describe("All of the members."),
  non_unique: truthy.default(false).describe("Allow a group ID that is taken."),
  local: localOnly,
});

type PresentArguments = z.output<typeof presentArguments>;

export const groupPresent = defineState("group.present", {
  summary: "Makes a group, and keeps its ID and members as they are given.",
  args: presentArguments,
  looksAgain: true,
  probe: ({ name, gid, local }, host) =>
    Promise.all([groupByNameOrId(name, host, local), gid ? groupByNameOrId(String(gid), host, local) : undefined]),
  plan(args, [group, holderOfId]) {
    const { name, gid, addusers, delusers, members } = args;
    // Salt answers these two mistakes with a result of None, which passes for success. Here they fail.
    if (members && (addusers || delusers)) {
      return refusal(
        'Error: Conflicting options "members" with "addusers" and/or "delusers" can not be used together. ',
      );
    }
    if (addusers?.some((user) => delusers?.includes(user)))
      return refusal("Error. Same user(s) can not be added and deleted simultaneously");
    if (group) return planUpdate(args, group);
    if (holderOfId && args.local && args.non_unique) return refusal('lgroupadd cannot share an ID. Leave out "local".');
    const plan = planCreation(args);
    if (!holderOfId || args.non_unique) return plan;
    return {
      ...refusal(`Group ${name} is not present but gid ${gid} is already taken by group ${holderOfId.name}`),
      preview: (host) => plan.preview(host),
    };
  },
});

function differencesOf(
  { gid, addusers, delusers, members }: PresentArguments,
  group: Pick<Group, "gid" | "members">,
): Dict {
  const some = (names: string[] | undefined): string[] | undefined => (names?.length ? names : undefined);
  const isMember = (user: string): boolean => group.members.includes(user);
  const isExactly = !members || (members.every(isMember) && group.members.every((user) => members.includes(user)));
  return Dict.of({
    gid: gid && gid !== group.gid ? gid : undefined,
    members: isExactly ? undefined : members,
    addusers: some(addusers?.filter((user) => !isMember(user))),
    delusers: some(delusers?.filter(isMember)),
  });
}

function memberChanges(name: string, differences: Dict): Action[] {
  const listed = (key: string): string[] => (differences.get(key) ?? []) as string[];
  const calls = [
    ...(differences.has("members") ? [["-M", listed("members").join(",")]] : []),
    ...listed("addusers").map((user) => ["-a", user]),
    ...listed("delusers").map((user) => ["-d", user]),
  ];
  return calls.map((words) => ({ run: shadowTool("gpasswd", [...words, name]) }));
}

function idWords({ gid, non_unique: isShared }: Pick<PresentArguments, "gid" | "non_unique">): string[] {
  return gid ? ["-g", String(gid), ...(isShared ? ["-o"] : [])] : [];
}

export function creation(args: Pick<PresentArguments, "name" | "gid" | "system" | "non_unique" | "local">): Command {
  const rest = [...(args.system ? ["-r"] : []), args.name];
  return args.local
    ? libuserTool("lgroupadd", [...idWords({ gid: args.gid, non_unique: false }), ...rest])
    : shadowTool("groupadd", [...idWords(args), ...rest]);
}

function planCreation(args: PresentArguments): Plan {
  const { name } = args;
  return {
    actions: [{ run: creation(args) }, ...memberChanges(name, differencesOf(args, { gid: 0n, members: [] }))],
    preview: () => ({ result: null, comment: `Group ${name} set to be added` }),
    async conclude(replies, host) {
      const made = await groupByNameOrId(name, host, args.local);
      if (!made) return { result: false, comment: `Failed to create new group ${name}: ${reasonOf(replies[0]!)}` };
      const left = differencesOf(args, made);
      if (left.size > 0)
        return failure(`Group ${name} has been created but, some changes could not be applied`, left, replies);
      return { result: true, comment: `New group ${name} created`, changes: Dict.of({ ...made }) };
    },
  };
}

function planUpdate(args: PresentArguments, group: Group): Plan {
  const { name } = args;
  const differences = differencesOf(args, group);
  if (differences.size === 0) return unchanged(`Group ${name} is present and up to date`);
  const lines = Array.from(differences, ([key, value]) => `${str(key)}: ${str(value)}\n`);
  const comment = `The following group attributes are set to be changed:\n${lines.join("")}`;
  return {
    actions: [
      ...(differences.has("gid") ? [{ run: shadowTool("groupmod", [...idWords(args), name]) }] : []),
      ...memberChanges(name, differences),
    ],
    preview: () => ({ result: null, comment }),
    async conclude(replies, host) {
      const left = differencesOf(args, (await groupByNameOrId(name, host, args.local)) ?? group);
      if (left.size > 0) return failure(`${comment}Some changes could not be applied`, left, replies);
      return { result: true, comment, changes: Dict.of({ Final: "All changes applied successfully" }) };
    },
  };
}

function failure(comment: string, left: Dict, replies: readonly CommandResult[]): Report {
  const failed = failureAmong(replies);
  return {
    result: false,
    comment: failed ? `${comment}\n${reasonOf(failed)}` : comment,
    changes: Dict.of({ Failed: left }),
  };
}

export const groupAbsent = defineState("group.absent", {
  summary: "Removes a group.",
  args: z.object({ name: accountName.describe("The group."), local: localOnly }),
  probe: ({ name, local }, host) => groupByNameOrId(name, host, local),
  plan({ name }, group) {
    if (group?.name !== name) return unchanged("Group not present");
    return changing({
      action: { run: shadowTool("groupdel", [name]) },
      preview: { comment: `Group ${name} is set for removal` },
      success: { comment: `Removed group ${name}`, changes: new Dict([[name, ""]]) },
      failure: (reply) => ({ comment: `Failed to remove group ${name}: ${reasonOf(reply)}` }),
    });
  },
});
