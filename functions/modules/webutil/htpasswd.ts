/** The `webutil` states and functions, which keep users in a password file with Apache's htpasswd. */
import {
  ACTS,
  type Action,
  type CallContext,
  type CommandResult,
  defineFunction,
  defineState,
  Dict,
  type FactReader,
  fail,
  linesOf,
  pathFact,
  type Plan,
  proberOf,
  READS,
  reasonOf,
  refusal,
  sh,
  text,
  truthy,
  unchanged,
  WithRetcode,
  z,
} from "../api.ts";
import { asUser, needing, outputOf, runas } from "../shared/programs.ts";

interface Entry {
  pwfile: string;
  user: string;
  runas?: string | null;
}

const file = text.describe("The password file.");
const name = text.pipe(z.string().regex(/^[^:\r\n]+$/, "must have no colon or line break")).describe("The user.");
const password = text.pipe(z.string().regex(/^[^\r\n\0]*$/, "must have no line break")).describe("The password.");
const options = text
  .pipe(z.string().regex(/^[mBds25]*$/, "may have only the letters m, B, 2, 5, d and s"))
  .default("")
  .describe("The letter of htpasswd's option for the hash, such as B for bcrypt.");

async function usersIn(path: string, host: FactReader): Promise<string[]> {
  if ((await host.read(pathFact(path))).kind === "absent") return [];
  return linesOf(await outputOf(`read ${path}`, sh`cut -s -d: -f1 <${path}`, host));
}

/** htpasswd exits with 3 for a wrong password. printf is built into the shell, so the password is in no process's words. */
async function hasPassword(
  { pwfile, user, runas: account }: Entry,
  secret: string,
  host: FactReader,
): Promise<boolean> {
  const verify = asUser(account, sh`${needing("htpasswd")}; htpasswd -iv -- ${pwfile} ${user}`);
  const asking = sh`printf '%s\n' ${secret} | (${verify}); case $? in 0) echo right ;; 3) ;; *) exit 1 ;; esac`;
  return (await outputOf(`check the password of ${user}`, asking, host)) !== "";
}

/** htpasswd would join a new entry to a last line that has no line break, and so spoil both. */
function adding({ pwfile, user, runas: account }: Entry, secret: string, letters: string): Action {
  const run = sh`${needing("htpasswd")}; [ -e ${pwfile} ] && create= || create=c
    if [ -s ${pwfile} ] && [ -n "$(tail -c 1 <${pwfile})" ]; then echo >>${pwfile} || exit; fi
    htpasswd ${`-i${letters}`}"$create" -- ${pwfile} ${user}`;
  return { run: asUser(account, run), stdin: Buffer.from(`${secret}\n`) };
}

const deleting = ({ pwfile, user, runas: account }: Entry): Action => ({
  run: asUser(account, sh`${needing("htpasswd")}; htpasswd -D -- ${pwfile} ${user}`),
});

function editing(user: string, action: Action, preview: string): Plan {
  const changes = new Dict([[user, true]]);
  return {
    actions: [action],
    preview: () => ({ result: null, comment: `User '${user}' is set to be ${preview} htpasswd file`, changes }),
    conclude: ([reply]) =>
      reply!.code === 0
        ? { result: true, comment: reply!.stderr.toString().trim(), changes }
        : { result: false, comment: reasonOf(reply!) },
  };
}

export const webutilStates = [
  defineState("webutil.user_exists", {
    summary: "Adds a user to an htpasswd file, which is made if it is missing.",
    args: z.object({
      name,
      password: password.optional().describe("The password."),
      htpasswd_file: file,
      options,
      force: truthy.default(false).describe("Write the password every time."),
      runas,
      update: truthy.default(false).describe("Correct the password of a user who is there already."),
    }),
    async probe(args, host) {
      if (args.force || !(await usersIn(args.htpasswd_file, host)).includes(args.name)) return false;
      if (!args.update || args.password === undefined) return true;
      return hasPassword({ ...args, pwfile: args.htpasswd_file, user: args.name }, args.password, host);
    },
    plan(args, isRight) {
      if (isRight) return unchanged("User already known");
      if (args.password === undefined) return refusal(`User '${args.name}' cannot be added without a password.`);
      const entry = { ...args, pwfile: args.htpasswd_file, user: args.name };
      return editing(args.name, adding(entry, args.password, args.options), "added to");
    },
  }),
  defineState("webutil.user_absent", {
    summary: "Removes a user from an htpasswd file.",
    args: z.object({ name, htpasswd_file: file, runas }),
    probe: (args, host) => usersIn(args.htpasswd_file, host),
    plan: (args, users) =>
      users.includes(args.name)
        ? editing(args.name, deleting({ ...args, pwfile: args.htpasswd_file, user: args.name }), "removed from")
        : unchanged("User already not in file"),
  }),
];

async function carryOut({ run, stdin }: Action, context: CallContext): Promise<CommandResult> {
  return (await context.shell()).run(run, { stdin });
}

function outcomeOf({ code, stdout, stderr }: CommandResult): WithRetcode {
  const outputs = { stdout: stdout.toString().trimEnd(), stderr: stderr.toString().trimEnd() };
  return new WithRetcode(Dict.of({ retcode: BigInt(code), ...outputs }), code);
}

const withPassword = z.object({ pwfile: file, user: name, password, opts: options, runas });

export const webutilFunctions = [
  defineFunction("webutil.useradd", {
    ...ACTS,
    secretArgs: ["password"],
    summary: "Sets a user's password in an htpasswd file.",
    args: withPassword,
    run: async (args, context) => outcomeOf(await carryOut(adding(args, args.password, args.opts), context)),
  }),
  defineFunction("webutil.userdel", {
    ...ACTS,
    summary: "Removes a user from an htpasswd file.",
    args: z.object({
      pwfile: file,
      user: name,
      runas,
      all_results: truthy.default(false).describe("Give the exit code and both outputs."),
    }),
    async run(args, context) {
      const reply = await carryOut(deleting(args), context);
      if (args.all_results) return outcomeOf(reply);
      return reply.code === 0 ? linesOf(reply.stderr) : fail(reasonOf(reply));
    },
  }),
  defineFunction("webutil.verify", {
    ...READS,
    runsNoCommand: false,
    secretArgs: ["password"],
    summary: "Whether an htpasswd file has this user with this password.",
    args: withPassword,
    async run(args, context) {
      const host = proberOf(context);
      return (await usersIn(args.pwfile, host)).includes(args.user) && hasPassword(args, args.password, host);
    },
  }),
];
