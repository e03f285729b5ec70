import {
  ACTS,
  anyValue,
  applyNow,
  bindArguments,
  type CallContext,
  defineFunction,
  DiagnosticError,
  Dict,
  type ExecutionFunction,
  flag,
  oneOrMany,
  proberOf,
  READS,
  type StateFunction,
  text,
  type Value,
  z,
} from "../api.ts";
import { allUsersFact, membershipFact } from "../shared/accounts/facts.ts";
import { userNamed } from "../shared/accounts/names.ts";
import { describeUser } from "./info.ts";
import { userAbsent, userPresent } from "./states.ts";

/** Does a function's work by applying a state. Answers True, or fails with the state's comment. */
async function through(state: StateFunction, given: Dict, context: CallContext): Promise<true> {
  await applyNow(state, bindArguments(state.name, state, [], given).bound, context);
  return true;
}

async function requireUser(name: string, shouldExist: boolean, context: CallContext): Promise<void> {
  const found = await userNamed(name, proberOf(context));
  if (Boolean(found) === shouldExist) return;
  throw new DiagnosticError({
    code: "function-failed",
    cause: `User '${name}' ${found ? "already exists" : "does not exist"}`,
  });
}

async function changeUser(name: string, settings: Record<string, Value>, context: CallContext): Promise<true> {
  await requireUser(name, true, context);
  return through(
    userPresent,
    Dict.of({ name, createhome: false, allow_uid_change: true, allow_gid_change: true, ...settings }),
    context,
  );
}

const changer = (setting: string): ExecutionFunction =>
  defineFunction(`user.ch${setting}`, {
    ...ACTS,
    summary: `Changes a user's ${setting}.`,
    args: z.object({ name: text, [setting]: anyValue }),
    run: ({ name, ...settings }, context) => changeUser(name as string, settings, context),
  });

const optional = anyValue.optional();

export const userFunctions: ExecutionFunction[] = [
  defineFunction("user.add", {
    ...ACTS,
    summary: "Makes a user. Takes the other arguments of user.present as keywords.",
    args: z.object({ name: text, uid: optional, gid: optional, groups: optional, home: optional, shell: optional }),
    takesExtra: { kwargs: true },
    async run({ groups, ...args }, context, { kwargs }) {
      await requireUser(args.name, false, context);
      return through(
        userPresent,
        new Dict([...Dict.of({ ...args, groups: typeof groups === "string" ? groups.split(",") : groups }), ...kwargs]),
        context,
      );
    },
  }),
  defineFunction("user.delete", {
    ...ACTS,
    summary: "Removes a user.",
    args: z.object({
      name: text,
      remove: flag.default(false).describe("The home directory too."),
      force: flag.default(false),
    }),
    async run({ name, remove, force }, context) {
      await requireUser(name, true, context);
      return through(userAbsent, Dict.of({ name, purge: remove, force }), context);
    },
  }),
  ...["uid", "gid", "home", "shell", "fullname"].map(changer),
  defineFunction("user.chgroups", {
    ...ACTS,
    summary: "Changes a user's further groups.",
    args: z.object({
      name: text,
      groups: oneOrMany(text),
      append: flag.default(false).describe("Keep the groups that the user has."),
    }),
    run: ({ name, groups, append }, context) =>
      changeUser(name, { groups: groups.flatMap((list) => list.split(",")), remove_groups: !append }, context),
  }),
  defineFunction("user.getent", {
    ...READS,
    summary: "What the host knows of all of its users.",
    args: z.object({}),
    async run(_args, context) {
      const host = proberOf(context);
      return Promise.all(
        (await host.read(allUsersFact())).map(async (user) =>
          describeUser(user, await host.read(membershipFact(user.name))),
        ),
      );
    },
  }),
];
