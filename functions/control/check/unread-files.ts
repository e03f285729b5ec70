import { whyMissing } from "../../errors/missing-function.ts";
import { slsPath } from "../../language/sls/tree.ts";
import type { FileTree } from "../../ports/file-tree.ts";
import type { Remark } from "./findings.ts";

const USES = [
  ["states", /^(?:[^\s#][^#]*:)?[ \t]+([a-z]\w*\.\w+)[ \t]*(?::|$)/g],
  ["functions", /\bsalt(?:\[\s*["']|\.)([a-z]\w*\.\w+)(?:["']\s*\])?\s*\(/g],
] as const;

/**
 * Looks through the text of SLS files that could not be rendered, for what Salt has and we lack. A tree is often
 * checked without its private pillar, and must not then seem to need less than it does.
 */
export async function lackingIn(
  unread: readonly string[],
  known: readonly Remark[],
  files: FileTree,
  catalog: Record<"states" | "functions", { has(name: string): boolean }>,
): Promise<Remark[]> {
  const remarks: Remark[] = [];
  for (const [environment = "", sls = ""] of unread.map((name) => name.split(/:(.*)/s))) {
    const file = files.file(environment, slsPath(files, environment, sls) ?? "");
    if (!file) continue;
    const seen = new Set(known.filter(({ at }) => at?.file === file.origin).map(({ lacks }) => lacks));
    for (const [index, line] of Buffer.from(await file.read())
      .toString()
      .split(/\r?\n/)
      .entries()) {
      for (const [kind, pattern] of USES) {
        for (const [, name = ""] of line.matchAll(pattern)) {
          if (seen.has(name) || catalog[kind].has(name)) continue;
          seen.add(name);
          const { lacks, fix } = whyMissing(kind, name, []);
          const cause = `This file did not render, but seems to use ${name}, which Seaspray does not have.`;
          const at = { file: file.origin, line: index + 1 };
          if (lacks) remarks.push({ code: "unknown-function", severity: "unchecked", cause, at, lacks, fix });
        }
      }
    }
  }
  return remarks;
}
