import type { Outside } from "../../engine/context.ts";
import { messageOf } from "../../errors/diagnostic.ts";
import { mappingAt, textAt } from "../../language/sls/options.ts";
import { SECRETS_PROFILE } from "../../language/sls/secret-addresses.ts";
import { SECRET_NAME } from "../../ports/secrets.ts";
import { DiagnosticError, type Dict, fail } from "../api.ts";

const DRIVERS = ["secret_manager", "env", "vault"] as const;

export interface Address {
  driver: (typeof DRIVERS)[number];
  key: string;
}

/** Reads `sdb://PROFILE/KEY`. A profile is a setting that has a `driver`, and the profile `secrets` needs no setting. */
export function parseAddress(uri: string, options: Dict): Address {
  const [, profile, key] = /^sdb:\/\/([^/]+)\/(.+)$/s.exec(uri) ?? fail(`${uri} must be sdb://PROFILE/KEY.`);
  const named = profile === SECRETS_PROFILE ? "secret_manager" : textAt(mappingAt(options, profile!), "driver");
  if (!named)
    fail(`There is no sdb profile "${profile}".`, `Add it to master, with a driver, or use sdb://secrets/NAME.`);
  const driver = DRIVERS.find((known) => known === named);
  if (driver) return { driver, key: key! };
  throw new DiagnosticError({
    code: "unsupported",
    cause: `The sdb driver "${named}" is not supported.`,
    fix: `Use one of ${DRIVERS.join(", ")}.`,
    lacks: `the sdb driver ${named}`,
  });
}

/** Throws unless pillar may read this secret. A disk may ignore the case of a name, and a path or a version is no name. */
export function requireForPillar(name: string): void {
  if (!SECRET_NAME.test(name)) fail(`"${name}" is not a secret's name, which holds only letters, digits, "-" and "_".`);
  if (!/^seaspray-/i.test(name)) return;
  throw new DiagnosticError({
    code: "own-secret",
    cause: `Pillar may not read "${name}": the names that start with seaspray- are for Seaspray's own keys and logins.`,
    fix: "Give the secret another name.",
  });
}

/** Reads a secret from Secret Manager, or from the folder that stands in for it. */
export async function readSecret(name: string, { secrets, project }: Outside): Promise<string> {
  requireForPillar(name);
  const value = await secrets.read(name).catch((error: unknown) => {
    const fix = project ? undefined : "See that the Terraform module's pillar_secrets names it.";
    return fail(`The secret "${name}" could not be read: ${messageOf(error)}`, fix);
  });
  // `echo` and editors end a password with a newline. A text of several lines, such as a key, needs its last one.
  if (value !== undefined) return value.replace(/^([^\r\n]*)\r?\n$/, "$1");
  const fix = `Put its value in ${secrets.describeLocation(name)}, with: seaspray run secrets.set ${name}`;
  throw new DiagnosticError({ code: "missing-secret", cause: `The secret "${name}" does not exist.`, fix });
}
