import type { Outside } from "../../engine/context.ts";
import { loadJson } from "../../language/values/json.ts";
import { type CallContext, Dict, fail } from "../api.ts";
import { readMasterText } from "../ext-pillar/master/files.ts";
import { askOutside, requirePillar } from "../ext-pillar/outside.ts";
import { requireDone, VaultClient, type VaultReply } from "./client.ts";
import { expandPattern } from "./patterns.ts";
import { type VaultSettings, vaultSettings } from "./settings.ts";

const NOT_FOUND = 404;

interface Mount {
  path: string;
  isKeyValue: boolean;
  isVersioned: boolean;
}

const clients = new WeakMap<Outside, Map<string, VaultClient>>();

/**
 * Reads a secret of Vault for one host's pillar. Gives undefined if there is none at the path, and throws for any other
 * failure. `pillar` is the pillar so far, where there is one, for the names of the host's policies.
 */
export async function readVault(
  written: string,
  context: CallContext,
  { pillar, withMetadata }: { pillar?: Dict; withMetadata?: boolean } = {},
): Promise<Dict | undefined> {
  requirePillar(context, "Vault");
  const { id, revision } = context.session;
  const settings = vaultSettings(revision.options);
  const path = encodedPath(written);
  const ca = await certificatesOf(settings, context);
  const clientOf = (outside: Outside): VaultClient => {
    const [known, key] = [clients.get(outside) ?? new Map<string, VaultClient>(), JSON.stringify(settings)];
    const client = known.get(key) ?? new VaultClient(settings, ca, revision.options, outside);
    clients.set(outside, known.set(key, client));
    return client;
  };
  const policies = await policiesOf(settings, clientOf, context, pillar);
  const get = async (outside: Outside, address: string): Promise<VaultReply> => {
    const client = clientOf(outside);
    return client.send(await (policies ? client.hostToken(id, policies) : client.ownToken()), "GET", address);
  };
  const deed = `give ${written}`;
  const fix = `See that the engine exists, and that ${policies?.join(" or ") ?? "the token"} may read the path.`;

  const findMount = async (outside: Outside): Promise<Mount> => {
    const { data } = requireDone(await get(outside, `sys/internal/ui/mounts/${path}`), deed, fix);
    const mount = data as { path: string; type: string; options: { version?: string } | null };
    return { path: mount.path, isKeyValue: mount.type === "kv", isVersioned: mount.options?.version === "2" };
  };
  const question = [settings.url, path, policies];
  const mount = await askOutside(context, ["Vault", "mount", ...question], findMount, { isShared: true });
  const read = async (outside: Outside): Promise<string | undefined> => {
    const reply = await get(outside, mount.isVersioned ? dataPath(path, mount) : path);
    return reply.status === NOT_FOUND && !reply.errors?.length ? undefined : requireDone(reply, deed, fix).text;
  };
  // Another engine may make new credentials at each read, and each host must get its own.
  const text = await askOutside(context, ["Vault", "read", ...question], read, { isShared: mount.isKeyValue });
  if (text === undefined) return undefined;
  const whole = (loadJson(text) as Dict).get("data") as Dict;
  const data = mount.isVersioned ? (whole.get("data") as Dict) : whole;
  context.session.secrets?.addSecret(data);
  return withMetadata ? whole : data;
}

/** A part of a path may come from a host's ID or pillar, and must not lead to another secret. */
function encodedPath(path: string): string {
  const parts = path.replace(/^\/+|\/+$/g, "").split("/");
  if (parts.some((part) => /^\.{0,2}$/.test(part))) fail(`"${path}" is not the path of a secret.`);
  return parts.map(encodeURIComponent).join("/");
}

/** Version 2 of the key-value engine keeps a secret under `data/`, which a path may or may not say. */
function dataPath(path: string, mount: Mount): string {
  const start = `${encodedPath(mount.path)}/`;
  return `${start}data/${path.slice(start.length).replace(/^(meta)?data\//, "")}`;
}

async function certificatesOf({ verify }: VaultSettings, context: CallContext): Promise<string | undefined> {
  if (typeof verify !== "string" || verify === "default") return undefined;
  return verify.startsWith("-----BEGIN") ? verify : readMasterText("vault:server:verify", verify, context);
}

/** Gives the policies with which the host reads, or undefined if it reads with Seaspray's own token. */
async function policiesOf(
  { issue, url }: VaultSettings,
  clientOf: (outside: Outside) => VaultClient,
  context: CallContext,
  pillar?: Dict,
): Promise<string[] | undefined> {
  if (context.session.outside?.isMasterless) return undefined;
  const ask = (outside: Outside): Promise<boolean> => clientOf(outside).hasDefaultPolicies();
  if (!issue.isAskedFor && !(await askOutside(context, ["Vault", "policies", url], ask))) return undefined;
  const names = Dict.of({ minion: context.session.id, grains: await context.trustedGrains(), pillar });
  const policies: string[] = [];
  for (const pattern of issue.policies) policies.push(...(await expandPattern(pattern, names)));
  return policies.map((policy) => policy.toLowerCase());
}
