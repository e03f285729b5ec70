import { DiagnosticError, type Position } from "../../errors/diagnostic.ts";
import type { TreeFile } from "../../ports/file-tree.ts";
import { Dict, type Value } from "../values/value.ts";
import type { RenderInputs } from "./inputs.ts";
import { diagnosticsOf } from "./problems.ts";
import { readText } from "./tree.ts";
import type { LoadedYaml } from "./yaml/load.ts";

/** The sdb profile of the project's own secrets. */
export const SECRETS_PROFILE = "secrets";

const START = `sdb://${SECRETS_PROFILE}/`;

type Place = [container: Dict | Value[], key: Value, address: string];

function addressesIn(data: Value, found: Place[] = []): Place[] {
  if (!(data instanceof Dict) && !Array.isArray(data)) return found;
  for (const [key, value] of data instanceof Dict ? data : data.entries()) {
    if (typeof value === "string" && value.startsWith(START)) found.push([data, key, value]);
    else addressesIn(value, found);
  }
  return found;
}

function notWrittenOut(address: string, at?: Position): DiagnosticError {
  return new DiagnosticError({
    code: "computed-secret",
    at,
    cause: `${address.slice(0, 300)} is read only where a pillar file has it written out, on a line with no Jinja.`,
    fix: "If the name is to be computed, call sdb.get.",
  });
}

/**
 * Replaces each `sdb://secrets/NAME` in a pillar file's data with that secret. The author must have written the address
 * on that very line: a host could put one into a grain that pillar copies, and so ask for any secret.
 */
export async function fillSecrets(inputs: RenderInputs, document: LoadedYaml, file: TreeFile): Promise<void> {
  for (const [container, key, address] of addressesIn(document.value)) {
    const at = document.positionOf(container, key) ?? { file: file.origin };
    const line = at.file === file.origin && at.line ? (await readText(file)).split("\n")[at.line - 1]! : "";
    const words = line.replace(/#.*/, "").split(/[\s"',[\]{}]+/);
    if (/\{[{%#]|[%#]\}/.test(line) || !words.includes(address)) throw notWrittenOut(address, at);
    let secret: Value;
    try {
      secret = await inputs.salt.call("sdb.get", [address], new Dict(), { environment: "base" });
    } catch (error) {
      throw new DiagnosticError(diagnosticsOf(error, at));
    }
    if (container instanceof Dict) container.set(key, secret);
    else container[Number(key)] = secret;
  }
}

/** Throws if data from another source names a secret, since the address would reach the host in the secret's place. */
export function requireNoSecretAddress(data: Value): void {
  const [first] = addressesIn(data);
  if (first) throw notWrittenOut(first[2]);
}
