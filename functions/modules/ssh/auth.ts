import {
  anyValue,
  changing,
  defineState,
  Dict,
  fail,
  listOf,
  oneOrMany,
  type Plan,
  type Prober,
  refusal,
  refusedAtApply,
  reporting,
  text,
  unchanged,
  z,
} from "../api.ts";
import { linesIn } from "../shared/file/edit.ts";
import { findSource, readSource, sources } from "../shared/file/source.ts";
import { writeFailure } from "../shared/file/write.ts";
import { faultAmong, type Key, parseKey, withKeys } from "./authorized-keys.ts";
import { probeUserFile, type UserFile, userFilePaths } from "./user-file.ts";
import { linesOfUserFile, saveUserLines } from "./user-lines.ts";

const SHORT_TYPES = new Map(
  Object.entries({
    r: "ssh-rsa",
    rsa: "ssh-rsa",
    d: "ssh-dss",
    dsa: "ssh-dss",
    dss: "ssh-dss",
    e: "ecdsa-sha2-nistp256",
    ecdsa: "ecdsa-sha2-nistp256",
    ed25519: "ssh-ed25519",
  }),
);

export const keyType = text
  .transform((given) => SHORT_TYPES.get(given) ?? given)
  .pipe(z.string().regex(/^(sk-)?(ssh|ecdsa|rsa)-[\w@.-]+$/, "must be a type of key, such as ssh-ed25519"));
const oneLine = text.transform((given) => given.trim()).pipe(z.string().regex(/^.*$/, "must be one line"));

export const args = z.object({
  name: oneLine.describe("The key, alone or as a whole line of authorized_keys."),
  user: text.describe("Whose key it is."),
  enc: keyType.default("ssh-rsa").describe("Its type."),
  comment: oneLine.default("").describe("Its comment."),
  options: oneOrMany(oneLine).default([]).describe("Its options."),
  source: sources.optional().describe("A file of keys, to use in place of the name."),
  config: text.default(".ssh/authorized_keys").describe("The file, from the user's home. It may hold %u and %h."),
  fingerprint_hash_type: anyValue.optional().describe("Accepted. Keys are compared whole."),
});
type Arguments = z.output<typeof args>;

interface Found {
  file?: UserFile;
  keys: Key[];
  /** What the reports call the keys. */
  label: string;
  /** The file that the keys came from, if any. A dry run then names each key that it would touch. */
  url?: string;
}

async function probe(given: Arguments, host: Prober): Promise<Found> {
  const file = await probeUserFile(given.user, given.config, host);
  const completed = (key: Key): Key => ({ ...key, options: key.options || given.options.join(",") });
  if (!given.source?.candidates.length) {
    const [blob = "", ...words] = given.name.split(/\s+/);
    const key = parseKey(given.name) ?? { options: "", type: given.enc, blob, comment: words.join(" ") };
    return {
      file,
      keys: [completed({ ...key, comment: key.comment || given.comment.replace(/\s+/g, " ") })],
      label: key.blob,
    };
  }
  const { context, environment } = await host.turn();
  const reader = { context, environment, host };
  const source = await findSource(given.source, reader);
  const keys = linesIn(await readSource(source, reader)).flatMap((line) => parseKey(line) ?? []);
  if (keys.length === 0) fail(`No keys detected in ${source.url}. Is file properly formatted?`);
  const distinct = new Map(keys.map((key) => [key.blob, completed(key)]));
  return { file, keys: [...distinct.values()], label: given.name, url: source.url };
}

const manages = ({ user, config }: Arguments, host: Prober): Promise<string[]> => userFilePaths(user, config, host);

const NO_HOME = "Failed to add the ssh key. Is the home directory available, and/or does the key file exist?";

const setTo = (verb: string, keys: Key[]): string => keys.map(({ blob }) => `Set to ${verb}: ${blob}\n`).join("");

export const present = defineState("ssh_auth.present", {
  runsNoCommand: true,
  summary: "Keeps a public key in a user's authorized_keys.",
  args,
  manages,
  probe,
  plan({ user }, { file, keys, label, url }): Plan {
    const fault = faultAmong(keys);
    if (fault) return refusal(fault);
    if (!file) {
      const preview = reporting({ result: null, comment: `Key ${label} for user ${user} is set to be added` });
      return refusedAtApply(NO_HOME, preview);
    }
    const { lines, added, updated } = withKeys(file, keys);
    const isUpdate = updated.length > 0;
    if (!isUpdate && added.length === 0) {
      const comment = `The authorized host key ${label} is already present for user ${user}`;
      return reporting(
        { result: true, comment },
        { result: true, comment: url ? `All host keys in file ${url} are already present` : comment },
      );
    }
    const verb = isUpdate ? "updated" : "added";
    return changing({
      action: saveUserLines(file, lines),
      preview: {
        comment: url
          ? setTo("update", updated) + setTo("add", added)
          : `Key ${label} for user ${user} is set to be ${verb}`,
      },
      success: {
        comment: `The authorized host key ${label} for user ${user} was ${verb}`,
        changes: new Dict([[label, isUpdate ? "Updated" : "New"]]),
      },
      failure: writeFailure,
    });
  },
});

export const absent = defineState("ssh_auth.absent", {
  runsNoCommand: true,
  summary: "Keeps a public key out of a user's authorized_keys.",
  args,
  manages,
  probe,
  plan({ user }, { file, keys, label, url }): Plan {
    const lines = (file ? linesOfUserFile(file).lines : []).map((line) => ({ line, blob: parseKey(line)?.blob }));
    const held = keys.filter((key) => lines.some(({ blob }) => blob === key.blob));
    const kept = lines.filter(({ blob }) => !held.some((key) => key.blob === blob));
    if (!file || held.length === 0)
      return reporting(
        { result: true, comment: "Key not present" },
        { result: true, comment: url ? `All host keys in file ${url} are already absent` : "Key is already absent" },
      );
    return changing({
      action: saveUserLines(
        file,
        kept.map(({ line }) => line),
      ),
      preview: { comment: url ? setTo("remove", held) : `Key ${label} for user ${user} is set for removal` },
      success: { comment: "Key removed", changes: new Dict([[label, "Removed"]]) },
      failure: writeFailure,
    });
  },
});

export const manage = defineState("ssh_auth.manage", {
  runsNoCommand: true,
  summary: "Keeps exactly these public keys in a user's authorized_keys.",
  args: args.extend({
    name: text.describe("Only a label."),
    ssh_keys: listOf(oneLine).describe("The keys, each alone or as a whole line of authorized_keys."),
  }),
  manages,
  async probe(given, host) {
    const listed = given.ssh_keys.map((name) => probe({ ...given, name, source: undefined }, host));
    const found = await Promise.all(given.source?.candidates.length ? [...listed, probe(given, host)] : listed);
    const keys = new Map(found.flatMap((it) => it.keys).map((key) => [key.blob, key]));
    const login = await (await host.turn()).context.session.login?.();
    const ours = login?.user === given.user ? login.publicKeys.map((key) => parseKey(key)?.blob) : [];
    return { file: await probeUserFile(given.user, given.config, host), keys: [...keys.values()], ours };
  },
  plan({ user }, { file, keys, ours }): Plan {
    // A bad key stops the removals too, since it may be meant to take the place of one that would go.
    const fault = faultAmong(keys);
    if (fault) return refusal(fault);
    if (!file && keys.length > 0)
      return refusedAtApply(NO_HOME, reporting({ result: null, comment: setTo("add", keys) }));
    const { lines = [], added = [], updated = [] } = file ? withKeys(file, keys) : {};
    const isStray = (key: Key | undefined): key is Key =>
      key !== undefined && !keys.some(({ blob }) => blob === key.blob);
    const removed = lines.map(parseKey).filter(isStray);
    const lost = removed.find(({ blob }) => ours.includes(blob));
    if (lost && !keys.some(({ blob }) => ours.includes(blob)))
      return refusal(
        `This would lock Seaspray out, by removing the key that it logs in with. Add it to ssh_keys: ${lost.type} ${lost.blob}`,
      );
    const fates = { "Key removed": removed, Updated: updated, New: added };
    const changes = new Dict(
      Object.entries(fates).flatMap(([fate, all]) => all.map(({ blob }) => [blob, fate] as const)),
    );
    if (!file || changes.size === 0) return unchanged(`The keys of user ${user} are in the correct state`);
    return changing({
      action: saveUserLines(
        file,
        lines.filter((line) => !isStray(parseKey(line))),
      ),
      preview: { comment: setTo("remove", removed) + setTo("update", updated) + setTo("add", added) },
      success: { comment: `The keys of user ${user} were updated`, changes },
      failure: writeFailure,
    });
  },
});
