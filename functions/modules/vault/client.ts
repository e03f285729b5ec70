import { attempt } from "es-toolkit";
import pMemoize from "p-memoize";
import type { Outside } from "../../engine/context.ts";
import { mappingAt, textAt } from "../../language/sls/options.ts";
import { type Dict, fail } from "../api.ts";
import { webRequest } from "../ext-pillar/master/web-request.ts";
import { parseAddress, readSecret } from "../sdb/address.ts";
import type { VaultSettings } from "./settings.ts";

export interface VaultReply {
  status: number;
  /** The body as it came, since JavaScript would change its large numbers and the order of its keys. */
  text: string;
  errors?: string[];
  data?: Record<string, unknown>;
  auth?: { client_token: string; lease_duration: number; num_uses: number };
}

const DENIED = 403;
const SPARE_SECONDS = 10;

/** Throws unless Vault did what was asked. `deed` completes "Vault would not ...". */
export function requireDone(reply: VaultReply, deed: string, fix?: string): VaultReply {
  if (reply.status < 300) return reply;
  const why = (reply.errors ?? []).join(" ").replace(/\s+/g, " ").trim();
  return fail(`Vault would not ${deed} (status ${reply.status}): ${why}`, reply.status === DENIED ? fix : undefined);
}

/** One slice's connection to Vault. No token ever leaves it, so none is journalled. */
export class VaultClient {
  #login?: Promise<{ token: string; until: number }>;

  constructor(
    private readonly settings: VaultSettings,
    private readonly ca: string | undefined,
    private readonly options: Dict,
    private readonly outside: Outside,
  ) {}

  async send(token: string | undefined, method: string, path: string, body?: object): Promise<VaultReply> {
    const { url, namespace, verify } = this.settings;
    const answer = await webRequest({
      url: `${(await this.#resolved(url)).replace(/\/+$/, "")}/v1/${path}`,
      method,
      headers: { ...(token && { "x-vault-token": token }), ...(namespace && { "x-vault-namespace": namespace }) },
      body: body && JSON.stringify(body),
      isUnverified: verify === false,
      ca: this.ca,
      // A standby server sends each request on to the active one.
      trustsRedirects: true,
    });
    const text = Buffer.from(answer.body).toString();
    const [, fields] = attempt(() => JSON.parse(text) as Partial<VaultReply>);
    return {
      ...(fields ?? fail(`Vault's answer (status ${answer.status}) is not JSON.`)),
      status: answer.status,
      text,
    };
  }

  /** Gives Seaspray's own token. */
  async ownToken(): Promise<string> {
    if (this.settings.auth.method === "token") return (await this.#credential("token")) ?? missing("token");
    const known = await this.#login?.catch(() => undefined);
    if (known && known.until > performance.now()) return known.token;
    return (await (this.#login = this.#logIn())).token;
  }

  /** Makes a token that has only a host's policies, as Salt's master does. */
  async hostToken(id: string, policies: readonly string[]): Promise<string> {
    const { role, parameters } = this.settings.issue;
    // Vault would give a token that asks for no policy all of its parent's.
    if (policies.length === 0) fail(`No policy of vault:policies is for ${id}.`);
    const path = `auth/token/create${role ? `/${encodeURIComponent(role)}` : ""}`;
    const given = Object.entries(parameters).filter(([, value]) => value !== null);
    const body = { ...Object.fromEntries(given), policies, meta: { "saltstack-minion": id } };
    return requireDone(await this.send(await this.ownToken(), "POST", path, body), "make a token").auth!.client_token;
  }

  /**
   * Tells whether this Vault is set up for Salt's default policies, in which case a host may read only what those allow.
   * If its policies cannot be listed, a right to make tokens is the sign.
   */
  readonly hasDefaultPolicies = pMemoize(async (): Promise<boolean> => {
    const listed = await this.send(await this.ownToken(), "GET", "sys/policies/acl?list=true");
    if (listed.status !== DENIED)
      return (requireDone(listed, "list its policies").data!.keys as string[]).some((it) =>
        it.startsWith("saltstack/"),
      );
    const asked = await this.send(await this.ownToken(), "POST", "sys/capabilities-self", {
      path: "auth/token/create",
    });
    const fix = "See that the token is valid, and has the policy default.";
    const rights = requireDone(asked, "say what the token may do", fix).data!.capabilities as string[];
    return rights.some((right) => ["create", "update", "root"].includes(right));
  });

  async #logIn(): Promise<{ token: string; until: number }> {
    const body = {
      role_id: (await this.#credential("role_id")) ?? missing("role_id"),
      secret_id: await this.#credential("secret_id"),
    };
    const started = performance.now();
    const reply = await this.send(undefined, "POST", `auth/${this.settings.auth.approle_mount}/login`, body);
    const { client_token: token, lease_duration: seconds, num_uses: uses } = requireDone(reply, "log in").auth!;
    return { token, until: uses > 0 ? 0 : started + (seconds - SPARE_SECONDS) * 1000 };
  }

  /** A credential that is written out in `master` is in no revision, so it is read from the file. */
  async #credential(name: "token" | "role_id" | "secret_id"): Promise<string | undefined> {
    const address = this.settings.auth[name];
    if (address) return this.#resolved(address);
    const master = this.outside.project?.().master;
    const written = master && textAt(mappingAt(mappingAt(master, "vault"), "auth"), name);
    return written && this.#resolved(written);
  }

  readonly #resolved = pMemoize(async (value: string): Promise<string> => {
    if (!value.startsWith("sdb://")) return value;
    const { driver, key } = parseAddress(value, this.options);
    if (driver === "vault") fail("Vault's own settings cannot come from Vault.");
    if (driver === "secret_manager") return readSecret(key, this.outside);
    return process.env[key] || fail(`The variable ${key}, which the setting vault names, is not set.`);
  });
}

function missing(name: string): never {
  return fail(`vault:auth:${name} is not set.`, "Set it in master, best as sdb://secrets/NAME.");
}
