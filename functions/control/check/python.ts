import { uniqBy } from "es-toolkit";
import type { Revision } from "../../engine/context.ts";
import { extPillarEntries } from "../../language/sls/settings/ext-pillar.ts";
import { mentions } from "../../language/sls/tree.ts";
import { moduleTree } from "../../modules/loader/module-tree.ts";
import { TreePython } from "../../modules/python/tree-python.ts";
import type { FileTree } from "../../ports/file-tree.ts";
import { asMistake, type Remark } from "./findings.ts";

interface Source {
  origin: string;
  source: Buffer;
}

const RUN_KINDS = ["grains", "modules", "states", "utils", "pillar"];

/** Lists the SLS files of a tree that are Python. */
async function pythonSlsIn(tree: FileTree): Promise<Source[]> {
  const found: Source[] = [];
  for (const environment of tree.environments) {
    for (const path of tree.paths(environment).filter((one) => one.endsWith(".sls"))) {
      const file = tree.file(environment, path)!;
      const source = Buffer.from(await file.read());
      if (/^\ufeff?#!\s*py\s*(\||$)/m.exec(source.toString("utf8", 0, 64))?.index === 0)
        found.push({ origin: file.origin, source });
    }
  }
  return found;
}

/** Parses all the Python of a revision, and runs none of it. */
export async function checkPython(revision: Revision): Promise<Remark[]> {
  const modules = [await TreePython.of(revision.states), await TreePython.ofMaster(revision)]
    .flatMap(({ files }) => files)
    .filter(({ kind }) => RUN_KINDS.includes(kind));
  const all = [
    ...modules,
    ...(await pythonSlsIn(await moduleTree(revision.states))),
    ...(await pythonSlsIn(revision.pillar)),
  ];
  if (all.length === 0) return [];
  const { syntaxErrorsIn } = await import("../../modules/python/syntax.ts");
  const found = await syntaxErrorsIn(uniqBy(all, ({ origin }) => origin));
  const problems = modules.flatMap(({ problem, origin }) =>
    problem ? [{ code: "python-error", cause: problem, at: { file: origin } }] : [],
  );
  if (found) return [...found, ...problems].map(asMistake);
  const cause = "The tree's Python was not parsed, because this machine has no python3.";
  return [{ code: "python-missing", severity: "unchecked", cause }];
}

/** Tells from the text whether rendering pillar may run Python: a file of it, a source of it, or a module that it calls. */
export async function pillarHasPython(revision: Revision): Promise<boolean> {
  const python = await TreePython.ofMaster(revision);
  if (extPillarEntries(revision.options).some(({ name }) => python.ofKind("pillar", name).length > 0)) return true;
  for (const tree of [revision.pillar, revision.sources]) {
    if ((await pythonSlsIn(tree)).length > 0) return true;
    for (const { name } of python.functions("modules", [])) if (await mentions(tree, name)) return true;
  }
  return false;
}
