import { anyValue, defineFunction, fail, READS_PILLAR, text, truthy, z } from "../api.ts";
import { readVault } from "./read.ts";

export const vaultFunctions = [
  defineFunction("vault.read_secret", {
    ...READS_PILLAR,
    summary: "In pillar only: a secret of Vault, or one of its fields.",
    args: z.object({
      path: text.describe("The secret's path, with its engine's."),
      key: text.nullish().describe("The field. All of them when omitted."),
      metadata: truthy.default(false).describe("Give the data and the metadata of a versioned secret."),
      default: anyValue.optional().describe("What to give if there is no such secret or field."),
    }),
    async run({ path, key, metadata, default: fallback }, context) {
      const secret = await readVault(path, context, { withMetadata: metadata && !key });
      const found = [key ? secret?.get(key) : secret, fallback].find((value) => value !== undefined);
      return found === undefined ? fail(`Vault has no ${secret ? `field ${key} in` : "secret at"} ${path}.`) : found;
    },
  }),
];
