import {
  ACTS,
  type CallContext,
  defineFunction,
  Dict,
  dictFromPlain,
  reasonOf,
  str,
  type Value,
  WithRetcode,
  z,
} from "../api.ts";
import { engineOf, settingOf } from "./engine.ts";

/** Gathers the pillar keys `docker-registries` and `*-docker-registries`. */
async function knownRegistries(context: CallContext): Promise<Dict> {
  const others = await settingOf("*-docker-registries", context, Dict.of({ wildcard: true }));
  const groups: Value[] = [
    await settingOf("docker-registries", context),
    ...(others instanceof Dict ? others.values() : []),
  ];
  return new Dict(groups.flatMap((group) => (group instanceof Dict ? [...group] : [])));
}

/** Logs in, and gives the reason if that fails. */
async function logIn(registry: string, account: Value | undefined, context: CallContext): Promise<string | undefined> {
  if (!(account instanceof Dict)) return `No match found for registry '${registry}'`;
  const [username, password] = [account.get("username"), account.get("password")];
  if (!username || !password) return `The registry '${registry}' needs a username and a password`;
  const server = registry.toLowerCase() === "hub" ? [] : ["--", registry];
  const command = (await engineOf(context)).command(
    "login",
    `--username=${str(username)}`,
    "--password-stdin",
    ...server,
  );
  const reply = await (await context.shell()).run(command, { stdin: Buffer.from(str(password)) });
  return reply.code === 0 ? undefined : reasonOf(reply);
}

export const login = defineFunction("docker.login", {
  ...ACTS,
  summary: "Logs in to the named registries, or to all, with the accounts under the pillar key docker-registries.",
  args: z.object({}),
  takesExtra: { args: true },
  async run(_args, context, { args: named }) {
    const known = await knownRegistries(context);
    const Results: Record<string, boolean> = {};
    const Errors: string[] = [];
    for (const registry of named.length > 0 ? named : known.keys()) {
      const error = await logIn(str(registry), known.get(registry), context);
      Results[str(registry)] = error === undefined;
      if (error) Errors.push(error);
    }
    const retcode = Errors.length > 0 ? 1 : 0;
    return new WithRetcode(dictFromPlain({ retcode, Errors, Results }), retcode);
  },
});
