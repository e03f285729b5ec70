import { isAbsolute } from "node:path/posix";
import { CONFIRM_ABSENCE } from "../../engine/absence.ts";
import {
  type Action,
  askWithinLimit,
  type CallContext,
  type Command,
  type CommandResult,
  fail,
  type Prober,
  sh,
  text,
  z,
} from "../api.ts";
import { completionOf, type Launch, launch } from "../cmd/launch.ts";
import { commandOptions } from "../cmd/options.ts";
import { userFact } from "../shared/file/facts.ts";
import { REQUIRE_GPG } from "../shared/file/signature.ts";

const optionalPath = text.refine(isAbsolute, "must be an absolute path").nullish();

export const keychainArguments = {
  user: text.nullish().describe("Whose keychain to use. The login's when omitted."),
  gnupghome: optionalPath.describe("The GnuPG home. That user's ~/.gnupg when omitted."),
  keyring: optionalPath.describe("A file to use in place of that home's keyring."),
};
export type Keychain = z.output<z.ZodObject<typeof keychainArguments>>;

export const keyId = text
  .transform((given) => given.replace(/^0x|\s/gi, "").toUpperCase())
  .pipe(z.string().regex(/^(?:[\dA-F]{8}|[\dA-F]{16}|[\dA-F]{40}|[\dA-F]{64})$/, "must be a key's ID or fingerprint"));

/** Each level of trust, with its number in `--import-ownertrust` and its letter in a listing. */
export const TRUST = {
  expired: { code: 1, letter: "e" },
  unknown: { code: 2, letter: "q" },
  not_trusted: { code: 3, letter: "n" },
  marginally: { code: 4, letter: "m" },
  fully: { code: 5, letter: "f" },
  ultimately: { code: 6, letter: "u" },
};
export const trustLevel = z.enum(
  Object.keys(TRUST) as (keyof typeof TRUST)[],
  `must be one of ${Object.keys(TRUST).join(", ")}`,
);

export interface Key {
  id: string;
  fingerprint: string;
  uids: string[];
  length: string;
  /** These two are seconds since 1970, or empty. */
  created: string;
  expires: string;
  /** These two are letters. */
  validity: string;
  ownerTrust: string;
}

/** A script in which `keys` is gpg on one keychain, and `$home` is its home. */
export interface GpgScript {
  action: Action;
  /** Gives what the script printed, or its complaint. */
  read(reply: CommandResult): string | Error;
}

export function gpgScript(script: Command, { user, gnupghome, keyring }: Keychain, stdin?: string): GpgScript {
  // As in Salt, the user "salt" stands for the minion's own keychain.
  const [runas, home] =
    user === "salt" ? [undefined, gnupghome ?? "/etc/salt/gpgkeys"] : [user ?? undefined, gnupghome];
  const whole = sh`${REQUIRE_GPG}; home=${home ?? sh`$HOME/.gnupg`} ring=${keyring ?? ""}
    [ -z "$ring" ] || ! grep -qs '^use-keyboxd' "$home/common.conf" ||
      { echo "gpg would ignore the keyring, because $home/common.conf has use-keyboxd." >&2; exit 1; }
    keys() { gpg --batch --no-tty --yes --homedir "$home" ${keyring ? ["--no-default-keyring", "--keyring", keyring] : []} "$@"; }
    ${script}`;
  const request: Launch = { ...commandOptions.parse({}), command: ["sh", "-c", whole.text], runas, stdin };
  return {
    action: launch(request),
    read(reply) {
      const { retcode, stdout, stderr } = completionOf(request, reply);
      return retcode === 0n ? stdout : new Error(stderr || `gpg ended with exit code ${retcode}`);
    },
  };
}

export const MAKE_HOME = sh`[ -d "$home" ] || (umask 077; mkdir -p -- "$home")`;

/** Even to list keys, gpg creates a missing home, keyring or trust database, so it is kept from needing them. */
const listing = (option: string): Command => sh`
  if [ -n "$ring" ]; then set -- "$ring"; else set -- "$home/pubring.kbx" "$home/pubring.gpg" "$home/public-keys.d"; fi
  found=; for path; do if [ -e "$path" ]; then found=yes; else ${CONFIRM_ABSENCE}; fi; done
  [ -n "$found" ] || exit 0
  if [ ! -d "$home" ]; then home=$(mktemp -d) || exit; trap 'rm -rf -- "$home"' EXIT; fi
  if [ -e "$home/trustdb.gpg" ]; then set --; else set -- --trust-model always; fi
  keys "$@" --with-colons --fixed-list-mode --with-fingerprint ${option}`;

export async function listKeys(keychain: Keychain, context: CallContext, option = "--list-keys"): Promise<Key[]> {
  const script = gpgScript(listing(option), keychain);
  const output = script.read(await askWithinLimit(context, script.action, "list the GPG keys"));
  return output instanceof Error ? fail(`Could not list the GPG keys: ${output.message}`) : parseKeys(output);
}

/** Lists the keys for a state. A user who does not exist has none: an earlier state may be about to add them. */
export async function probeKeys(keychain: Keychain, host: Prober): Promise<Key[]> {
  const { user } = keychain;
  if (user && user !== "salt" && !(await host.read(userFact(user)))) return [];
  return listKeys(keychain, (await host.turn()).context);
}

/** Reads a listing, whose fields are described in GnuPG's doc/DETAILS. */
function parseKeys(output: string): Key[] {
  return output
    .split(/^(?=(?:pub|sec):)/m)
    .filter((block) => /^(?:pub|sec):/.test(block))
    .map((block) => {
      const records = block.split("\n").map((line) => line.split(":"));
      const [, validity = "", length = "", , id = "", created = "", expires = "", , ownerTrust = ""] = records[0]!;
      const values = (type: string): string[] =>
        records.flatMap((fields) => (fields[0] === type ? [fields[9] ?? ""] : []));
      const uids = values("uid").map((uid) =>
        uid.replace(/\\x([\da-f]{2})/g, (_all, code: string) => String.fromCharCode(Number.parseInt(code, 16))),
      );
      return { id, fingerprint: values("fpr")[0] ?? "", uids, length, created, expires, validity, ownerTrust };
    });
}

/** Finds the one key that an ID names. Two keys can share a short ID, and then neither may be taken for the other. */
export function keyNamed(id: string, keys: readonly Key[]): Key | undefined {
  const found = keys.filter((key) => key.fingerprint === id || key.id.endsWith(id));
  return found.length > 1 ? fail(`Several keys have the ID ${id}.`, "Give the whole fingerprint.") : found[0];
}

export const receiving = (ids: readonly string[], keyserver: string | null | undefined): Command =>
  sh`${MAKE_HOME} && keys --keyserver ${keyserver || "keys.openpgp.org"} --status-fd 1 --recv-keys ${ids}`;

export const trusting = ({ fingerprint }: Key, level: keyof typeof TRUST): Command =>
  sh`${MAKE_HOME} && echo ${`${fingerprint}:${TRUST[level].code}:`} | keys --import-ownertrust`;

export const deleting = ({ fingerprint }: Key, withSecret = false): Command =>
  sh`${MAKE_HOME} && keys ${withSecret ? "--delete-secret-and-public-key" : "--delete-keys"} ${fingerprint}`;
