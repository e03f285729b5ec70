import { isEqual } from "es-toolkit";
import { type Action, DiagnosticError, Dict, type Plan, type Prober, refusal, sh, str } from "../api.ts";
import { apt, unattended } from "../pkg/apt.ts";
import { REFRESHED } from "../pkg/reports.ts";
import type { ConfigFile } from "../shared/config-file.ts";
import { namesKeys, withAgreeingSource } from "./apt-agreement.ts";
import { overlapping, type Rewrites, withoutSource } from "./apt-edits.ts";
import { installingKeyring, type Keyring, keyringOf, removingKeys } from "./apt-keys.ts";
import { formatLine, parseLine, type Source } from "./apt-line.ts";
import { isReadByApt, MAIN_LIST, readSources, sourcesIn } from "./apt-sources.ts";
import { type AbsentArguments, isEnabled, type ManagedArguments, managedArguments } from "./arguments.ts";
import { saving } from "./files.ts";
import { alreadyAbsent, alreadyConfigured, configuring, removing } from "./reports.ts";

export interface AptSurvey {
  family: "apt";
  files: ConfigFile[];
  /** The PPA that the state names, as OWNER/NAME, on a distribution that has PPAs. */
  ppa?: string;
  /** A private PPA, which is an ordinary source once its line is known. */
  privatePpa?: { label: string; name: string; file: string };
  keyring?: Keyring;
  /** What the run's states keep in the file that this one cleans. */
  spared?: Source[];
  /** What the run's states keep in any file. */
  declared?: Source[];
}

export async function surveyApt(args: AbsentArguments, host: Prober, file?: string): Promise<AptSurvey> {
  const grains = await host.grains();
  const os = grains.get("os");
  const asked = (args.ppa ?? /^ppa:.*/.exec(args.name)?.[0])?.replace(/^ppa:/, "");
  const ppa = os === "Ubuntu" || os === "Mint" ? asked : undefined;
  if (!ppa || !args.ppa_auth) return { family: "apt", files: await readSources(host, file), ppa };
  const [archive, suite] = [archiveOf(ppa), str(grains.get("oscodename") ?? "")];
  const privatePpa = {
    label: `ppa:${ppa}`,
    name: `deb https://${args.ppa_auth}@private-ppa.launchpad.net/${archive}/ubuntu ${suite} main`,
    file: `/etc/apt/sources.list.d/${archive.replace("/", "-")}-${suite}.list`,
  };
  return { family: "apt", files: await readSources(host, file === MAIN_LIST ? privatePpa.file : file), privatePpa };
}

const archiveOf = (ppa: string): string => (ppa.includes("/") ? ppa : `${ppa}/ppa`);

/** Gives the arguments that a private PPA stands for. */
function spelledOut(args: ManagedArguments, { privatePpa }: AptSurvey): ManagedArguments {
  if (!privatePpa) return args;
  const keyserver = args.keyid?.length ? (args.keyserver ?? "keyserver.ubuntu.com") : undefined;
  return { ...args, name: privatePpa.name, file: args.file || privatePpa.file, keyserver };
}

export async function surveyAptWithKey(given: ManagedArguments, host: Prober): Promise<AptSurvey> {
  const found = await surveyApt(given, host, given.file && isReadByApt(given.file) ? given.file : MAIN_LIST);
  if (found.ppa) return found;
  const args = spelledOut(given, found);
  const keyring = await keyringOf(args, wantedBy(args).options["signed-by"], host);
  const declared = await declaredSources(host);
  // Several states often share a file that the first of them cleans, as for its deb and deb-src lines.
  const spared = args.clean_file && args.file ? declared.filter(({ file }) => file === args.file) : undefined;
  return { ...found, keyring, spared, declared };
}

/** Gives the paths of the files that list the repository, and of its keyrings. */
export async function aptPathsOf(given: ManagedArguments, host: Prober): Promise<string[]> {
  const found = await surveyAptWithKey(given, host);
  const { files, ppa, keyring } = found;
  const args = spelledOut(given, found);
  if (ppa) return files.filter((file) => hasPpa(ppa, [file])).map(({ path }) => path);
  const wanted = wantedBy(args);
  const listing = overlapping(wanted, files).map(({ file }) => file.path);
  const keyrings = [keyring?.path ?? [], wanted.options["signed-by"]?.split(",") ?? []].flat();
  return [...(args.file ? [args.file] : listing), ...keyrings];
}

/**
 * Lists the sources of the run's `pkgrepo.managed` states. One with a mistake is skipped, and fails in its own turn.
 */
async function declaredSources(host: Prober): Promise<(Source & { file: ManagedArguments["file"] })[]> {
  return (await host.turn()).states
    .filter((state) => state.module === "pkgrepo" && state.function === "managed")
    .flatMap(({ data }) => {
      const given = [...data].filter(([, value]) => value !== null);
      const args = managedArguments.safeParse(Object.fromEntries(given)).data;
      const source = args && parseLine(args.name) && parseLine(lineFor(args));
      return source ? [{ ...source, file: args.file }] : [];
    });
}

function sourceOf(line: string): Source {
  const source = parseLine(line);
  if (source) return source;
  const cause = `Name ${line} is not valid. This must be the complete repo entry as seen in the sources file`;
  throw new DiagnosticError({ code: "bad-repository", cause });
}

/**
 * Gives the source that a state wants. It is formatted and parsed again, so that what is written is known to read back.
 */
const wantedBy = (args: ManagedArguments): Source => sourceOf(lineFor(args));

function lineFor(args: ManagedArguments): string {
  const line = sourceOf(args.name);
  const options = { ...line.options };
  if (args.architectures?.length) options["arch"] = args.architectures.join(",");
  if (args.signedby) options["signed-by"] = args.signedby;
  return formatLine({
    disabled: line.disabled || !isEnabled(args),
    type: args.type || line.type,
    options,
    uri: line.uri,
    dist: args.dist || line.dist,
    comps: args.comps?.length ? args.comps : line.comps,
    comment: args.comments?.join(" ") ?? line.comment,
  });
}

const refreshAfter = (args: AbsentArguments): Action[] =>
  (args.refresh_db ?? args.refresh) ? [{ run: apt.refresh({}), marks: REFRESHED }] : [];

/** Builds Salt's changes for a source that is already listed. */
function differences(listed: Source, wanted: Source): Dict | undefined {
  const fields = (source: Source): Dict =>
    Dict.of({
      comps: source.comps,
      disabled: source.disabled,
      line: formatLine(source),
      architectures: source.options["arch"]?.split(",") ?? [],
      signedby: source.options["signed-by"] ?? "",
    });
  const old = fields(listed);
  const changed = [...fields(wanted)].filter(([key, value]) => !isEqual(value, old.get(key)));
  if (changed.length === 0) return undefined;
  return new Dict(changed.map(([key, value]) => [key, Dict.of({ new: value, old: old.get(key) })]));
}

const savingAll = (rewrites: Rewrites): Action[] => Array.from(rewrites, ([file, lines]) => saving(file, lines));

/** Says why apt could not read a source, if it could not. One such line stops every later use of apt. */
function flawIn({ disabled, dist, comps, options }: Source): string | undefined {
  if (disabled) return undefined;
  const empty = Object.keys(options).find((option) => !options[option]);
  if (empty !== undefined) return `the option ${empty} has no value`;
  if (!namesKeys(options["signed-by"] ?? "")) return "signed-by must be an absolute path or a key's fingerprint";
  if (dist.endsWith("/")) return comps.length > 0 ? 'a suite that ends in "/" takes no components' : undefined;
  return comps.length > 0 ? undefined : 'it needs a component, such as main, or a suite that ends in "/"';
}

export function planAptManaged(given: ManagedArguments, found: AptSurvey): Plan {
  const { files, ppa, privatePpa, keyring, spared, declared = [] } = found;
  const { name } = given;
  const args = spelledOut(given, found);
  if (privatePpa && !keyring)
    return refusal(`The private ${privatePpa.label} needs its key, in keyid, key_url or key_text.`);
  if (ppa) return hasPpa(ppa, files) ? alreadyConfigured(name) : configuring(name, changingPpa(ppa, [], args));
  const target = files.find(({ path }) => path === (args.file || MAIN_LIST));
  if (!target) {
    return refusal(
      `apt would not read ${args.file}. "file" must be a .list or .sources file in /etc/apt/sources.list.d, named with letters, digits and the marks . _ : -`,
    );
  }
  const wanted = wantedBy(args);
  const flaw = flawIn(wanted);
  if (flaw) return refusal(`apt could not read '${formatLine(wanted)}': ${flaw}.`);
  const placement = { own: args.file ? target : undefined, fallback: target, spared };
  const { rewrites, replaced, conflict } = withAgreeingSource(files, wanted, placement, declared);
  if (conflict) {
    const { option, rival } = conflict;
    return refusal(
      `apt refuses all its sources if two of one suite differ in ${option}, as the source at line ${rival.start + 1} of ${rival.file.path} would. Give all the sources of ${wanted.uri} ${wanted.dist} the same ${option}, or remove that one with pkgrepo.absent.`,
    );
  }
  if (rewrites.size === 0 && (keyring?.isInPlace ?? true)) return alreadyConfigured(name);

  const actions = [...savingAll(rewrites), ...refreshAfter(args)];
  const changes = rewrites.size === 0 ? Dict.of({ key: keyring?.path }) : replaced && differences(replaced, wanted);
  if (!keyring) return configuring(name, actions, changes);
  return {
    ...configuring(name, keyring.downloads, changes),
    next: async (_replies, host) => configuring(name, [await installingKeyring(keyring, host), ...actions], changes),
  };
}

export function planAptAbsent(
  args: AbsentArguments & { keyid_ppa?: boolean },
  { files, ppa, privatePpa }: AptSurvey,
): Plan {
  const name = ppa ? `ppa:${ppa}` : (privatePpa?.label ?? args.name);
  const keys = args.keyid?.length ? [removingKeys(args.keyid)] : [];
  if (ppa)
    return hasPpa(ppa, files)
      ? removing(name, [
          ...keys,
          ...(args.keyid_ppa ? [removingPpaKey(ppa)] : []),
          ...changingPpa(ppa, ["--remove"], args),
        ])
      : alreadyAbsent(name);
  const rewrites = withoutSource(files, sourceOf(privatePpa?.name ?? name));
  return rewrites.size > 0
    ? removing(name, [...savingAll(rewrites), ...keys, ...refreshAfter(args)])
    : alreadyAbsent(name);
}

function hasPpa(ppa: string, files: readonly ConfigFile[]): boolean {
  const archiveAt = (uri: string): string | undefined =>
    /^https?:\/\/ppa\.launchpad(?:content)?\.net\/(.+)\/ubuntu\/?$/.exec(uri)?.[1];
  return sourcesIn(files).some(({ uri, disabled }) => !disabled && archiveAt(uri) === archiveOf(ppa));
}

/** Removes a PPA's keyring, under either name that add-apt-repository has used. Its latest releases make none. */
function removingPpaKey(ppa: string): Action {
  const names = ["-ubuntu-", "_ubuntu_"].map((joint) =>
    archiveOf(ppa)
      .toLowerCase()
      .replace("/", joint)
      .replace(/[^\w-]+/g, "_"),
  );
  return { run: sh`rm -f -- ${names.map((name) => `/etc/apt/trusted.gpg.d/${name}.gpg`)}` };
}

/** Adds or removes a PPA with Ubuntu's own tool, which asks Launchpad. Only Launchpad knows a PPA's key. */
function changingPpa(ppa: string, flags: readonly string[], args: AbsentArguments): Action[] {
  const needed = sh`command -v add-apt-repository >/dev/null || ! echo 'A PPA needs the package software-properties-common.' >&2`;
  return [
    { run: sh`${needed} && ${unattended(sh`add-apt-repository -y -n ${flags} ${`ppa:${ppa}`}`)}` },
    ...refreshAfter(args),
  ];
}
