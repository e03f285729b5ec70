import { satisfies, validRange } from "@renovatebot/pep440";
import { difference, isEqual } from "es-toolkit";
import {
  defineState,
  Dict,
  type FactReader,
  integer,
  listOf,
  named,
  oneOrMany,
  type Plan,
  refusal,
  refusedAtApply,
  type Report,
  sh,
  text,
  truthy,
  unchanged,
  z,
} from "../api.ts";
import { sentences } from "../pkg/reports.ts";
import { when } from "../pkg/tools.ts";
import {
  binEnv,
  canonical,
  type Distributions,
  distributionsIn,
  existsAction,
  frozenIn,
  installing,
  noPip,
  pinsOf,
  pipArguments,
  readRequirements,
  requirementLine,
  valued,
} from "./pip.ts";

const commaList = oneOrMany(text).transform((items) =>
  items.flatMap((item) => item.split(",")).map((item) => item.trim()),
);

export const generalArguments = z.object({
  log: text.optional().describe("A file for pip's full log."),
  timeout: integer.optional().describe("Seconds to wait for the network."),
});

export const installedArguments = z.object({
  name: text.describe("A requirement, such as requests>=2, unless pkgs or requirements is given."),
  pkgs: listOf(requirementLine).optional().describe("Several requirements."),
  bin_env: binEnv,
  ...pipArguments.shape,
  upgrade: truthy.default(false).describe("Take the newest versions that fit."),
  force_reinstall: truthy.default(false).describe("Install them again, on every run."),
  ignore_installed: truthy.default(false).describe("Install over what is there, on every run."),
  no_cache_dir: truthy.default(false).describe("Use no cache."),
  extra_args: oneOrMany(text).default([]).describe("Further words for pip install, such as --break-system-packages."),
  pip_bin: text.optional().describe("The older name of bin_env."),
  editable: commaList
    .pipe(z.array(z.string().regex(/^.+$/, "must be a path or a URL")))
    .optional()
    .describe("Folders or repositories to install in editable mode, in place of name and pkgs."),
  source: text.optional().describe("The folder in which editable repositories are checked out."),
  exists_action: existsAction,
  target: text
    .pipe(z.string().startsWith("/", "must be an absolute path"))
    .optional()
    .describe("A folder to install into, in place of Python's own."),
  cert: text.optional().describe("A file of the certificate authorities to trust."),
  cache_dir: text.optional().describe("The folder of pip's cache."),
  download_cache: text.optional().describe("The older name of cache_dir."),
  global_options: commaList.default([]).describe("Options for setup.py, for a pip that still takes them."),
  install_options: commaList.default([]).describe("Options for setup.py install, for a pip older than 23.1."),
  ...generalArguments.shape,
});
type Arguments = z.output<typeof installedArguments>;

/**
 * Whether a requirement is known to be met. Only a name with plain comparisons can be judged here. For extras, markers
 * and URLs, pip is asked.
 */
function isMet(requirement: string, distributions: Distributions): boolean {
  const [, name = "", range = ""] = /^([\w.-]+)\s*((?:[<>=!~].*)?)$/.exec(requirement.trim()) ?? [];
  const version = distributions?.get(canonical(name))?.version;
  return (
    version !== undefined && (range === "" || (validRange(range) && satisfies(version, range, { prereleases: true })))
  );
}

export const installed = defineState("pip.installed", {
  summary: "Keeps Python packages installed.",
  args: installedArguments,
  // pip has dropped all of these but `repo`, which Salt never reads.
  unsupported: [
    ..."use_wheel no_use_wheel repo mirrors build download no_install no_download".split(" "),
    ..."allow_all_external allow_external allow_unverified process_dependency_links".split(" "),
  ],
  probe: async (given, host) => ({
    before: await distributionsIn(withPip(given), host),
    frozen: given.editable?.length ? await frozenIn(withPip(given), host) : undefined,
    fromFiles: await readRequirements(given.requirements ?? [], host),
  }),
  plan(given, { before, frozen, fromFiles }) {
    const args = withPip(given);
    const wanted = args.pkgs?.length ? args.pkgs : [args.name];
    const lines = [...fromFiles, ...editableLines(args)];
    if (lines.length === 0 && !requirementLine.safeParse(wanted[0]).success)
      return refusal(`"${args.name}" is not a requirement.`);
    const plan = lines.length > 0 ? planFiles(args, lines, before, frozen) : planPackages(args, wanted, before);
    return named(wanted.join(";"), refusedAtApply(before ? "" : noPip(args.name, "installing"), plan));
  },
});

export const withPip = <Given extends Pick<Arguments, "bin_env" | "pip_bin">>(given: Given): Given => ({
  ...given,
  bin_env: given.bin_env || given.pip_bin,
});

export const editableLines = ({ editable = [] }: Pick<Arguments, "editable">): string[] =>
  editable.map((entry) => `-e ${sh`${entry}`.text}`);

export function flagsOf(args: Omit<Arguments, "name" | "pkgs">): string[] {
  const { log, timeout, cert, source, exists_action: existing } = args;
  return [
    ...when(args.upgrade, "--upgrade"),
    ...when(args.force_reinstall, "--force-reinstall"),
    ...when(args.ignore_installed, "--ignore-installed"),
    ...valued({ log, timeout, cert, src: source, "exists-action": existing }),
    ...valued({ "cache-dir": args.download_cache || args.cache_dir }),
    ...when(args.no_cache_dir, "--no-cache-dir"),
    ...args.global_options.map((option) => `--global-option=${option}`),
    ...args.install_options.map((option) => `--install-option=${option}`),
    ...args.extra_args,
  ];
}

const alreadyThere = (requirements: readonly string[]): string[] =>
  requirements.map((requirement) => `Python package ${requirement} was already installed`);

function planPackages(args: Arguments, wanted: readonly string[], before: Distributions): Plan {
  const isForced = args.force_reinstall || args.ignore_installed;
  const met = isForced || args.upgrade ? [] : wanted.filter((requirement) => isMet(requirement, before));
  const pending = wanted.filter((requirement) => !met.includes(requirement));
  const clean = sentences([
    ...alreadyThere(wanted),
    `All specified packages are already installed${args.upgrade ? " and up-to-date" : ""}`,
  ]);
  if (pending.length === 0) return unchanged(clean);
  const wouldBe =
    wanted.length > 1
      ? sentences(["Python package(s) set to be installed:", ...wanted])
      : `Python package ${wanted[0]} is set to be installed`;
  // In a target, pip replaces another version only if it is told to upgrade.
  const replaces = args.target && pending.some((line) => before?.has(canonical(/^[\w.-]*/.exec(line)![0])));
  return planInstall(replaces ? { ...args, upgrade: true } : args, pending, before, wouldBe, (arrived, complaint) => {
    const changes = new Dict(
      (isForced && arrived.length === 0 && !complaint ? pending : arrived).map((pin) => [pin, "Installed"]),
    );
    const outcome = complaint
      ? `Failed to install packages: ${pending.join(", ")}. Error: ${complaint}`
      : "All packages were successfully installed";
    return { changes, comment: complaint || changes.size > 0 ? sentences([...alreadyThere(met), outcome]) : clean };
  });
}

/** Plans requirements files and editable packages, about which only pip can tell whether there is anything to do. */
function planFiles(args: Arguments, lines: readonly string[], before: Distributions, frozen?: string[]): Plan {
  const files = args.requirements?.join(",");
  const isEditable = Boolean(args.editable?.length);
  const wouldBe = [
    files && `Requirements file '${files}' will be processed.`,
    isEditable && "The editable packages will be installed.",
  ];
  return planInstall(args, lines, before, sentences(wouldBe, " "), async (arrived, complaint, host) => {
    const isChanged =
      arrived.length > 0 ||
      (!complaint && (args.force_reinstall || args.ignore_installed)) ||
      (isEditable && !isEqual(frozen, await frozenIn(args, host)));
    const failure = files
      ? `Unable to process requirements file "${files}"`
      : "Unable to install the editable packages.";
    const outcome = [
      files &&
        (isChanged ? `Successfully processed requirements file ${files}.` : "Requirements were already installed."),
      isEditable && `The editable packages were ${isChanged ? "" : "already "}installed.`,
    ];
    return {
      changes: Dict.of(isChanged ? { requirements: files ? true : undefined, editable: isEditable || undefined } : {}),
      comment: complaint ? `${failure} Error: ${complaint}` : sentences(outcome, " "),
    };
  });
}

type Outcome = Omit<Report, "result">;

function planInstall(
  args: Arguments,
  lines: readonly string[],
  before: Distributions,
  wouldBe: string,
  report: (arrived: string[], complaint: string | undefined, host: FactReader) => Outcome | Promise<Outcome>,
): Plan {
  const run = installing(lines, args, flagsOf(args));
  return {
    actions: [run.action],
    preview: () => ({ result: null, comment: wouldBe }),
    async conclude([reply], host) {
      const complaint = run.complaint(reply);
      const arrived = difference(pinsOf(await distributionsIn(args, host)), pinsOf(before));
      return { result: complaint === undefined, ...(await report(arrived, complaint, host)) };
    },
  };
}
