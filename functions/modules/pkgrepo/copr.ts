import { amended, Dict, type FactReader, type Plan, refusal } from "../api.ts";
import { dnf } from "../pkg/dnf.ts";
import type { ConfigFile } from "../shared/config-file.ts";
import type { AbsentArguments, ManagedArguments } from "./arguments.ts";
import { alreadyAbsent, configuring } from "./reports.ts";
import { planYumAbsent, planYumManaged, readRepositories, yumPathsOf, type YumSurvey } from "./yum.ts";

const USUAL_HUB = "copr.fedorainfracloud.org";

/** Finds the id that dnf gave a project. Another hub's name is an alias in dnf's settings, so any host will do for it. */
function idOf(copr: string, files: readonly ConfigFile[]): string | undefined {
  const [project, owner = "", hub] = copr.split("/").toReversed();
  const ending = `:${owner.replace(/^@/, "group_")}:${project}`;
  return files
    .flatMap(({ lines }) => lines.flatMap((line) => /^\s*\[(copr:.*)\]/.exec(line)?.[1] ?? []))
    .find((id) => (hub ? id.endsWith(ending) : id === `copr:${USUAL_HUB}${ending}`));
}

export async function coprPathsOf(copr: string, host: FactReader): Promise<string[]> {
  const id = idOf(copr, await readRepositories(host, ""));
  return id ? yumPathsOf(id, host) : [];
}

/** Has dnf's plugin add a project, since only the hub knows its address and its key. After that it is like any other. */
export function planCopr(copr: string, args: ManagedArguments, found: YumSurvey): Plan {
  const managing = (id: string, files: ConfigFile[]): Plan =>
    planYumManaged({ ...args, name: id, humanname: args.humanname || args.name }, { ...found, files });
  const known = idOf(copr, found.files);
  if (known) return managing(known, found.files);
  const changes = Dict.of({ repo: `copr:${copr}` });
  return {
    ...configuring(args.name, [{ run: dnf(["copr", "enable", copr]) }], changes),
    async next(_replies, host) {
      const files = await readRepositories(host, "");
      const id = idOf(copr, files);
      if (!id) return refusal(`Failed to configure repo '${args.name}': dnf added no repository for ${copr}`);
      return amended(managing(id, files), (report) => ({
        ...report,
        comment: report.result ? `Configured package repo '${args.name}'` : report.comment,
        changes,
      }));
    },
  };
}

export function planCoprAbsent(copr: string, args: AbsentArguments, found: YumSurvey): Plan {
  const id = idOf(copr, found.files);
  return id ? planYumAbsent({ ...args, name: id }, found) : alreadyAbsent(`copr:${copr}`);
}
