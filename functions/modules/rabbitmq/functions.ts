import {
  ACTS,
  type Action,
  type CallContext,
  defineFunction,
  Dict,
  dictFromPlain,
  type ExecutionFunction,
  proberOf,
  READS,
  runOrFail,
  text,
  type Value,
  z,
} from "../api.ts";
import { runas } from "../shared/programs.ts";
import {
  asking,
  type Definitions,
  definitionsOn,
  hasPassword,
  pluginCommand,
  pluginsOn,
  telling,
  type User,
} from "./control.ts";
import { describePolicy, policyArguments, policyNamed, settingPolicy } from "./policies.ts";
import { addingUser, password, permissionsOf, permitting, settingPassword, tagList, userName } from "./users.ts";

const ASKS = { ...READS, runsNoCommand: false };
const vhost = text.describe("The virtual host.");
const plugin = text.describe("The plugin.");
const policy = policyArguments.shape.name;
const pattern = (right: string): z.ZodType<string> =>
  text.default(".*").describe(`The pattern for the names that it may ${right}.`);

type Arguments<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>> & { runas: User };

/** Defines a function that answers from the broker's definitions. */
function reader<Shape extends z.ZodRawShape>(
  name: string,
  summary: string,
  shape: Shape,
  answer: (found: Definitions, args: Arguments<Shape>) => Value,
): ExecutionFunction {
  return defineFunction(`rabbitmq.${name}`, {
    ...ASKS,
    secretArgs: ["password"],
    summary,
    args: z.object({ ...shape, runas }),
    async run(given, context) {
      const args = given as Arguments<Shape>;
      return answer(await definitionsOn(args.runas, proberOf(context)), args);
    },
  });
}

/** Defines a function that runs commands, and gives their output under `key`. */
function writer<Shape extends z.ZodRawShape>(
  [name, key]: [name: string, key: string],
  summary: string,
  shape: Shape,
  actionsOf: (args: Arguments<Shape>, context: CallContext) => Action | Action[],
): ExecutionFunction {
  return defineFunction(`rabbitmq.${name}`, {
    ...ACTS,
    secretArgs: ["password"],
    summary,
    args: z.object({ ...shape, runas }),
    async run(args, context) {
      let said = "";
      for (const action of [actionsOf(args as Arguments<Shape>, context)].flat())
        said += await runOrFail(context, action, "RabbitMQ command failed");
      return new Dict([[key, said.trim()]]);
    },
  });
}

const readers = [
  reader(
    "list_users",
    "RabbitMQ's users, with their tags.",
    {},
    ({ users }) => new Dict(users.map(({ name, tags }) => [name, tags])),
  ),
  reader("user_exists", "Whether a RabbitMQ user exists.", { name: userName }, ({ users }, args) =>
    users.some(({ name }) => name === args.name),
  ),
  reader(
    "check_password",
    "Whether a RabbitMQ user has this password.",
    { name: userName, password },
    ({ users }, args) => users.some((user) => user.name === args.name && hasPassword(user, args.password)),
  ),
  reader("list_vhosts", "RabbitMQ's virtual hosts.", {}, ({ vhosts }) => vhosts.map(({ name }) => name)),
  reader("vhost_exists", "Whether a RabbitMQ virtual host exists.", { name: vhost }, ({ vhosts }, args) =>
    vhosts.some(({ name }) => name === args.name),
  ),
  reader("list_permissions", "Each user's permissions in a RabbitMQ virtual host.", { vhost }, (found, args) =>
    dictFromPlain(Object.fromEntries(permissionsOf(found, "vhost", args.vhost))),
  ),
  reader(
    "list_user_permissions",
    "A RabbitMQ user's permissions, by virtual host.",
    { name: userName },
    (found, args) => dictFromPlain(Object.fromEntries(permissionsOf(found, "user", args.name))),
  ),
  reader(
    "list_policies",
    "The policies of a RabbitMQ virtual host.",
    { vhost: policyArguments.shape.vhost },
    (found, args) => {
      const policies = found.policies.filter((one) => one.vhost === args.vhost);
      const byName = new Dict(policies.map((one) => [one.name, describePolicy(one)]));
      return new Dict(byName.size > 0 ? [[args.vhost, byName]] : []);
    },
  ),
  reader("policy_exists", "Whether a RabbitMQ policy exists.", { vhost, name: policy }, (found, args) =>
    Boolean(policyNamed(found, args)),
  ),
];

const writers = [
  writer(
    ["add_user", "Added"],
    "Adds a RabbitMQ user.",
    { name: userName, password: password.nullish().describe("The password. By default none.") },
    (args, context) => addingUser(args.runas, args.name, args.password, context.draw()),
  ),
  writer(["delete_user", "Deleted"], "Deletes a RabbitMQ user.", { name: userName }, (args) =>
    telling(args.runas, ["delete_user", "--", args.name]),
  ),
  writer(
    ["change_password", "Password Changed"],
    "Sets a RabbitMQ user's password.",
    { name: userName, password },
    (args) => settingPassword(args.runas, "change_password", args.name, args.password),
  ),
  writer(["clear_password", "Password Cleared"], "Removes a RabbitMQ user's password.", { name: userName }, (args) =>
    telling(args.runas, ["clear_password", "--", args.name]),
  ),
  writer(
    ["set_user_tags", "Tag(s) set"],
    "Sets a RabbitMQ user's tags.",
    { name: userName, tags: tagList.describe("All its tags.") },
    (args) => telling(args.runas, ["set_user_tags", "--", args.name, ...args.tags]),
  ),
  writer(
    ["set_permissions", "Permissions Set"],
    "Sets a RabbitMQ user's permissions in a virtual host.",
    { vhost, user: userName, conf: pattern("configure"), write: pattern("write to"), read: pattern("read") },
    (args) => permitting(args.runas, args.vhost, args.user, { ...args, configure: args.conf }),
  ),
  writer(["add_vhost", "Added"], "Adds a RabbitMQ virtual host.", { vhost }, (args) =>
    telling(args.runas, ["add_vhost", "--", args.vhost]),
  ),
  writer(["delete_vhost", "Deleted"], "Deletes a RabbitMQ virtual host.", { vhost }, (args) =>
    telling(args.runas, ["delete_vhost", "--", args.vhost]),
  ),
  writer(["set_policy", "Set"], "Sets a RabbitMQ policy.", policyArguments.shape, settingPolicy),
  writer(["delete_policy", "Deleted"], "Removes a RabbitMQ policy.", { vhost, name: policy }, (args) =>
    telling(args.runas, ["clear_policy", `--vhost=${args.vhost}`, "--", args.name]),
  ),
  writer(["enable_plugin", "Enabled"], "Enables a RabbitMQ plugin.", { name: plugin }, (args) => ({
    run: pluginCommand(args.runas, ["enable", "--", args.name]),
  })),
  writer(["disable_plugin", "Disabled"], "Disables a RabbitMQ plugin.", { name: plugin }, (args) => ({
    run: pluginCommand(args.runas, ["disable", "--", args.name]),
  })),
];

export const rabbitmqFunctions = [
  ...readers,
  ...writers,
  defineFunction("rabbitmq.status", {
    ...ASKS,
    summary: "What rabbitmqctl status prints.",
    args: z.object({ runas }),
    run: async (args, context) => (await asking(args.runas, ["status"], proberOf(context))).trimEnd(),
  }),
  defineFunction("rabbitmq.list_available_plugins", {
    ...ASKS,
    summary: "All of RabbitMQ's plugins.",
    args: z.object({ runas }),
    run: (args, context) => pluginsOn(args.runas, "all", proberOf(context)),
  }),
  defineFunction("rabbitmq.list_enabled_plugins", {
    ...ASKS,
    summary: "The RabbitMQ plugins that are enabled, or that an enabled one needs.",
    args: z.object({ runas }),
    run: (args, context) => pluginsOn(args.runas, "enabled", proberOf(context)),
  }),
  defineFunction("rabbitmq.plugin_is_enabled", {
    ...ASKS,
    summary: "Whether a RabbitMQ plugin is enabled.",
    args: z.object({ name: plugin, runas }),
    run: async (args, context) => (await pluginsOn(args.runas, "enabled", proberOf(context))).includes(args.name),
  }),
];
