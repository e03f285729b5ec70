/**
 * Runs RabbitMQ's command-line tools. Each takes about a second to start, so one export of the broker's definitions
 * answers every question about users, virtual hosts, permissions and policies.
 */
import { createHash } from "node:crypto";
import { attempt } from "es-toolkit";
import {
  type Action,
  type Command,
  type Dict,
  type FactReader,
  fail,
  failureAmong,
  linesOf,
  type Plan,
  reasonOf,
  sh,
  z,
} from "../api.ts";
import { switchingTo } from "../cmd/run-as.ts";
import { asUser, needing, outputOf } from "../shared/programs.ts";

export type User = string | null | undefined;

/**
 * For root, Debian's rabbitmqctl passes its arguments through a second shell, which would expand the `$` and the
 * backslashes of a pattern. So root becomes the broker's user here, as the packages' own scripts would make it.
 */
function rabbitmqctl(words: readonly string[]): Command {
  return sh`(${needing("rabbitmqctl")}; set -- "$(command -v rabbitmqctl)" ${words}
    if [ "$(id -u)" = 0 ] && [ "$1" -ef /usr/sbin/rabbitmqctl ] && id rabbitmq >/dev/null 2>&1; then
      export HOME=~rabbitmq; cd /; ${switchingTo(sh`rabbitmq`)}
    fi
    ${inUtf8(sh`"$@"`)})`;
}

/** In any other locale, Erlang reads the arguments as Latin-1. */
const inUtf8 = (command: Command): Command => sh`LC_ALL=C.UTF-8 ${command}`;

export const telling = (user: User, words: readonly string[]): Action => ({ run: asUser(user, rabbitmqctl(words)) });

export const asking = (user: User, words: readonly string[], host: FactReader): Promise<string> =>
  outputOf("ask RabbitMQ", asUser(user, rabbitmqctl(["-q", ...words])), host);

export const pluginCommand = (user: User, words: readonly string[]): Command =>
  asUser(user, sh`${needing("rabbitmq-plugins")}; ${inUtf8(sh`rabbitmq-plugins -q ${words}`)}`);

export async function pluginsOn(user: User, which: "enabled" | "all", host: FactReader): Promise<string[]> {
  const listing = pluginCommand(user, ["list", "-m", ...(which === "enabled" ? ["-e"] : [])]);
  return linesOf(await outputOf("list RabbitMQ's plugins", listing, host)).filter((line) => /^\w+$/.test(line));
}

const userSchema = z.object({
  name: z.string(),
  password_hash: z.string(),
  hashing_algorithm: z.string().nullish(),
  // Before 3.9 the tags were one text.
  tags: z.union([z.array(z.string()), z.string().transform((tags) => tags.split(",").filter(Boolean))]),
});

const definitionsSchema = z.object({
  users: z.array(userSchema),
  vhosts: z.array(z.object({ name: z.string() })),
  permissions: z.array(
    z.object({ user: z.string(), vhost: z.string(), configure: z.string(), write: z.string(), read: z.string() }),
  ),
  policies: z.array(
    z.object({
      vhost: z.string(),
      name: z.string(),
      pattern: z.string(),
      "apply-to": z.string(),
      definition: z.record(z.string(), z.unknown()),
      priority: z.number(),
    }),
  ),
});
export type Definitions = z.output<typeof definitionsSchema>;
export type Account = z.output<typeof userSchema>;

export async function definitionsOn(user: User, host: FactReader): Promise<Definitions> {
  const output = await asking(user, ["export_definitions", "-"], host);
  // Warnings may come before the JSON. The output holds password hashes, so no error may quote it.
  const [, parsed] = attempt(() => definitionsSchema.parse(JSON.parse(output.slice(output.search(/^\{/m)))));
  return parsed ?? fail("Could not read what rabbitmqctl export_definitions printed.");
}

/** A stored hash is four bytes of salt, and then the digest of that salt and the password. */
export function hasPassword(
  { name, password_hash: hash, hashing_algorithm: module }: Account,
  password: string,
): boolean {
  const algorithm =
    /^rabbit_password_hashing_(md5|sha256|sha512)$/.exec(module ?? "rabbit_password_hashing_md5")?.[1] ??
    fail(`The password of ${name} is hashed by ${module}, which Seaspray cannot check.`);
  const stored = Buffer.from(hash, "base64");
  return createHash(algorithm).update(stored.subarray(0, 4)).update(password).digest().equals(stored.subarray(4));
}

export function changingBroker(actions: Action[], changes: Dict, preview: string, success: string): Plan {
  return {
    actions,
    preview: () => ({ result: null, comment: preview, changes }),
    conclude(replies) {
      const failed = failureAmong(replies);
      return failed ? { result: false, comment: reasonOf(failed) } : { result: true, comment: success, changes };
    },
  };
}
