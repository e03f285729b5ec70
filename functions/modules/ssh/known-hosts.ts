import { createHash, createHmac } from "node:crypto";
import { isAbsolute } from "node:path/posix";
import { knownHostsName, knownKeys } from "../../ssh/known-hosts.ts";
import {
  changing,
  defineState,
  Dict,
  type FactReader,
  fail,
  integer,
  type Plan,
  reasonOf,
  refusal,
  refusedAtApply,
  reporting,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { linesIn } from "../shared/file/edit.ts";
import { writeFailure } from "../shared/file/write.ts";
import { keyType } from "./auth.ts";
import { probeUserFile, type UserFile, userFilePaths } from "./user-file.ts";
import { linesOfUserFile, saveUserLines } from "./user-lines.ts";

const common = z.object({
  name: text.pipe(z.string().regex(/^[^\s,-][^\s,]*$/, "must be one host name")).describe("The remote host."),
  user: text.optional().describe("Whose known_hosts it is. The whole system's when omitted."),
  config: text.optional().describe("The file, from the user's home."),
  port: integer.default(22).describe("The remote host's port."),
});

export const args = common.extend({
  key: text
    .transform((given) => given.trim())
    .optional()
    .describe("Its public key. The host is asked when omitted."),
  enc: keyType.optional().describe("The type of that key."),
  fingerprint: text
    .optional()
    .describe("The fingerprint that the key must have: hexadecimal with colons, or SHA256:..."),
  fingerprint_hash_type: z
    .enum(["md5", "sha256"], "must be md5 or sha256")
    .default("sha256")
    .describe("The hash of that fingerprint."),
  hash_known_hosts: truthy.default(true).describe("Hide the host's name in the file."),
  timeout: integer.default(5).describe("Seconds to wait for the remote host."),
});
type Arguments = z.output<typeof args>;

interface Entry {
  hostname: string;
  enc: string;
  key: string;
}

const configOf = ({ user, config }: z.output<typeof common>): string =>
  config || (user ? ".ssh/known_hosts" : "/etc/ssh/ssh_known_hosts");

const manages = (given: z.output<typeof common>, host: FactReader): Promise<string[]> =>
  userFilePaths(given.user || "root", configOf(given), host);

async function probe(given: z.output<typeof common>, host: FactReader): Promise<UserFile | undefined> {
  if (!given.user && !isAbsolute(configOf(given))) fail('If not specifying a "user", specify an absolute "config".');
  const file = await probeUserFile(given.user || "root", configOf(given), host);
  // Every user's ssh must be able to read the system's file.
  return file?.isNew && !given.user ? { ...file, attributes: { ...file.attributes, mode: "0644" } } : file;
}

function entriesIn(content: string, name: string): Entry[] {
  return linesIn(content).flatMap((line) => {
    const [hostname = "", enc = "", key = ""] = line.trim().split(/\s+/);
    return knownKeys(line, name).trusted.length > 0 ? [{ hostname, enc, key }] : [];
  });
}

/**
 * Takes a host out of a line, and returns what is left. A line may list other hosts too, or match them by a pattern.
 */
function withoutHost(line: string, name: string): string[] {
  const [, indent = "", hosts = "", rest = ""] = /^(\s*)(\S+)(.*)$/s.exec(line) ?? [];
  const others = hosts.startsWith("|") ? [] : hosts.split(",").filter((host) => host.toLowerCase() !== name);
  return others.some((host) => !host.startsWith("!")) ? [indent + others.join(",") + rest] : [];
}

const digestOf = (key: string, type: string): Buffer => createHash(type).update(Buffer.from(key, "base64")).digest();
export const fingerprintOf = (key: string, type = "sha256"): string =>
  digestOf(key, type)
    .toString("hex")
    .replace(/..(?=.)/g, "$&:");
const reported = (entries: Entry[], type?: string): Dict[] =>
  entries.map((entry) => Dict.of({ ...entry, fingerprint: fingerprintOf(entry.key, type) }));

const hasFingerprint = (key: string, fingerprint: string, type: string): boolean =>
  fingerprint.toLowerCase() === fingerprintOf(key, type) ||
  `${fingerprint}=` === `SHA256:${digestOf(key, "sha256").toString("base64")}`;

function isWanted({ key: wanted, enc, fingerprint, fingerprint_hash_type: type }: Arguments, entry: Entry): boolean {
  if (wanted) return entry.key === wanted;
  return fingerprint ? hasFingerprint(entry.key, fingerprint, type) : !enc || entry.enc === enc;
}

function hashed(name: string, salt: Buffer): string {
  return `|1|${salt.toString("base64")}|${createHmac("sha1", salt).update(name).digest("base64")}`;
}

const present = defineState("ssh_known_hosts.present", {
  summary: "Keeps a remote host's key in known_hosts.",
  args,
  manages,
  probe: async (given, host) => ({
    file: await probe(given, host),
    salt: (await host.turn()).context.draw().subarray(0, 20),
  }),
  plan(given, { file, salt }): Plan {
    const { name, key, enc, fingerprint } = given;
    // The key is checked here and not in the schema, so that a placeholder in pillar fails this state and not the whole
    // run.
    if (key && !z.base64().safeParse(key).success) return refusal('The "key" is not a public key in base64.');
    // Salt applies a state that gives both, and never looks at the type of the fingerprint.
    if (key && fingerprint && !["md5", "sha256"].some((type) => hasFingerprint(key, fingerprint, type))) {
      return refusal('The "fingerprint" is not that of the "key". Correct it, or give only one of them.');
    }
    if (key && !enc) return refusal('Required argument "enc" if using "key" argument.');
    const [config, hostname] = [configOf(given), knownHostsName(name, given.port)];
    const old = entriesIn(file?.content ?? "", hostname);
    if (old.some((entry) => isWanted(given, entry))) {
      return reporting(
        { result: true, comment: `${name} already exists in ${config}` },
        { result: true, comment: `Host ${name} is already in ${config}` },
      );
    }
    const preview = {
      result: null,
      comment: `Key for ${name} is set to be ${old.length > 0 ? "updated in" : "added to"} ${config}`,
    };
    if (!file) return refusedAtApply(`User ${given.user} does not exist, or has no home`, reporting(preview));
    if (key && enc) return { ...planSaving(given, file, [{ hostname, enc, key }], salt), preview: () => preview };
    return {
      actions: [
        { run: sh`ssh-keyscan -p ${String(given.port)} -T ${String(given.timeout)} ${enc ? ["-t", enc] : []} ${name}` },
      ],
      preview: () => preview,
      conclude: (replies) => ({
        result: false,
        comment: `Unable to receive remote host keys: ${replies.map(reasonOf).join("")}`,
      }),
      next([reply]) {
        const offered = entriesIn(reply?.stdout.toString() ?? "", hostname);
        if (offered.length === 0) return refusal("Unable to receive remote host keys");
        // Only the keys that match are saved. Salt would trust all of the host's keys on the strength of one
        // fingerprint.
        const vouched = offered.filter((entry) => isWanted(given, entry));
        return vouched.length > 0
          ? planSaving(given, file, vouched, salt)
          : refusal("Remote host public keys found but none of their fingerprints match the one you have provided");
      },
    };
  },
});

function planSaving(given: Arguments, file: UserFile, entries: Entry[], salt: Buffer): Plan {
  const [hostname, type] = [knownHostsName(given.name, given.port), given.fingerprint_hash_type];
  const isStale = (line: string): boolean =>
    entriesIn(line, hostname).some((old) => entries.some(({ enc }) => enc === old.enc));
  const { lines, carriageReturn } = linesOfUserFile(file);
  const added = entries.map(
    ({ enc, key }) => `${given.hash_known_hosts ? hashed(hostname, salt) : hostname} ${enc} ${key}${carriageReturn}`,
  );
  const old = entriesIn(file.content, hostname);
  const proof = given.key ? `key: ${given.key}` : `fingerprint: ${fingerprintOf(entries[0]?.key ?? "", type)}`;
  const changes = Dict.of({
    old: old.length > 0 ? reported(old, type) : null,
    new: given.key ? entries.map((entry) => Dict.of({ ...entry })) : reported(entries, type),
  });
  const report = { comment: `${given.name}'s key saved to ${configOf(given)} (${proof})`, changes };
  const kept = lines.flatMap((line) => (isStale(line) ? withoutHost(line, hostname) : [line]));
  return changing({
    action: saveUserLines(file, [...kept, ...added]),
    preview: report,
    success: report,
    failure: writeFailure,
  });
}

const absent = defineState("ssh_known_hosts.absent", {
  summary: "Keeps a remote host's keys out of known_hosts.",
  args: common,
  manages,
  probe,
  plan(given, file): Plan {
    const hostname = knownHostsName(given.name, given.port);
    const old = entriesIn(file?.content ?? "", hostname);
    if (!file || old.length === 0) return unchanged("Host is already absent");
    const { lines } = linesOfUserFile(file);
    const kept = lines.flatMap((line) => (entriesIn(line, hostname).length > 0 ? withoutHost(line, hostname) : [line]));
    const warnings = entriesIn(kept.join("\n"), hostname).map(
      (entry) =>
        `The pattern ${entry.hostname} in ${file.path} also matches ${given.name}. It stays, since it is for other hosts too.`,
    );
    if (kept.join("\n") === lines.join("\n"))
      return reporting({ result: true, comment: "Host is already absent", warnings });
    return changing({
      action: saveUserLines(file, kept),
      preview: { comment: `Key for ${given.name} is set to be removed from ${configOf(given)}`, warnings },
      success: { comment: `${file.path} updated.`, changes: Dict.of({ old: reported(old), new: null }), warnings },
      failure: writeFailure,
    });
  },
});

export const knownHostsStates = [present, absent];
