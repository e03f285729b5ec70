import { encrypt } from "unixcrypt";
import {
  ACTS,
  askHost,
  type CallContext,
  defineFact,
  defineFunction,
  Dict,
  type ExecutionFunction,
  linesOf,
  READS,
  READS_CONTENTS,
  sh,
  text,
  truthy,
  z,
} from "../api.ts";
import { attempt } from "../shared/accounts/attempt.ts";
import { accountName, field, shadowTool } from "../shared/accounts/names.ts";
import { AGEING, type Shadow, shadowFact } from "../user/account.ts";

const name = accountName.describe("The user.");
const SCHEMES = { sha256: "$5$", sha512: "$6$" };

const usersFact = defineFact<string[]>({
  describe: () => "read /etc/shadow",
  ask: () => sh`cut -d: -f1 /etc/shadow`,
  parse: (output) => [linesOf(output)],
});

/** The list of users is read too, because it fails for a login that may not read the file. */
async function entryOf(user: string, context: CallContext): Promise<Shadow | undefined> {
  const [entry] = await Promise.all([askHost(context, shadowFact(user)), askHost(context, usersFact())]);
  return entry;
}

const locking = (verb: "lock" | "unlock", summary: string): ExecutionFunction =>
  defineFunction(`shadow.${verb}_password`, {
    ...ACTS,
    summary,
    args: z.object({ name }),
    async run(args, context) {
      const entry = await entryOf(args.name, context);
      if (!entry) return false;
      if (entry.passwd.startsWith("!") === (verb === "lock")) return true;
      return attempt({ run: shadowTool("passwd", [verb === "lock" ? "-l" : "-u", args.name]) }, context);
    },
  });

const ageing = ([setting, , flag]: (typeof AGEING)[number]): ExecutionFunction =>
  defineFunction(`shadow.set_${setting}`, {
    ...ACTS,
    summary: `Sets what user.present calls ${setting}.`,
    args: z.object({ name, [setting]: text }),
    run: (args, context) => attempt({ run: shadowTool("chage", [flag, args[setting]!, args.name!]) }, context),
  });

export const shadowFunctions = [
  defineFunction("shadow.info", {
    ...READS_CONTENTS,
    summary: "A user's password hash and its ageing. The values are empty if there is no such user.",
    args: z.object({ name }),
    async run(args, context) {
      const entry = await entryOf(args.name, context);
      if (entry) return Dict.of({ name: args.name, ...entry });
      return new Dict(["name", "passwd", ...AGEING.map(([, key]) => key)].map((key) => [key, ""]));
    },
  }),
  defineFunction("shadow.list_users", {
    ...READS,
    summary: "The names of the users in /etc/shadow.",
    args: z.object({}),
    run: async (_args, context) => (await askHost(context, usersFact())).toSorted(),
  }),
  defineFunction("shadow.default_hash", {
    ...READS,
    summary: "The hash of a user who has been given no password.",
    args: z.object({}),
    run: () => "!",
  }),
  defineFunction("shadow.gen_password", {
    ...READS_CONTENTS,
    secretArgs: true,
    summary: "Hashes a password.",
    args: z.object({
      password: text.describe("The password."),
      crypt_salt: text
        .pipe(z.string().regex(/^[a-z\d./]*$/i, "must hold only letters, digits, dots and slashes"))
        .nullish()
        .describe("The salt. A random one when omitted."),
      algorithm: z.enum(["sha256", "sha512"], "must be sha256 or sha512").default("sha512").describe("The hash."),
    }),
    run({ password, crypt_salt: given, algorithm }, context) {
      const salt = given || context.draw().toString("base64").replaceAll("+", ".");
      return encrypt(password, SCHEMES[algorithm] + salt.slice(0, 16));
    },
  }),
  defineFunction("shadow.set_password", {
    ...ACTS,
    secretArgs: ["password"],
    summary: "Sets a user's password hash.",
    args: z.object({
      name,
      password: field.describe("The hash."),
      use_usermod: truthy.optional().describe("Accepted. chpasswd is used, which keeps the hash off the command line."),
    }),
    run: (args, context) =>
      attempt({ run: shadowTool("chpasswd", ["-e"]), stdin: Buffer.from(`${args.name}:${args.password}\n`) }, context),
  }),
  defineFunction("shadow.del_password", {
    ...ACTS,
    summary: "Lets a user in with no password.",
    args: z.object({ name }),
    run: (args, context) => attempt({ run: shadowTool("passwd", ["-d", args.name]) }, context),
  }),
  locking("lock", "Locks a user's password."),
  locking("unlock", "Unlocks a user's password. Gives False if that would leave the user with none."),
  ...AGEING.map(ageing),
];
