/** Finds the orchestration files of a project from its text alone, since rendering them may need what only a run has. */

import type { Position } from "../../errors/diagnostic.ts";
import type { TreeFile } from "../../ports/file-tree.ts";
import type { Reactor } from "../../project/reactors.ts";
import type { Examination } from "./states.ts";

/** An SLS name that is taken for an orchestration. `at` is where a reactor names it. */
export interface NamedFile {
  environment: string;
  sls: string;
  at?: Position;
}

const STEP = String.raw`(?:salt\.(?:state|function|runner|parallel_runners|wait_for_event|wheel)|cloud\.(?:profile|present|absent))`;
const DECLARES_STEP = new RegExp(String.raw`^(?:[^#\n]*:)?[ \t{]+${STEP}[ \t]*(?::|\r?$)`, "m");
const IS_STEP = new RegExp(`^${STEP}$`);

const REACTION = /^\s+(\w+\.\w+\.\w+):?\s*$/;
const MODS = /^[\s-]+mods:\s*["']?([\w./-]+)["']?\s*$/;

export async function declaresSteps(file: TreeFile): Promise<boolean> {
  return DECLARES_STEP.test(Buffer.from(await file.read()).toString());
}

/** Whether a file that was examined for a host has nothing for it, but includes steps. */
export function onlyIncludesSteps({ ready, remarks }: Examination): boolean {
  return ready === 0 && remarks.some(({ lacks = "" }) => IS_STEP.test(lacks));
}

/** Lists the files that a reactor gives `state.orchestrate` as a plain `mods`, unless it may choose their environment. */
export function namedBy({ origin, text }: Reactor, environment: string): NamedFile[] {
  let reaction = "";
  return (text.includes("saltenv") ? [] : text.split("\n")).flatMap((line, index) => {
    reaction = REACTION.exec(line)?.[1] ?? reaction;
    const sls = /^runner\.state\.orch(estrate)?$/.test(reaction) ? MODS.exec(line)?.[1] : undefined;
    return sls === undefined ? [] : [{ environment, sls, at: { file: origin, line: index + 1 } }];
  });
}
