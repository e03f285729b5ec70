import { difference } from "es-toolkit";
import {
  type Command,
  defineFact,
  defineState,
  Dict,
  linesOf,
  oneOrMany,
  type Plan,
  refusal,
  reporting,
  sh,
  type StateFunction,
  text,
  truthy,
  z,
} from "../api.ts";
import {
  type Distributions,
  distributionsIn,
  existsAction,
  installing,
  pinsOf,
  pipArguments,
  readRequirements,
  requirementLine,
  running,
  valued,
} from "../pip/pip.ts";
import { sentences } from "../pkg/reports.ts";
import { when } from "../pkg/tools.ts";
import { splitWords } from "../shared/words.ts";

const managedArguments = z.object({
  name: text.pipe(z.string().startsWith("/", "must be an absolute path")).describe("The folder."),
  venv_bin: text
    .optional()
    .describe("The program that makes it. virtualenv when omitted, or failing that Python's venv."),
  python: text.optional().describe("The interpreter."),
  system_site_packages: truthy.default(false).describe("Let it see the host's packages."),
  prompt: text.optional().describe("Its prompt."),
  clear: truthy.default(false).describe("Make it afresh, on every run."),
  ...pipArguments.shape,
  pip_pkgs: oneOrMany(requirementLine).default([]).describe("Requirements to install in it."),
  pip_upgrade: truthy.default(false).describe("Take the newest versions that fit."),
  pip_ignore_installed: truthy.default(false).describe("Install over what is there."),
  pip_no_cache_dir: truthy.default(false).describe("Use no cache."),
  pip_cache_dir: text.optional().describe("The folder of pip's cache."),
  pip_download_cache: text.optional().describe("The older name of pip_cache_dir."),
  pip_exists_action: existsAction,
  extra_search_dir: oneOrMany(text).default([]).describe("Folders with wheels of pip itself. It needs virtualenv."),
  never_download: truthy.default(false).describe("Make it with the pip that the host has."),
});
type Arguments = z.output<typeof managedArguments>;

const existsFact = defineFact<boolean>({
  describe: (folder) => `look at ${folder}`,
  ask: (folders) => sh`for folder in ${folders}; do [ -x "$folder/bin/python" ]; echo $?; done`,
  parse: (output) => linesOf(output).map((code) => code === "0"),
});

function creation({ name, venv_bin: program, python, ...args }: Arguments): Command {
  const flags = [
    ...when(args.system_site_packages, "--system-site-packages"),
    ...when(args.clear, "--clear"),
    ...when(args.prompt, `--prompt=${args.prompt}`),
    name,
  ];
  const folders = args.extra_search_dir.flatMap((list) => list.split(",")).map((folder) => folder.trim());
  const own = [
    ...valued({ python }),
    ...folders.map((folder) => `--extra-search-dir=${folder}`),
    ...when(args.never_download, "--never-download"),
  ];
  const made = sh`${splitWords(program ?? "virtualenv")} ${own} ${flags}`;
  // Python's venv never downloads, and cannot search folders.
  return program || folders.length > 0
    ? made
    : sh`if command -v virtualenv >/dev/null; then ${made}; else ${python ?? "python3"} -m venv ${flags}; fi`;
}

export const virtualenvManaged = defineState("virtualenv.managed", {
  summary: "Keeps a Python virtualenv, with packages in it.",
  args: managedArguments,
  unsupported: [
    ..."distribute use_wheel no_use_wheel pip_download".split(" "),
    ..."process_dependency_links pip symlinks upgrade".split(" "),
  ],
  probe: async (args, host) => ({
    exists: await host.read(existsFact(args.name)),
    lines: [...(await readRequirements(args.requirements ?? [], host)), ...args.pip_pkgs],
  }),
  plan(args, { exists, lines }) {
    const isKept = exists && !args.clear;
    const create = running(creation(args), args);
    const wouldBe = isKept ? "is already created" : `is set to be ${exists ? "cleared" : "created"}`;
    const preview = { result: isKept || null, comment: `Virtualenv ${args.name} ${wouldBe}` };
    const comment = isKept ? "virtualenv exists" : exists ? "Cleared existing virtualenv" : "Created new virtualenv";
    return {
      actions: isKept ? [] : [create.action],
      preview: () => preview,
      conclude: ([reply]) => ({ result: false, comment: `Failed to create virtualenv: ${create.complaint(reply)}` }),
      async next([reply], host) {
        const complaint = reply && create.complaint(reply);
        if (complaint) return refusal(`Failed to create virtualenv: ${complaint}`);
        const changes = Dict.of(isKept ? {} : { new: args.name });
        if (lines.length === 0) return reporting({ result: true, comment, changes });
        const place = { ...args, bin_env: args.name };
        return planPackages(place, lines, await distributionsIn(place, host), { comment, changes });
      },
    };
  },
});

export const virtualenvManage: StateFunction = {
  ...virtualenvManaged,
  name: "virtualenv.manage",
  summary: "Another name for virtualenv.managed.",
};

function planPackages(
  args: Arguments & { bin_env: string },
  lines: readonly string[],
  before: Distributions,
  soFar: { comment: string; changes: Dict },
): Plan {
  const run = installing(lines, args, [
    ...when(args.pip_upgrade, "--upgrade"),
    ...when(args.pip_ignore_installed, "--ignore-installed"),
    ...valued({ "cache-dir": args.pip_download_cache || args.pip_cache_dir, "exists-action": args.pip_exists_action }),
    ...when(args.pip_no_cache_dir, "--no-cache-dir"),
  ]);
  return {
    actions: [run.action],
    preview: () => ({ result: null, ...soFar }),
    async conclude([reply], host) {
      const complaint = run.complaint(reply);
      const [was, is] = [pinsOf(before), pinsOf(await distributionsIn(args, host))];
      const [added, gone] = [difference(is, was), difference(was, is)];
      const changes = new Dict(soFar.changes);
      if (added.length + gone.length > 0) {
        changes.set("packages", Dict.of({ new: added.length > 0 ? added : "", old: gone.length > 0 ? gone : "" }));
      }
      return { result: !complaint, comment: sentences([soFar.comment, complaint]), changes };
    },
  };
}
