/** The `gpg` module: keys in a keychain on the host. `keychain.ts` runs gpg, and `functions.ts` has the functions. */
import { groupBy, uniqBy } from "es-toolkit";
import {
  amended,
  type CallContext,
  type Command,
  type CommandResult,
  defineState,
  Dict,
  fail,
  oneOrMany,
  pathFact,
  type Plan,
  type Report,
  reporting,
  sh,
  text,
  truthy,
  z,
} from "../api.ts";
import {
  deleting,
  gpgScript,
  type Key,
  type Keychain,
  keychainArguments,
  keyId,
  keyNamed,
  listKeys,
  probeKeys,
  receiving,
  TRUST,
  trusting,
  trustLevel,
} from "./keychain.ts";

const common = z.object({
  name: text.describe("A key's ID or fingerprint, unless keys is given."),
  keys: oneOrMany(text).default([]).describe("The IDs or fingerprints of several keys."),
  ...keychainArguments,
});

/** Pairs each key that a state names, as it is written, with the ID that gpg knows. */
function idsOf({ name, keys }: z.output<typeof common>): { written: string; id: string }[] {
  return (keys.length > 0 ? keys : [name]).map((written) => ({
    written,
    id: keyId.safeParse(written).data ?? fail(`${written} is not a key's ID or fingerprint.`),
  }));
}

/** One change to a keychain, with what to say of it before and after. */
interface Step {
  run: Command;
  would: string;
  did: string;
}

/** Plans steps. `changesOf` is given those that were done, or would be. */
function planSteps<Own extends Step>(
  steps: Own[],
  keychain: Keychain,
  idle: string[],
  changesOf: (done: Own[]) => Dict,
): Plan {
  const scripts = steps.map(({ run }) => gpgScript(run, keychain));
  const reportOf = (result: Report["result"], done: Own[], lines: string[]): Report => ({
    result,
    comment: [...idle, ...lines].join("\n"),
    changes: done.length > 0 ? changesOf(done) : undefined,
  });
  return {
    actions: scripts.map(({ action }) => action),
    preview: () =>
      reportOf(
        steps.length === 0 || null,
        steps,
        steps.map(({ would }) => would),
      ),
    conclude(replies: readonly CommandResult[]) {
      const outcomes = replies.map((reply, index) => scripts[index]!.read(reply));
      const done = steps.filter((_, index) => typeof outcomes[index] === "string");
      const lines = outcomes.map((outcome, index) => (outcome instanceof Error ? outcome.message : steps[index]!.did));
      return reportOf(done.length === steps.length, done, lines);
    },
  };
}

const presentArguments = common.extend({
  keyserver: text.optional().describe("Where the host fetches missing keys. keys.openpgp.org when omitted."),
  trust: trustLevel.optional().describe("How far the key's owner is trusted. Left alone when omitted."),
});

export const present = defineState("gpg.present", {
  summary: "Keeps public keys in a GnuPG keychain, and fetches those that are missing from a keyserver.",
  args: presentArguments,
  // Later versions of Salt have these. Ignoring them would fetch from a keyserver what was to come from elsewhere.
  unsupported: ["source", "text", "skip_keyserver"],
  manages: ({ keyring }) => (keyring ? [keyring] : []),
  probe: async (given, host) => ({ keys: await probeKeys(given, host), context: (await host.turn()).context }),
  plan: (given, { keys, context }) => planPresence(given, keys, context),
});

function planPresence(given: z.output<typeof presentArguments>, keys: Key[], context: CallContext): Plan {
  const wanted = idsOf(given);
  const missing = wanted.filter(({ id }) => !keyNamed(id, keys));
  const idle = wanted
    .filter((it) => !missing.includes(it))
    .map((it) => `GPG Public Key ${it.written} already in keychain`);
  const additions = missing.map(({ written, id }) => ({
    written,
    change: ["added", true] as const,
    run: receiving([id], given.keyserver),
    would: `Would have added ${written} to GPG keychain`,
    did: `Added ${written} to GPG keychain`,
  }));
  const trustSteps = (listed: Key[]): KeyStep[] =>
    wanted.flatMap(({ written, id }) => {
      const [key, { trust }] = [keyNamed(id, listed), given];
      if (!trust || !key || key.ownerTrust.replace(/^[-o]?$/, "q") === TRUST[trust].letter) return [];
      const what = `trust level for ${written} to ${trust}`;
      return {
        written,
        change: ["trust", trust],
        run: trusting(key, trust),
        would: `Would have set ${what}`,
        did: `Set ${what}`,
      };
    });
  const whole = planSteps([...additions, ...trustSteps(keys)], given, idle, changesByKey);
  if (additions.length === 0) return whole;
  return {
    ...planSteps(additions, given, idle, changesByKey),
    preview: (host) => whole.preview(host),
    // gpg succeeds although it has skipped a key, as it does one that the server gives without a user ID.
    async next() {
      const listed = await listKeys(given, context);
      const added = additions.filter((_, index) => keyNamed(missing[index]!.id, listed));
      const skipped = additions.filter((it) => !added.includes(it)).map(({ written }) => written);
      if (skipped.length > 0) {
        const comment = `gpg did not import ${skipped.join(", ")}. The keyserver may have it only without a user ID.`;
        return reporting({ result: false, comment, changes: changesByKey(added) });
      }
      const rest = planSteps(trustSteps(listed), given, [...idle, ...added.map(({ did }) => did)], changesByKey);
      return amended(rest, (report) => {
        const trusted = report.result ? trustSteps(listed) : [];
        return { ...report, changes: changesByKey([...added, ...trusted]) };
      });
    },
  };
}

interface KeyStep extends Step {
  written: string;
  change: readonly [string, string | true];
}

function changesByKey(steps: readonly KeyStep[]): Dict {
  const byKey = Object.entries(groupBy(steps, ({ written }) => written));
  return new Dict(byKey.map(([written, own]) => [written, new Dict(own.map(({ change }) => [...change]))]));
}

export const absent = defineState("gpg.absent", {
  summary: "Removes public keys from a GnuPG keychain.",
  args: common.extend({
    keyring_absent_if_empty: truthy.default(false).describe("Remove the keyring file once it has no keys."),
  }),
  manages: () => [],
  probe: async (given, host) => ({
    hasKeyring: Boolean(given.keyring) && (await host.read(pathFact(given.keyring!))).kind === "file",
    keys: await probeKeys(given, host),
  }),
  plan(given, { keys, hasKeyring }) {
    const wanted = idsOf(given).map(({ written, id }) => ({ written, key: keyNamed(id, keys) }));
    const idle = wanted.filter(({ key }) => !key).map(({ written }) => `${written} not found in GPG keychain`);
    const steps: (Step & { written?: string })[] = uniqBy(wanted, ({ key }) => key).flatMap(({ written, key }) => {
      const what = `${written} from GPG keychain`;
      return key ? { written, run: deleting(key), would: `Would have deleted ${what}`, did: `Deleted ${what}` } : [];
    });
    if (given.keyring_absent_if_empty && hasKeyring && steps.length === keys.length) {
      const what = `empty keyring file ${given.keyring}`;
      steps.push({ run: sh`rm -f -- "$ring"`, would: `Would have removed ${what}`, did: `Removed ${what}` });
    }
    return planSteps(steps, given, idle, (done) => {
      const deleted = done.flatMap(({ written }) => written ?? []);
      const removed = deleted.length < done.length ? given.keyring : undefined;
      return Dict.of({ deleted: deleted.length > 0 ? deleted : undefined, removed });
    });
  },
});
