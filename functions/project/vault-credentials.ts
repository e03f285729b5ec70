import { mappingAt, mappingOption } from "../language/sls/options.ts";
import { str } from "../language/values/repr.ts";
import { Dict } from "../language/values/value.ts";

const CREDENTIALS = ["token", "role_id", "secret_id"];

/** Lists the credentials for HashiCorp's Vault that the settings write out, and do not name by an `sdb://` address. */
export function writtenCredentials(settings: Dict): string[] {
  const auth = mappingAt(mappingOption(settings, "vault"), "auth");
  return CREDENTIALS.filter((name) => !str(auth.get(name) ?? "sdb://").startsWith("sdb://"));
}

/** Gives the settings without those credentials, so that no revision holds them and no template sees them. */
export function withoutVaultCredentials(settings: Dict): Dict {
  const written = writtenCredentials(settings);
  if (written.length === 0) return settings;
  const vault = mappingOption(settings, "vault");
  const auth = new Dict([...mappingAt(vault, "auth")].filter(([name]) => !written.includes(str(name))));
  return new Dict(settings).set("vault", new Dict(vault).set("auth", auth));
}
