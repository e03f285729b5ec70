import { isEqual, mapValues } from "es-toolkit";
import type { Prober } from "../../engine/define-state.ts";
import { type Action, type Plan, refusal } from "../../engine/plan.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { sh } from "../../ssh/command.ts";
import { Dict } from "../../values/value.ts";
import { apt, unattended } from "../pkg/apt.ts";
import { REFRESHED } from "../pkg/reports.ts";
import { installingKeyring, type Keyring, keyringOf, removingKeys } from "./apt-keys.ts";
import { formatLine, type Listed, overlaps, parseLine, type Source, sourcesFact, sourcesIn } from "./apt-sources.ts";
import { type AbsentArguments, isEnabled, type ManagedArguments } from "./arguments.ts";
import { type RepositoryFile, saving } from "./files.ts";
import { alreadyAbsent, alreadyConfigured, configuring, removing } from "./reports.ts";

const MAIN_LIST = "/etc/apt/sources.list";

export interface AptSurvey {
  family: "apt";
  files: RepositoryFile[];
  /** As OWNER/NAME, on a distribution that has them. */
  ppa?: string;
  keyring?: Keyring;
}

export async function surveyApt(args: AbsentArguments, host: Prober): Promise<AptSurvey> {
  const os = (await host.grains()).get("os");
  const asked = (args.ppa ?? /^ppa:.*/.exec(args.name)?.[0])?.replace(/^ppa:/, "");
  const ppa = os === "Ubuntu" || os === "Mint" ? asked : undefined;
  return { family: "apt", files: await host.read(sourcesFact), ppa };
}

export async function surveyAptWithKey(args: ManagedArguments, host: Prober): Promise<AptSurvey> {
  const found = await surveyApt(args, host);
  return found.ppa ? found : { ...found, keyring: await keyringOf(args, wantedBy(args).options["signed-by"], host) };
}

function sourceOf(line: string): Source {
  const source = parseLine(line);
  if (source) return source;
  const cause = `Name ${line} is not valid. This must be the complete repo entry as seen in the sources file`;
  throw new DiagnosticError({ code: "bad-repository", cause });
}

function wantedBy(args: ManagedArguments): Source {
  const line = sourceOf(args.name);
  const options = { ...line.options };
  if (args.architectures?.length) options["arch"] = args.architectures.join(",");
  if (args.signedby) options["signed-by"] = args.signedby;
  // Through its text again, so that what is written is known to read back.
  return sourceOf(
    formatLine({
      disabled: line.disabled || !isEnabled(args),
      type: args.type || line.type,
      options,
      uri: line.uri,
      dist: args.dist || line.dist,
      comps: args.comps?.length ? args.comps : line.comps,
      comment: args.comments?.join(" ") ?? line.comment,
    }),
  );
}

const refreshAfter = (args: AbsentArguments): Action[] =>
  (args.refresh_db ?? args.refresh) ? [{ run: apt.refresh({}), marks: REFRESHED }] : [];

/** Salt's changes for a source that is already listed. */
function differences(listed: Source, wanted: Source): Dict {
  const essence = ({ disabled, comps, options, comment }: Source): object => ({
    disabled,
    comps: comps.toSorted(),
    options: mapValues(options, (value) => value.split(",").toSorted()),
    comment: wanted.comment && comment,
  });
  if (isEqual(essence(listed), essence(wanted))) return new Dict();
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
  return new Dict(changed.map(([key, value]) => [key, Dict.of({ new: value, old: old.get(key) })]));
}

/** A stanza may list more than was asked for. */
function covers(stanza: Source, wanted: Source): boolean {
  const hasOptions = Object.entries(wanted.options).every(([key, value]) => stanza.options[key] === value);
  return !wanted.disabled && hasOptions && wanted.comps.every((component) => stanza.comps.includes(component));
}

const inDeb822 = ({ file }: Listed): Plan =>
  refusal(
    `${file.path} lists this repository in the deb822 format, which is not rewritten. Manage that file with file.managed.`,
  );

export function planAptManaged(args: ManagedArguments, { files, ppa, keyring }: AptSurvey): Plan {
  const { name } = args;
  if (ppa) return hasPpa(ppa, files) ? alreadyConfigured(name) : configuring(name, changingPpa(ppa, [], args));
  if (args.file && args.file !== MAIN_LIST && !/^\/etc\/apt\/sources\.list\.d\/[^/]+\.list$/.test(args.file)) {
    return refusal(`apt would not read ${args.file}. "file" must be a .list file in /etc/apt/sources.list.d.`);
  }
  const wanted = wantedBy(args);
  const matches = sourcesIn(files).filter((listed) => overlaps(wanted, listed));
  const stanza = matches.find(({ index, disabled }) => index === undefined && !disabled);
  const lines = matches.filter(({ index }) => index !== undefined);
  const enabled = lines.find(({ disabled }) => !disabled);
  const isRight = (listed: Listed): boolean => differences(listed, wanted).size === 0;
  const isListed =
    (stanza && covers(stanza, wanted)) || (lines.some(isRight) && !(wanted.disabled && (enabled ?? stanza)));
  if (!isListed && stanza) return inDeb822(stanza);
  if (isListed && (keyring?.isInPlace ?? true)) return alreadyConfigured(name);

  const replaced = enabled ?? lines[0];
  const actions = [...(isListed ? [] : listing(wanted, replaced, args, files)), ...refreshAfter(args)];
  const changes = isListed ? Dict.of({ key: keyring?.path }) : replaced && differences(replaced, wanted);
  if (!keyring) return configuring(name, actions, changes);
  return {
    ...configuring(name, keyring.downloads, changes),
    next: async (_replies, host) => configuring(name, [await installingKeyring(keyring, host), ...actions], changes),
  };
}

function listing(
  wanted: Source,
  replaced: Listed | undefined,
  args: ManagedArguments,
  files: readonly RepositoryFile[],
): Action[] {
  const path = args.file || (replaced?.file.path ?? MAIN_LIST);
  const target = files.find((file) => file.path === path) ?? { path, lines: [] };
  const line = formatLine(wanted);
  const position = replaced?.file === target ? (replaced.index ?? 0) : target.lines.length;
  const lines = args.clean_file && args.file ? [line] : target.lines.toSpliced(position, 1, line);
  const elsewhere =
    replaced && replaced.file !== target
      ? [{ ...replaced.file, lines: replaced.file.lines.toSpliced(replaced.index ?? 0, 1) }]
      : [];
  return [{ ...target, lines }, ...elsewhere].map(saving);
}

export function planAptAbsent(args: AbsentArguments, { files, ppa }: AptSurvey): Plan {
  const name = ppa ? `ppa:${ppa}` : args.name;
  const keys = args.keyid?.length ? [removingKeys(args.keyid)] : [];
  if (ppa)
    return hasPpa(ppa, files)
      ? removing(name, [...keys, ...changingPpa(ppa, ["--remove"], args)])
      : alreadyAbsent(name);

  const unwanted = sourceOf(name);
  const architecturesOf = ({ options }: Source): string => options["arch"]?.split(",").toSorted().join() ?? "";
  const matches = sourcesIn(files).filter(
    (listed) =>
      overlaps(unwanted, listed) &&
      architecturesOf(listed) === architecturesOf(unwanted) &&
      !(listed.disabled && listed.index === undefined),
  );
  const stanza = matches.find(({ index }) => index === undefined);
  if (stanza) return inDeb822(stanza);
  if (matches.length === 0) return alreadyAbsent(name);

  const rewritten = [...new Set(matches.map(({ file }) => file))].map((file) => {
    const lines = file.lines.flatMap((line, index) => {
      const listed = matches.find((match) => match.file === file && match.index === index);
      if (!listed) return [line];
      const comps = listed.comps.filter((component) => !unwanted.comps.includes(component));
      return comps.length > 0 && unwanted.comps.length > 0 ? [formatLine({ ...listed, comps })] : [];
    });
    return saving({ ...file, lines });
  });
  return removing(name, [...rewritten, ...keys, ...refreshAfter(args)]);
}

function hasPpa(ppa: string, files: readonly RepositoryFile[]): boolean {
  const archive = ppa.includes("/") ? ppa : `${ppa}/ppa`;
  const archiveOf = (uri: string): string | undefined =>
    /^https?:\/\/ppa\.launchpad(?:content)?\.net\/(.+)\/ubuntu\/?$/.exec(uri)?.[1];
  return sourcesIn(files).some(({ uri, disabled }) => !disabled && archiveOf(uri) === archive);
}

/** Only Launchpad knows a PPA's key, and Ubuntu's own tool asks it. */
function changingPpa(ppa: string, flags: readonly string[], args: AbsentArguments): Action[] {
  const needed = sh`command -v add-apt-repository >/dev/null || ! echo 'A PPA needs the package software-properties-common.' >&2`;
  return [
    { run: sh`${needed} && ${unattended(sh`add-apt-repository -y -n ${flags} ${`ppa:${ppa}`}`)}` },
    ...refreshAfter(args),
  ];
}
