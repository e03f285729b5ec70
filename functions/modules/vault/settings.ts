import { validate } from "../../errors/validate.ts";
import { mappingOption } from "../../language/sls/options.ts";
import { toStoredJson } from "../../language/values/stored-json.ts";
import { type Dict, fail, z } from "../api.ts";

const server = {
  url: z.string().optional(),
  verify: z.union([z.boolean(), z.string()]).nullish(),
  namespace: z.string().nullish(),
};

/** These say how Salt caches and hands out credentials, and we hand none to a host. */
const unused = z.unknown().optional();

const tokenParameters = z.record(z.string(), z.unknown());

const written = z.strictObject({
  ...server,
  server: z.strictObject(server).default({}),
  auth: z
    .strictObject({
      method: z.enum(["token", "approle"], "must be token or approle").default("token"),
      token: z.string().optional(),
      role_id: z.string().optional(),
      secret_id: z.string().nullish(),
      approle_mount: z.string().default("approle"),
      ttl: z.union([z.number(), z.string()]).optional(),
      uses: z.number().optional(),
      approle_name: unused,
      token_lifecycle: unused,
      token_backend: unused,
      allow_minion_override: unused,
    })
    .prefault({}),
  role_name: z.string().optional(),
  issue: z
    .strictObject({
      type: z.literal("token", "must be token: no AppRole is made for a host").optional(),
      token: z.strictObject({ role_name: z.string().nullish(), params: tokenParameters.optional() }).optional(),
      approle: unused,
      wrap: unused,
      allow_minion_override_params: unused,
    })
    .optional(),
  policies: z
    .union([
      z.array(z.string()),
      z.strictObject({ assign: z.array(z.string()).optional(), cache_time: unused, refresh_pillar: unused }),
    ])
    .optional(),
  config_location: z.enum(["master", "local"]).optional(),
  cache: unused,
  metadata: unused,
  issue_params: unused,
});

export interface VaultSettings {
  url: string;
  namespace?: string;
  /** False, or the certificates to trust, or the path of a file that has them. */
  verify?: boolean | string;
  auth: z.output<typeof written>["auth"];
  /** How a token is made for one host. `isAskedFor` is false if all of this is Salt's default. */
  issue: { isAskedFor: boolean; policies: string[]; role?: string; parameters: Record<string, unknown> };
}

/** Reads the setting `vault`, in the form of Salt 3007 or in the older one. */
export function vaultSettings(options: Dict): VaultSettings {
  const given = validate(written, JSON.parse(toStoredJson(mappingOption(options, "vault"))), {
    code: "bad-config",
    name: "vault",
  });
  const { auth, issue, policies } = given;
  const assigned = Array.isArray(policies) ? policies : policies?.assign;
  const role = given.role_name ?? issue?.token?.role_name ?? undefined;
  return {
    url: given.url ?? given.server.url ?? fail("Vault's address is not set.", "Set vault:server:url in master."),
    namespace: given.namespace ?? given.server.namespace ?? undefined,
    verify: given.verify ?? given.server.verify ?? undefined,
    auth,
    issue: {
      isAskedFor: assigned !== undefined || role !== undefined || issue !== undefined,
      policies: assigned ?? ["saltstack/minions", "saltstack/{minion}"],
      role,
      parameters: { num_uses: auth.uses ?? 1, explicit_max_ttl: auth.ttl, ...issue?.token?.params },
    },
  };
}
