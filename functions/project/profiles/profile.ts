/**
 * VM profiles, read from salt-cloud's `cloud.profiles` and `cloud.providers`. Start at `readProfiles`, which folds each
 * entry together with its provider. `keys.ts` says which keys are allowed, `settings.ts` turns them into a `Profile`,
 * and `instance.ts` into a request to Compute Engine. `map.ts` reads map files.
 */

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { attempt } from "es-toolkit";
import { type Diagnostic, DiagnosticError, type Position } from "../../errors/diagnostic.ts";
import { didYouMean } from "../../errors/suggest.ts";
import { isTruthy } from "../../language/values/compare.ts";
import { str } from "../../language/values/repr.ts";
import { dictFromStored, toStoredJson } from "../../language/values/stored-json.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { type Mapping, readWithDropIns, resolvePath } from "../config-files.ts";
import { isSecretName } from "../credentials.ts";
import { laidOver, type Profile, requireOwnKeys, toProfile } from "./settings.ts";

export interface Profiles {
  usable: Profile[];
  /** The profiles that have mistakes. An entry has no name when a whole file cannot be read. */
  unusable: { name?: string; mistakes: readonly Diagnostic[] }[];
  /** The providers for Compute Engine, including those that no profile uses. */
  providers?: Provider[];
}

export interface Provider {
  name: string;
  project: string;
  zone?: string;
  /** Its keys as stored JSON, for a VM that has no profile. They are absent if they hold a mistake. */
  written?: string;
}

interface CloudFiles {
  folder: string;
  profiles: Mapping;
  providers: Mapping;
  /** The project whose functions will use the profiles, if not this machine. */
  cloudProject: string | undefined;
}

export function hasProfiles(configFolder: string): boolean {
  return ["cloud.profiles", "cloud.profiles.d"].some((name) => existsSync(join(configFolder, name)));
}

/**
 * Reads the profiles. One that we cannot use, say for another cloud, stops nothing until somebody asks for it.
 * `cloudProject` is also the project of any profile whose provider names none.
 */
export function readProfiles(folder: string, cloudProject: string | undefined): Profiles {
  const result: Profiles = { usable: [], unusable: [] };
  const noting = (name: string | undefined, step: () => void): void => {
    try {
      step();
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      result.unusable.push({ name, mistakes: error.diagnostics });
    }
  };
  noting(undefined, () => {
    const profiles = readWithDropIns(folder, "cloud.profiles");
    const files = { folder, cloudProject, profiles, providers: readWithDropIns(folder, "cloud.providers") };
    for (const name of profiles.entries.keys()) noting(str(name), () => result.usable.push(readProfile(name, files)));
    if (files.providers.entries.size > 0) result.providers = providersIn(files);
  });
  return result;
}

export function profileNamed(name: string, { usable, unusable }: Profiles): Profile {
  const profile = usable.find((known) => known.name === name);
  if (profile) return profile;
  const mistakes = unusable.find((known) => (known.name ?? name) === name)?.mistakes;
  const fix = didYouMean(
    name,
    usable.map((known) => known.name),
  );
  throw new DiagnosticError(
    mistakes ?? { code: "unknown-profile", cause: `There is no profile "${name}" in cloud.profiles.`, fix },
  );
}

function providersIn(files: CloudFiles): Provider[] {
  const { providers, cloudProject } = files;
  return [...providers.entries].flatMap(([name, entry]) => {
    if (!(entry instanceof Dict) || entry.get("driver") !== "gce") return [];
    const [project, zone] = [entry.get("project") ?? cloudProject, entry.get("location")];
    if (!project) return [];
    const [, written] = attempt(() => toStoredJson(keysOf(new Dict(), str(name), files)));
    return [
      { name: str(name), project: str(project), zone: zone ? str(zone) : undefined, written: written ?? undefined },
    ];
  });
}

/** A VM that is made from a provider alone has this before the provider's name, in place of a profile's name. */
export const PROVIDER_PREFIX = "provider:";

/** Makes the profile of a VM that has only a provider and its own keys, as with `cloud.present`. */
export function providerProfile(name: string, own: Dict, { providers = [] }: Profiles): Profile {
  const provider = name.slice(PROVIDER_PREFIX.length);
  const written = providers.find((known) => known.name === provider)?.written;
  if (written !== undefined)
    return toProfile({ name, provider }, laidOver(dictFromStored(written), requireOwnKeys(own, name)));
  throw new DiagnosticError({
    code: "unknown-provider",
    cause: `cloud.providers has no usable provider "${provider}" for Compute Engine.`,
    fix: didYouMean(
      provider,
      providers.map((known) => known.name).filter((known) => known !== provider),
    ),
  });
}

function readProfile(name: Value, files: CloudFiles): Profile {
  const at = files.profiles.positionOf(name);
  const own = inherited(files.profiles, name, "profile");
  // salt-cloud also takes ALIAS:DRIVER, and projects with no providers file name the driver alone.
  const alias = str(own.get("provider") ?? "gce").replace(/:gce$/, "");
  return toProfile({ name: str(name), provider: alias }, keysOf(own, alias, files, at), at);
}

/** Lays a profile's own keys over those of its provider. */
function keysOf(own: Dict, alias: string, files: CloudFiles, at?: Position): Dict {
  const { providers, cloudProject } = files;
  const provider =
    alias === "gce" && !providers.entries.has(alias) ? new Dict() : inherited(providers, alias, "provider", at);
  const written = [provider, own].reduce(extendedBy, Dict.of({ project: cloudProject }));
  written.delete("provider");
  requireDefaultCredentials(written, files, at);
  return withKeyLocated(written, files, at);
}

/** Refuses a service account's key: functions act as their own account, and a laptop as its default credentials. */
function requireDefaultCredentials(written: Dict, { folder, cloudProject }: CloudFiles, at?: Position): void {
  const named = ["service_account_private_key", "service_account_email_address"].find((name) =>
    isTruthy(written.get(name) ?? null),
  );
  const keyFile = resolvePath(str(written.get("service_account_private_key") ?? ""), folder);
  const inUse = cloudProject === undefined ? process.env.GOOGLE_APPLICATION_CREDENTIALS : undefined;
  if (!named || (inUse && resolve(inUse) === keyFile)) return;
  throw new DiagnosticError({
    code: "bad-profile",
    at,
    cause: `"${named}" is not supported: application default credentials are used.`,
    fix: `Remove both service_account keys${cloudProject ? "" : ", or set GOOGLE_APPLICATION_CREDENTIALS to that key file"}.`,
  });
}

function withKeyLocated(written: Dict, { folder, cloudProject }: CloudFiles, at?: Position): Dict {
  const keyFile = written.get("ssh_keyfile");
  if (typeof keyFile !== "string" || isSecretName(keyFile)) return written;
  if (cloudProject === undefined) return written.set("ssh_keyfile", resolvePath(keyFile, folder));
  const cause = '"ssh_keyfile" names a file, which a function cannot use.';
  throw new DiagnosticError({ code: "bad-profile", at, cause, fix: "Name a secret, as secret://NAME." });
}

/** Lays an entry over the chain of entries that it `extends`. */
function inherited(file: Mapping, name: Value, kind: string, at = file.positionOf(name)): Dict {
  const chain: Dict[] = [];
  for (let next: Value | undefined = name; next !== undefined; next = chain[0]!.get("extends")) {
    const entry = file.entries.get(str(next));
    if (!(entry instanceof Dict) || chain.includes(entry)) {
      const problem =
        entry instanceof Dict ? "extends itself" : entry === undefined ? "is not defined" : "must be a mapping";
      const fix =
        entry === undefined
          ? didYouMean(
              str(next),
              file.entries.keys().map((key) => str(key)),
            )
          : undefined;
      throw new DiagnosticError({ code: "bad-profile", at, cause: `The ${kind} "${str(next)}" ${problem}.`, fix });
    }
    chain.unshift(entry);
  }
  return new Dict([...chain.reduce(extendedBy, new Dict())].filter(([key]) => key !== "extends"));
}

/** Lays an entry over its base. `seaspray` is replaced whole, so a profile that states its rules states all of them. */
function extendedBy(base: Dict, entry: Dict): Dict {
  const merged = laidOver(base, entry);
  return entry.has("seaspray") ? merged.set("seaspray", entry.get("seaspray")!) : merged;
}
