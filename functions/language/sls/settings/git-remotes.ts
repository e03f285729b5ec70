/** Reads `gitfs_remotes` and the remotes of the `git` ext_pillar, each with the global settings that it does not override. */

import { posix } from "node:path";
import { type Diagnostic, DiagnosticError, type Position } from "../../../errors/diagnostic.ts";
import { didYouMean } from "../../../errors/suggest.ts";
import { withoutCredentials } from "../../../errors/url-secrets.ts";
import { collectMistakes } from "../../../errors/validate.ts";
import { isTruthy } from "../../values/compare.ts";
import { str } from "../../values/repr.ts";
import { Dict, type Value } from "../../values/value.ts";
import { textAt } from "../options.ts";
import { refusedSettings } from "./refusals.ts";
import { GIT_CREDENTIALS } from "./table.ts";

const REF_TYPES = ["branch", "tag", "sha"] as const;
export type RefType = (typeof REF_TYPES)[number];

/** The part of a repository that is served, and the folder under which it appears. Either may be empty. */
export interface Placement {
  root: string;
  mountpoint: string;
}

export interface Remote extends Placement {
  /** As it is written, and so perhaps with a password. Show `label`. */
  url: string;
  /** Its `name`, or else its URL without credentials. */
  label: string;
  base: string;
  fallback?: string;
  allSaltenvs?: string;
  verifiesTls: boolean;
  updateSeconds: number;
  at?: Position;
}

export interface StateRemote extends Remote {
  refTypes: RefType[];
  whitelist: string[];
  blacklist: string[];
  /** Whether each branch and tag is an environment of its own name. */
  mapsRefs: boolean;
  environments: Map<string, Partial<Placement> & { ref?: string }>;
}

export interface PillarRemote extends Remote {
  /** A branch, a tag or `__env__`. */
  branch: string;
  environment?: string;
}

const SHARED_KEYS = ["base", "fallback", "root", "ssl_verify", "refspecs", ...GIT_CREDENTIALS];
const KEYS = {
  gitfs: {
    inherited: [
      ...SHARED_KEYS,
      "mountpoint",
      "saltenv_whitelist",
      "saltenv_blacklist",
      "disable_saltenv_mapping",
      "ref_types",
      "update_interval",
    ],
    own: ["all_saltenvs", "name", "saltenv"],
  },
  git_pillar: { inherited: [...SHARED_KEYS, "env"], own: ["all_saltenvs", "name", "mountpoint"] },
};
const USUAL_UPDATE_SECONDS = 60;

export function stateRemotes(options: Dict, at?: Position): StateRemote[] {
  const remotes = options.get("gitfs_remotes") ?? null;
  return collectMistakes(isTruthy(remotes) ? listAt(remotes, "gitfs_remotes", at) : [], (entry) => {
    const [url, settings] = readEntry(entry, "gitfs", options, at);
    const remote = remoteOf(url, settings, at);
    const own = environmentsIn(settings.get("saltenv"), `The saltenv of ${remote.label}`, at);
    const environments = environmentsIn(options.get("gitfs_saltenv"), "gitfs_saltenv", at);
    for (const [name, given] of own) environments.set(name, { ...environments.get(name), ...given });
    const refTypes = wordsOf(settings.get("ref_types") ?? [...REF_TYPES]).map((written) => {
      const type = REF_TYPES.find((known) => known === written.toLowerCase());
      return type ?? refuse(`"${written}" is not one of the ref_types.`, "Use branch, tag or sha.", at);
    });
    return {
      ...remote,
      base: own.get("base")?.ref ?? remote.base,
      refTypes,
      whitelist: wordsOf(settings.get("saltenv_whitelist")),
      blacklist: wordsOf(settings.get("saltenv_blacklist")),
      mapsRefs: !isTruthy(settings.get("disable_saltenv_mapping") ?? false),
      environments,
    };
  });
}

/** Reads the remotes that follow one `git` in `ext_pillar`. */
export function pillarRemotes(remotes: Value, options: Dict, at?: Position): PillarRemote[] {
  return collectMistakes(listAt(remotes, "The git ext_pillar", at), (entry) => {
    const [written, settings] = readEntry(entry, "git_pillar", options, at);
    const [, branch = textAt(options, "git_pillar_branch") ?? "master", url = written] =
      /^([^\s:]+)\s+(.+)$/.exec(written) ?? [];
    settings.set("update_interval", options.get("git_pillar_update_interval") ?? null);
    return { ...remoteOf(url, settings, at), branch, environment: textAt(settings, "env") };
  });
}

/** Names the environment of `Revision.sources` that holds one branch or tag of a pillar remote. */
export function pillarSourceName({ url, root, mountpoint }: PillarRemote, ref: string): string {
  const placement = [root && `root=${root}`, mountpoint && `mountpoint=${mountpoint}`].filter(Boolean);
  return ["git", ref, withoutCredentials(url), ...placement].join(" ");
}

function remoteOf(url: string, settings: Dict, at?: Position): Remote {
  const label = textAt(settings, "name") ?? withoutCredentials(url);
  const updateSeconds = Number(str(settings.get("update_interval") ?? BigInt(USUAL_UPDATE_SECONDS)));
  if (!(updateSeconds >= 0)) refuse(`The update interval of ${label} is not a number of seconds.`, undefined, at);
  return {
    url,
    label,
    base: textAt(settings, "base") ?? "master",
    fallback: textAt(settings, "fallback"),
    allSaltenvs: textAt(settings, "all_saltenvs"),
    root: folderOf(settings.get("root"), at),
    mountpoint: folderOf(settings.get("mountpoint"), at),
    verifiesTls: isTruthy(settings.get("ssl_verify") ?? true),
    updateSeconds,
    at,
  };
}

/** Splits `URL` or `URL: [{key: value}]`, and lays the remote's own settings over the global ones. */
function readEntry(entry: Value, role: keyof typeof KEYS, options: Dict, at?: Position): [string, Dict] {
  const [[written, given] = [], ...others] = entry instanceof Dict ? entry : [[entry, []] as [Value, Value]];
  if (typeof written !== "string" || written.trim() === "" || others.length > 0) {
    const fix = 'Write "- URL", or "- URL:" with a list of its settings indented below it.';
    refuse(`A remote of ${role} is neither a URL nor one URL with its settings.`, fix, at);
  }
  const subject = `The remote ${withoutCredentials(written)}`;
  const own = pairsIn(given, subject, at);
  requireKnown(own, [...KEYS[role].inherited, ...KEYS[role].own], subject, at);
  const asGlobal = new Dict(Array.from(own, ([key, value]) => [`${role}_${str(key)}`, value]));
  const refused = refusedSettings(asGlobal, "master", () => at).map((found): Diagnostic => {
    return { ...found, cause: `${subject}: ${found.cause.replace(`The setting "${role}_`, 'the setting "')}` };
  });
  if (refused.length > 0) throw new DiagnosticError(refused);
  const inherited = KEYS[role].inherited.map((key): [Value, Value] => [key, options.get(`${role}_${key}`) ?? null]);
  return [written.trim(), new Dict([...inherited, ...own])];
}

function environmentsIn(value: Value | undefined, subject: string, at?: Position): StateRemote["environments"] {
  return new Map(
    Array.from(pairsIn(value ?? [], subject, at), ([name, given]) => {
      const settings = pairsIn(given, subject, at);
      requireKnown(settings, ["ref", "root", "mountpoint"], subject, at);
      const read = Array.from(settings, ([key, text]) => [key, key === "ref" ? str(text) : folderOf(text, at)]);
      return [str(name), Object.fromEntries(read) as Partial<Placement>];
    }),
  );
}

/** Salt writes a mapping as a list of mappings with one key each. */
function pairsIn(value: Value | undefined, subject: string, at?: Position): Dict {
  const items = value instanceof Dict ? [value] : value;
  if (Array.isArray(items) && items.every((item) => item instanceof Dict))
    return new Dict(items.flatMap((item) => [...item]));
  return refuse(`${subject} must be followed by a list of settings.`, 'Write each as "- name: value".', at);
}

function requireKnown(settings: Dict, known: readonly string[], subject: string, at?: Position): void {
  for (const key of settings.keys().map((name) => str(name))) {
    if (!known.includes(key)) refuse(`${subject} has the unknown setting "${key}".`, didYouMean(key, known), at);
  }
}

function listAt(value: Value, subject: string, at?: Position): Value[] {
  return Array.isArray(value) ? value : refuse(`${subject} must be a list of remotes.`, 'Start each with "- ".', at);
}

function wordsOf(value: Value = null): string[] {
  if (!isTruthy(value)) return [];
  return (Array.isArray(value) ? value : str(value).split(",")).map((word) => str(word).trim());
}

function folderOf(value: Value | undefined, at?: Position): string {
  const written = str(value ?? "");
  const path = posix.normalize(written.replace(/^(salt:\/\/)?\/*/, "")).replace(/\/$/, "");
  if (path.split("/")[0] === "..") refuse(`The root or mountpoint "${written}" leads out of the tree.`, undefined, at);
  return path === "." ? "" : path;
}

function refuse(cause: string, fix: string | undefined, at?: Position): never {
  throw new DiagnosticError({ code: "bad-config", cause, fix, at });
}
