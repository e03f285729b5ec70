import {
  ACTS_WITHOUT_COMMANDS,
  applyNow,
  askWithinLimit,
  defineFunction,
  Dict,
  fail,
  integer,
  linesOf,
  proberOf,
  READS,
  sh,
  text,
  z,
} from "../api.ts";
import { absent, args as authArguments, present } from "./auth.ts";
import { parseKey } from "./authorized-keys.ts";
import { fingerprintOf, args as knownHostArguments } from "./known-hosts.ts";
import { probeUserFile } from "./user-file.ts";
import { linesOfUserFile } from "./user-lines.ts";

const NOT_FOUND = 127;

const { name: key, user, enc, comment, options, config } = authArguments.shape;
const scan = knownHostArguments.shape;
const hashType = scan.fingerprint_hash_type;

export const sshFunctions = [
  defineFunction("ssh.auth_keys", {
    ...READS,
    summary: "The keys in a user's authorized_keys.",
    args: z.object({ user, config, fingerprint_hash_type: hashType }),
    async run(given, context) {
      const file = await probeUserFile(given.user, given.config, proberOf(context));
      const keys = (file ? linesOfUserFile(file).lines : []).flatMap((line) => parseKey(line) ?? []);
      return new Dict(
        keys.map((it) => [
          it.blob,
          Dict.of({
            enc: it.type,
            comment: it.comment,
            options: [...(it.options.match(/(?:[^,"]|"(?:[^"\\]|\\.)*")+/g) ?? [])],
            fingerprint: fingerprintOf(it.blob, given.fingerprint_hash_type),
          }),
        ]),
      );
    },
  }),
  defineFunction("ssh.set_auth_key", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: 'Puts a key in a user\'s authorized_keys. Gives "new", "replace" or "no change".',
    args: z.object({ user, key, enc, comment, options, config }),
    async run({ key: name, ...given }, context) {
      const [fate] = (await applyNow(present, { name, ...given }, context)).values();
      return fate === undefined ? "no change" : fate === "New" ? "new" : "replace";
    },
  }),
  defineFunction("ssh.rm_auth_key", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Takes a key out of a user's authorized_keys.",
    args: z.object({ user, key, config }),
    async run({ key: name, ...given }, context) {
      const changes = await applyNow(absent, authArguments.parse({ name, ...given }), context);
      return changes.size > 0 ? "Key removed" : "Key not present";
    },
  }),
  defineFunction("ssh.recv_known_host_entries", {
    ...READS,
    summary: "The keys that a remote host offers, as the host's ssh-keyscan finds them, or None.",
    args: z.object({
      hostname: scan.name,
      enc: text.nullish().describe("The type of key to ask for."),
      port: integer.nullish().describe("The remote host's port."),
      hash_known_hosts: scan.hash_known_hosts,
      timeout: scan.timeout,
      fingerprint_hash_type: hashType,
    }),
    async run(given, context) {
      const flags = [given.enc ? ["-t", given.enc] : [], given.hash_known_hosts ? ["-H"] : []].flat();
      const run = sh`ssh-keyscan -p ${String(given.port || 22)} -T ${String(given.timeout)} ${flags} ${given.hostname}`;
      const reply = await askWithinLimit(context, { run }, `ask ${given.hostname} for its keys`);
      if (reply.code === NOT_FOUND) fail("ssh.recv_known_host_entries needs ssh-keyscan on the host.");
      const entries = linesOf(reply.stdout)
        .filter((line) => !line.startsWith("#"))
        .map((line) => line.split(" "))
        .map(([hostname, type, blob = ""]) =>
          Dict.of({ hostname, key: blob, enc: type, fingerprint: fingerprintOf(blob, given.fingerprint_hash_type) }),
        );
      return entries.length > 0 ? entries : null;
    },
  }),
];
