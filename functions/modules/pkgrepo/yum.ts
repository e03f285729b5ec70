import { type Plan, refusal } from "../../engine/plan.ts";
import { sh } from "../../ssh/command.ts";
import { str } from "../../values/repr.ts";
import { Dict, type Value } from "../../values/value.ts";
import { type AbsentArguments, isEnabled, isOn, type ManagedArguments } from "./arguments.ts";
import { defineFilesFact, type RepositoryFile, saving } from "./files.ts";
import { alreadyAbsent, alreadyConfigured, configuring, removing } from "./reports.ts";

const FOLDER = "/etc/yum.repos.d";
const LOCATIONS = ["baseurl", "mirrorlist", "metalink"];

export const repositoriesFact = defineFilesFact(sh`${FOLDER}/*.repo`);

export interface YumSurvey {
  family: "yum";
  files: RepositoryFile[];
  /** The state's other arguments, each of which is a setting of the repository. */
  extras: Dict;
}

/** One repository's lines. Each entry is a setting with its continuation lines, or some other line. */
interface Section {
  file: RepositoryFile;
  start: number;
  length: number;
  entries: string[];
}

function findSection(id: string, files: readonly RepositoryFile[]): Section | undefined {
  for (const file of files) {
    const start = file.lines.findIndex((line) => line.trim() === `[${id}]`);
    if (start < 0) continue;
    const rest = file.lines.slice(start + 1);
    const next = rest.findIndex((line) => line.startsWith("["));
    const body = next < 0 ? rest : rest.slice(0, next);
    // Comments at the end introduce the next repository.
    const own = body.slice(0, body.findLastIndex((line) => /^\s*[^\s#;]/.test(line)) + 1);
    return {
      file,
      start,
      length: own.length + 1,
      entries: own.length > 0 ? own.join("\n").split(/\n(?![ \t]+\S)/) : [],
    };
  }
  return undefined;
}

const keyOf = (entry: string): string | undefined => /^(\w[\w.-]*)\s*=/.exec(entry)?.[1];
const tidy = (value: string): string => value.trim().replace(/\s*\n\s*/g, "\n");

/** "" stands for a setting that should not be there. */
function written(value: Value): string {
  if (typeof value === "boolean") return value ? "1" : "0";
  return tidy([value ?? ""].flat().map(str).join("\n"));
}

function settingsOf(args: ManagedArguments, extras: Dict): Map<string, Value> {
  const settings = new Map<string, Value>(Array.from(extras, ([key, value]) => [str(key), value]));
  if (LOCATIONS.some((key) => settings.get(key))) {
    for (const key of LOCATIONS) if (!settings.has(key)) settings.set(key, "");
  }
  if (args.type) settings.set("type", args.type);
  return settings.set("name", args.humanname || args.name).set("enabled", isEnabled(args));
}

function problemWith(id: string, settings: ReadonlyMap<string, Value>, isNew: boolean): string | undefined {
  if (!/^\w[\w.:-]*$/.test(id)) return "its id may hold only letters, digits and the marks . _ : -";
  const odd = [...settings.keys()].find((key) => keyOf(`${key}=`) !== key);
  if (odd !== undefined) return `"${odd}" is not the name of a setting`;
  if (settings.get("baseurl") && settings.get("mirrorlist"))
    return "Only one of 'mirrorlist' and 'baseurl' can be specified";
  if (!isNew || LOCATIONS.some((key) => settings.get(key))) return undefined;
  return "The repo does not exist and needs to be created, but either a baseurl or a mirrorlist needs to be given";
}

export function planYumManaged(args: ManagedArguments, { files, extras }: YumSurvey): Plan {
  const { name } = args;
  const section = findSection(name, files);
  const settings = settingsOf(args, extras);
  const problem = problemWith(name, settings, !section);
  if (problem) return refusal(`Failed to configure repo '${name}': ${problem}`);

  const entries = [...(section?.entries ?? [])];
  const comments = (args.comments ?? []).map((comment) => `# ${comment.replace(/^#\s*/, "")}`);
  const missingComments = comments.filter((comment) => !entries.includes(comment));
  const changes = Dict.of(missingComments.length > 0 ? { comments: Dict.of({ new: args.comments, old: null }) } : {});
  entries.unshift(...missingComments);
  for (const [key, value] of settings) {
    const index = entries.findLastIndex((entry) => keyOf(entry) === key);
    const old = index < 0 ? undefined : tidy(entries[index]?.replace(/^[^=]*=/, "") ?? "");
    const wanted = written(value);
    const actual = old ?? (section && key === "enabled" ? "1" : "");
    if (actual === wanted || (typeof value === "boolean" && actual !== "" && isOn(actual) === value)) continue;
    changes.set(key, Dict.of({ new: wanted || null, old: old ?? null }));
    entries.splice(
      index < 0 ? entries.length : index,
      1,
      ...(wanted ? [`${key}=${wanted.replaceAll("\n", "\n ")}`] : []),
    );
  }
  if (changes.size === 0) return alreadyConfigured(name);

  const path = `${FOLDER}/${name}.repo`;
  const file = section?.file ?? files.find((one) => one.path === path) ?? { path, lines: [] };
  const lines = file.lines.toSpliced(
    section?.start ?? file.lines.length,
    section?.length ?? 0,
    `[${name}]`,
    ...entries,
  );
  return configuring(name, [saving({ ...file, lines })], section && changes);
}

export function planYumAbsent({ name, keyid }: AbsentArguments, { files }: YumSurvey): Plan {
  if (keyid?.length) return refusal("Repo key management is not implemented for this platform");
  const section = findSection(name, files);
  if (!section) return alreadyAbsent(name);
  const { file, start, length } = section;
  return removing(name, [saving({ ...file, lines: file.lines.toSpliced(start, length) })]);
}
