import { ACTS, defineFunction, listOf, proberOf, text, z } from "../api.ts";
import { attempt } from "../shared/accounts/attempt.ts";
import { accountName, groupByNameOrId, numericId, shadowTool } from "../shared/accounts/names.ts";
import { creation, presentArguments } from "./states.ts";

const { name, non_unique: nonUnique } = presentArguments.shape;
const membership = z.object({ name, username: accountName.describe("The user.") });

export const groupFunctions = [
  defineFunction("group.add", {
    ...ACTS,
    summary: "Makes a group. Gives False if it cannot, as when there is one already.",
    args: presentArguments.pick({ name: true, gid: true, system: true, non_unique: true, local: true }),
    run: (args, context) => attempt({ run: creation(args) }, context),
  }),
  defineFunction("group.delete", {
    ...ACTS,
    summary: "Removes a group. Gives False if it cannot, as when there is none.",
    args: z.object({ name }),
    run: (args, context) => attempt({ run: shadowTool("groupdel", [args.name]) }, context),
  }),
  defineFunction("group.chgid", {
    ...ACTS,
    summary: "Changes a group's ID.",
    args: z.object({ name, gid: numericId.describe("The group ID."), non_unique: nonUnique }),
    run(args, context) {
      const words = ["-g", String(args.gid), ...(args.non_unique ? ["-o"] : []), args.name];
      return attempt({ run: shadowTool("groupmod", words) }, context);
    },
  }),
  defineFunction("group.adduser", {
    ...ACTS,
    summary: "Adds a user to a group.",
    args: membership,
    run: (args, context) => attempt({ run: shadowTool("gpasswd", ["-a", args.username, args.name]) }, context),
  }),
  defineFunction("group.deluser", {
    ...ACTS,
    summary: "Takes a user out of a group. Gives True too if the user was not in it.",
    args: membership,
    async run(args, context) {
      const group = await groupByNameOrId(args.name, proberOf(context));
      if (!group?.members.includes(args.username)) return true;
      return attempt({ run: shadowTool("gpasswd", ["-d", args.username, args.name]) }, context);
    },
  }),
  defineFunction("group.members", {
    ...ACTS,
    summary: "Replaces all the members of a group.",
    args: z.object({
      name,
      members_list: z.union([text, listOf(accountName)], "must be users, with commas").describe("The users."),
    }),
    run(args, context) {
      const words = ["-M", [args.members_list].flat().join(","), args.name];
      return attempt({ run: shadowTool("gpasswd", words) }, context);
    },
  }),
];
