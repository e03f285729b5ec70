/** The Python that Salt would use and we do not run. Whatever it could have changed must fail. */
import { DiagnosticError, type Dict, isTruthy } from "../api.ts";
import type { TreePython } from "./tree-python.ts";

/** The execution modules that Salt's states work through, besides those of their own names. */
const WORKS_THROUGH: Partial<Record<string, string[]>> = {
  archive: ["file", "cp"],
  file: ["cp", "config"],
  host: ["hosts"],
  locale: ["localemod"],
  mysql_database: ["mysql"],
  mysql_grants: ["mysql"],
  mysql_user: ["mysql"],
  pkg: ["pkg_resource", "lowpkg"],
  pkgrepo: ["pkg"],
  ssh_auth: ["ssh"],
  ssh_known_hosts: ["ssh"],
  user: ["shadow"],
};

/** The parts of `salt.utils` that its file states reach through the loader. */
const UTILS_OF_FILES = ["files", "stringutils"];

const OUR_MATCHER = /^(confirm_top|(compound|glob|pcre|list|grain|pillar|ipcidr|nodegroup)(_pcre|_exact)?_match)$/;

/** Throws if Python that we do not run could define or change an execution function. */
export function requireUnchangedFunction(python: TreePython, name: string): void {
  const found = python.fileOf("wrapper", name) ?? python.fileOf("wrappers", name);
  if (found) throw refusal(found.origin, `define ${name}`, "Move the function to _modules/, or remove it.");
  if (/^slsutil\.(de)?serialize$/.test(name)) requireOurSerializers(python);
}

/** Throws if Python could change what a built-in state does. Ours do not work through execution functions. */
export function requireUnchangedState(python: TreePython, module: string, short: string): void {
  const modules = [module, ...(WORKS_THROUGH[module] ?? []), ...(module.startsWith("postgres_") ? ["postgres"] : [])];
  const [beneath] = [
    ...[python.fileOf("states", `${module}.mod_watch`) ?? []].flat(),
    ...(module === "test" ? [] : modules).flatMap((name) => python.ofKind("modules", name)),
    ...(module === "file" ? UTILS_OF_FILES : []).flatMap((name) => python.ofKind("utils", name)),
  ];
  if (beneath) {
    const fix = "Give the module a name of its own, or define the state itself under _states/.";
    throw refusal(beneath.origin, `change what ${module}.${short} does`, fix);
  }
  if (module === "file" && short === "serialize") requireOurSerializers(python);
}

export function requireBuiltIn(
  python: TreePython,
  kind: "renderers" | "matchers" | "serializers",
  name?: string,
): void {
  const found = python.ofKind(kind, name).find(({ names }) => name ?? names.some((one) => OUR_MATCHER.test(one)));
  if (found) throw refusal(found.origin, `replace one of Salt's ${kind}`, "Remove it, or give it a name of its own.");
}

/** Throws if the settings keep some of the tree's Python from being loaded, since we would run it all the same. */
export function requireNoModuleLists(options: Dict): void {
  const name = ["extmod_whitelist", "extmod_blacklist"].find((one) => isTruthy(options.get(one) ?? null));
  if (name === undefined) return;
  const cause = `The setting "${name}" is not supported in a run that uses Python.`;
  throw new DiagnosticError({ code: "python-extension", cause, fix: "Take the modules out of the tree instead." });
}

function requireOurSerializers(python: TreePython): void {
  for (const name of ["yaml", "json"]) requireBuiltIn(python, "serializers", name);
}

function refusal(file: string, effect: string, fix: string): DiagnosticError {
  const cause = `In Salt this Python could ${effect}, which the run uses. Seaspray does not support that.`;
  return new DiagnosticError({ code: "python-extension", at: { file }, cause, fix, lacks: "this kind of Python" });
}
