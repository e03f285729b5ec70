import { isEqual, pick, xor } from "es-toolkit";
import {
  type Action,
  defineState,
  Dict,
  dict,
  dictFromPlain,
  fail,
  listOf,
  type Plan,
  str,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { Fault, orFault, runas } from "../shared/programs.ts";
import { changingBroker, type Definitions, definitionsOn, hasPassword, telling, type User } from "./control.ts";

export const userName = text.describe("The user.");

/** rabbitmqctl reads one line, and trims it. */
export const password = text
  .pipe(z.string().regex(/^\S(?:.*\S)?$/, "must be one line, not empty, with no space at either end"))
  .describe("The password.");

export const tagList = z.union(
  [text.transform((tags) => tags.split(/\s+/).filter(Boolean)), listOf(text)],
  "must be a list of tags",
);

const patterns = listOf(text)
  .pipe(z.tuple([z.string(), z.string(), z.string()], "must give three patterns for each virtual host"))
  .transform(([configure, write, read]) => ({ configure, write, read }));
type Patterns = z.output<typeof patterns>;

const permissionsByHost = dict
  .transform((hosts) => Object.fromEntries([...hosts].map(([vhost, value]) => [str(vhost), value as unknown])))
  .pipe(z.record(z.string(), patterns));

/** RabbitMQ 4 reads the password only if it gets exactly these two words. With an option or `--`, it waits for ever. */
export function settingPassword(user: User, verb: string, name: string, secret: string): Action {
  if (name.startsWith("-")) fail(`rabbitmqctl would take the name ${name} for an option.`);
  return { ...telling(user, [verb, name]), stdin: Buffer.from(`${secret}\n`) };
}

/** add_user insists on a password, so a user that is to have none gets a random one for a moment. */
export function addingUser(user: User, name: string, secret: string | null | undefined, random: Buffer): Action[] {
  const adding = settingPassword(user, "add_user", name, secret ?? random.toString("base64"));
  return secret ? [adding] : [adding, telling(user, ["clear_password", "--", name])];
}

export const permitting = (user: User, vhost: string, name: string, { configure, write, read }: Patterns): Action =>
  telling(user, ["set_permissions", `--vhost=${vhost}`, "--", name, configure, write, read]);

/** Gives the permissions of one user by virtual host, or those in one virtual host by user. */
export function permissionsOf(found: Definitions, key: "user" | "vhost", name: string): Map<string, Patterns> {
  const entries = found.permissions.filter((entry) => entry[key] === name);
  return new Map(
    entries.map((entry) => [entry[key === "user" ? "vhost" : "user"], pick(entry, ["configure", "write", "read"])]),
  );
}

const presentArguments = z.object({
  name: userName,
  password: password.nullish().describe("The password. Left alone when omitted."),
  force: truthy.default(false).describe("Set the password every time, or clear it if none is given."),
  tags: tagList.nullish().describe("All its tags, such as administrator. Left alone when omitted."),
  perms: listOf(permissionsByHost)
    .default([])
    .describe("Mappings from a virtual host to the patterns for configure, write and read. Others are left alone."),
  runas,
});
type Present = z.output<typeof presentArguments>;

/** One difference, with its key and value in the state's changes. */
type Step = [key: string, change: object, actions: Action[]];

function accountSteps(
  { name, password: secret, force, runas: user }: Present,
  found: Definitions,
  random: Buffer,
): Step[] {
  const account = found.users.find((one) => one.name === name);
  if (!account) return [["user", { old: "", new: name }, addingUser(user, name, secret, random)]];
  if (secret && (force || !hasPassword(account, secret)))
    return [["password", { old: "", new: "Set password." }, [settingPassword(user, "change_password", name, secret)]]];
  if (!force) return [];
  return [["password", { old: "Removed password.", new: "" }, [telling(user, ["clear_password", "--", name])]]];
}

function tagSteps({ name, tags, runas: user }: Present, found: Definitions): Step[] {
  const old = found.users.find((one) => one.name === name)?.tags ?? [];
  if (!tags || xor(old, tags).length === 0) return [];
  return [["tags", { old, new: tags }, [telling(user, ["set_user_tags", "--", name, ...tags])]]];
}

function permissionSteps({ name, perms, runas: user }: Present, found: Definitions): Step[] {
  const held = permissionsOf(found, "user", name);
  const wrong = [...new Map(perms.flatMap((hosts) => Object.entries(hosts)))].filter(
    ([vhost, wanted]) => !isEqual(held.get(vhost), wanted),
  );
  if (wrong.length === 0) return [];
  // As in Salt, `old` has the patterns of the last virtual host alone.
  const change = { old: wrong.flatMap(([vhost]) => held.get(vhost) ?? []).at(-1), new: Object.fromEntries(wrong) };
  return [["perms", change, wrong.map(([vhost, wanted]) => permitting(user, vhost, name, wanted))]];
}

function planPresent(args: Present, found: Definitions | Fault, random: Buffer): Plan {
  const { name } = args;
  const creation = `User '${name}' is set to be created.`;
  if (found instanceof Fault) return found.pending(creation);
  const steps = [...accountSteps(args, found, random), ...tagSteps(args, found), ...permissionSteps(args, found)];
  if (steps.length === 0) return unchanged(`'${name}' is already in the desired state.`);
  const changes = new Dict(steps.map(([key, change]) => [key, dictFromPlain(change)]));
  const actions = steps.flatMap((step) => step[2]);
  const whole = changingBroker(
    actions,
    changes,
    `Configuration for '${name}' will change.`,
    `'${name}' was configured.`,
  );
  const plan: Plan = {
    ...whole,
    // The steps before one that fails have changed the user all the same.
    async conclude(replies, host) {
      const done = actions.filter((_action, index) => replies[index]?.code === 0);
      const keys = steps.filter((step) => done.includes(step[2][0]!)).map(([key]) => key);
      return {
        ...(await whole.conclude(replies, host)),
        changes: new Dict(keys.map((key) => [key, changes.get(key)!])),
      };
    },
  };
  const user = changes.get("user");
  return user ? { ...plan, preview: () => ({ result: null, comment: creation, changes: Dict.of({ user }) }) } : plan;
}

export const userStates = [
  defineState("rabbitmq_user.present", {
    summary: "Makes a RabbitMQ user, with its password, tags and permissions.",
    args: presentArguments,
    probe: async (args, host) => ({
      found: await orFault(definitionsOn(args.runas, host)),
      random: (await host.turn()).context.draw(),
    }),
    plan: (args, { found, random }) => planPresent(args, found, random),
  }),
  defineState("rabbitmq_user.absent", {
    summary: "Deletes a RabbitMQ user.",
    args: z.object({ name: userName, runas }),
    probe: (args, host) => orFault(definitionsOn(args.runas, host)),
    plan({ name, runas: user }, found) {
      const preview = `The user '${name}' will be removed.`;
      if (found instanceof Fault) return found.pending(preview);
      if (!found.users.some((one) => one.name === name)) return unchanged(`The user '${name}' is not present.`);
      const changes = dictFromPlain({ name: { old: name, new: "" } });
      const deleting = telling(user, ["delete_user", "--", name]);
      return changingBroker([deleting], changes, preview, `The user '${name}' was removed.`);
    },
  }),
];
