import { anyValue, type CallContext, defineFunction, fail, READS_PILLAR, truthy, type Value, z } from "../api.ts";
import { readVariable } from "../ext-pillar/master/environ.ts";
import { askOutside, requirePillar } from "../ext-pillar/outside.ts";
import { parseAddress, readSecret, requireForPillar } from "./address.ts";

/** Reads an `sdb://` address for pillar. */
export async function readAddress(uri: string, context: CallContext): Promise<Value> {
  requirePillar(context, "An sdb:// address");
  const { driver, key } = parseAddress(uri, context.session.revision.options);
  if (driver === "vault") return fromVault(key, context);
  if (driver === "secret_manager") requireForPillar(key);
  const value =
    driver === "env"
      ? await readVariable(uri, key, context)
      : await askOutside(context, [uri], (outside) => readSecret(key, outside), { isShared: true });
  context.session.secrets?.addSecret(value ?? null);
  return value ?? null;
}

/** The key is `PATH/FIELD` or `PATH?FIELD`, or else the path of a whole secret. */
async function fromVault(key: string, context: CallContext): Promise<Value> {
  const { readVault } = await import("../vault/read.ts");
  const [, path, field] = /^(.+)\?(.+)$/.exec(key) ?? /^(.+)\/(.+)$/.exec(key) ?? fail(`${key} must be PATH/FIELD.`);
  const secret = await readVault(path!, context);
  if (secret) return secret.get(field!) ?? null;
  return key.includes("?") ? null : ((await readVault(key, context)) ?? null);
}

export const sdbFunctions = [
  defineFunction("sdb.get", {
    ...READS_PILLAR,
    summary: "In pillar only: the value at an sdb:// address, such as the secret sdb://secrets/NAME.",
    args: z.object({
      uri: anyValue.describe("The address. Any other value is given back."),
      strict: truthy.default(false).describe("Fail if it is no address."),
    }),
    run({ uri, strict }, context) {
      if (typeof uri === "string" && uri.startsWith("sdb://")) return readAddress(uri, context);
      return strict ? fail('SDB uri must start with "sdb://"') : uri;
    },
  }),
];
