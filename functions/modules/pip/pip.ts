import {
  type Action,
  type Command,
  type CommandResult,
  type FactReader,
  oneOrMany,
  sh,
  type StateContext,
  text,
  truthy,
  z,
} from "../api.ts";
import { BOTH_STREAMS, type Completion, completionOf, type Launch, launch } from "../cmd/launch.ts";
import { commandOptions } from "../cmd/options.ts";
import { userOf } from "../cmd/own-script.ts";
import { scriptAsUser } from "../cmd/run-as.ts";
import { treeFileOf } from "../pkg/fetch.ts";
import { defineFlaggedFact, when } from "../pkg/tools.ts";

/** What the pip states and functions share with virtualenv.managed. */

export const requirementLine = text.pipe(
  z.string().regex(/^[^-\s].*$/, "must be one requirement, such as requests>=2"),
);

export const pipArguments = z.object({
  requirements: oneOrMany(text).optional().describe("Requirements files: salt:// paths, or paths on the host."),
  user: text.optional().describe("The user to run as."),
  runas: text.optional().describe("The user to run as, if user is not given."),
  cwd: text.optional().describe("The folder to run in."),
  env_vars: commandOptions.shape.env,
  index_url: text.optional().describe("The index to use in place of PyPI."),
  extra_index_url: oneOrMany(text).optional().describe("Further indexes."),
  find_links: oneOrMany(text).optional().describe("Folders or pages that hold packages."),
  trusted_host: oneOrMany(text).optional().describe("Hosts to accept without valid HTTPS."),
  proxy: text.optional().describe("The proxy to use."),
  no_index: truthy.default(false).describe("Use no index, only find_links."),
  no_deps: truthy.default(false).describe("Install no dependencies."),
  no_binary: oneOrMany(text).optional().describe("Packages to build from source, or :all:."),
  pre_releases: truthy.default(false).describe("Accept versions that are not final."),
  use_vt: commandOptions.shape.use_vt,
});

export const binEnv = text.optional().describe("A virtualenv, or a pip program. The host's own pip when omitted.");

export const existsAction = text
  .transform((letter) => letter.toLowerCase())
  .pipe(z.enum(["s", "i", "w", "b", "a"], "must be s, i, w, b or a"))
  .optional()
  .describe("What to do with a checkout that is in the way: switch, ignore, wipe, back up or abort.");

/** Spells the options that have a value, and leaves out those that do not. */
export const valued = (options: Record<string, string | number | undefined>): string[] =>
  Object.entries(options).flatMap(([option, value]) => (value ? `--${option}=${value}` : []));

export interface Place {
  /** A virtualenv's folder, or a pip or python program. The host's own pip when omitted. */
  bin_env?: string;
  /** The folder that the packages are in, in place of Python's own. */
  target?: string;
  user?: string;
  runas?: string;
  cwd?: string;
  env_vars?: [name: string, value: string][];
}

/** Defines the shell function `pip`. */
const definePip = (place = ""): Command => sh`place=${place}
  pip() {
    set -- --disable-pip-version-check --no-input "$@"
    if [ -z "$place" ]; then python3 -m pip "$@"
    elif [ -d "$place" ]; then "$place/bin/python" -m pip "$@"
    else case \${place##*/} in python* | pypy*) "$place" -m pip "$@" ;; *) "$place" "$@" ;; esac; fi
  }`;

/** Normalises a package's name as Python does: case is ignored, and dots, hyphens and underscores are all alike. */
export const canonical = (name: string): string => name.toLowerCase().replace(/[-_.]+/g, "-");

/** The installed Python packages by canonical name, or undefined where there is no pip. */
export type Distributions = ReadonlyMap<string, { name: string; version: string }> | undefined;

/** What a pip command that changes nothing prints, with its complaints if it failed. */
export interface Answer {
  isWhole: boolean;
  output: string;
}

const ANSWERED = "seaspray: pip has answered\n";

const answerFact = defineFlaggedFact<Answer>(([place, user = "", ...words]) => ({
  describe: () => "list the Python packages",
  ask() {
    const list = sh`${definePip(place)}; cd /; PYTHONDONTWRITEBYTECODE=1 pip ${words} && printf %s ${ANSWERED}`;
    return sh`${user ? scriptAsUser(user, list) : sh`(${list})`} 2>&1; :`;
  },
  parse(bytes) {
    const output = bytes.toString();
    return [{ isWhole: output.endsWith(ANSWERED), output: output.replace(ANSWERED, "") }];
  },
}));

export const askPip = (place: Place, words: readonly string[], host: FactReader): Promise<Answer> =>
  host.read(answerFact([place.bin_env ?? "", userOf(place) ?? "", ...words]));

export async function distributionsIn(place: Place, host: FactReader): Promise<Distributions> {
  const { isWhole, output } = await askPip(place, ["list", "--format=freeze", ...valued({ path: place.target })], host);
  if (!isWhole) return undefined;
  const pins = output.matchAll(/^([\w.-]+)===?(\S+)$/gm);
  return new Map(Array.from(pins, ([, name = "", version = ""]) => [canonical(name), { name, version }]));
}

/** Lists the packages as `pip freeze` does, which alone names the commit of an editable one. */
export async function frozenIn(place: Place, host: FactReader): Promise<string[] | undefined> {
  const { isWhole, output } = await askPip(place, ["freeze", "--all"], host);
  return isWhole ? output.split("\n").filter((line) => /^(-e |[\w.-]+(===?| @ ))/.test(line)) : undefined;
}

export const noPip = (name: string, doing: string): string =>
  `Error ${doing} '${name}': Could not find a \`pip\` binary`;

export const pinsOf = (distributions: Distributions): string[] =>
  Array.from(distributions?.values() ?? [], ({ name, version }) => `${name}==${version}`);

/** A script, and the way to learn what went wrong with it. */
export interface Run {
  action: Action;
  read(reply: CommandResult): Completion;
  complaint(reply: CommandResult | undefined): string | undefined;
}

export function running(script: Command, place: Place, stdin?: string): Run {
  const { cwd, env_vars: env = [] } = place;
  const options = { ...commandOptions.parse({}), runas: userOf(place), cwd, env, stdin, stdin_raw_newlines: true };
  const request: Launch = { ...options, shell: "/bin/sh", command: script.text, mayCut: BOTH_STREAMS };
  return {
    action: launch(request),
    read: (reply) => completionOf(request, reply),
    complaint(reply) {
      const completion = reply && completionOf(request, reply);
      return completion?.retcode === 0n
        ? undefined
        : `${completion?.stdout} ${completion?.stderr}`.trim() || "it failed";
    },
  };
}

/** Builds the lines of one requirements file that stands for all of `sources`. */
export async function readRequirements(
  sources: readonly string[],
  host: { turn(): Promise<Pick<StateContext, "context" | "environment">> },
): Promise<string[]> {
  const linesOf = async (source: string): Promise<string> =>
    source.startsWith("salt://")
      ? new TextDecoder().decode(await treeFileOf(source, await host.turn()).read())
      : `-r ${sh`${source}`.text}`;
  return Promise.all(sources.flatMap((source) => source.split(",")).map((source) => linesOf(source.trim())));
}

/** Builds `pip install`. Requirements and indexes may hold passwords, so they travel in a file and the environment. */
export function installing(
  lines: readonly string[],
  args: z.output<typeof pipArguments> & Place,
  flags: readonly string[],
): Run {
  const { index_url, extra_index_url, find_links, trusted_host, proxy } = args;
  const settings = Object.entries({ index_url, extra_index_url, find_links, trusted_host, proxy }).flatMap(
    ([key, value]): [string, string][] => (value ? [[`PIP_${key.toUpperCase()}`, [value].flat().join(" ")]] : []),
  );
  const words = [
    ...when(args.no_index, "--no-index"),
    ...when(args.no_deps, "--no-deps"),
    ...when(args.pre_releases, "--pre"),
    ...when(args.no_binary, `--no-binary=${args.no_binary?.join(",")}`),
    ...valued({ target: args.target }),
    ...flags,
  ];
  const tidy = args.target && flags.includes("--upgrade") ? sh`&& ${droppingOldRecords(args.target)}` : [];
  const script = sh`${withList(args.bin_env)} && pip install ${words} -r "$list" ${tidy}`;
  return running(script, { ...args, env_vars: [...args.env_vars, ...settings] }, `${lines.join("\n")}\n`);
}

/**
 * Defines `pip`, and saves the input as the requirements file "$list". A relative path in such a file is taken from the
 * file's folder, so nested ones are made absolute.
 */
const withList = (place?: string): Command => sh`${definePip(place)}
    list=$(mktemp) || exit
    trap 'rm -f "$list"' EXIT
    awk '/^-[rc] +\047?[^\047\/ ]/ && !/:\/\// { $2 = "\"" ENVIRON["PWD"] "\"/" $2 } 1' >"$list"`;

/** In a target, pip replaces a package's files but leaves the old version's record, which it would go on listing. */
const droppingOldRecords = (target: string): Command => sh`cd ${target} &&
    for new in $(find . -maxdepth 1 -name '*.dist-info' -newer "$list"); do
      name=\${new#./}
      find . -maxdepth 1 -iname "\${name%%-*}-*.dist-info" ! -name "$name" -exec rm -r {} + || exit
    done`;

export function uninstalling(lines: readonly string[], place: Place, flags: readonly string[]): Run {
  const script = sh`${withList(place.bin_env)} && pip uninstall -y ${flags} -r "$list"`;
  return running(script, place, `${lines.join("\n")}\n`);
}

export const upgrading = (names: readonly string[], place: Place): Run =>
  running(sh`${definePip(place.bin_env)}; pip install --upgrade -- ${names}`, place);
