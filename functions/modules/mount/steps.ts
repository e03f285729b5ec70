import { type Action, type Command, Dict, failureAmong, type Plan, reasonOf, sh, unchanged } from "../api.ts";
import { scriptAsUser } from "../cmd/run-as.ts";
import type { ConfigFile } from "../shared/config-file.ts";
import { type FstabEntry, type FstabField, planEntry } from "./fstab.ts";

/** One part of the work: the mount itself, or its entry. */
export interface Step {
  actions: Action[];
  preview: string;
  done: string;
  changes?: Dict;
}

export const nothingToDo = (comment: string): Step => ({ actions: [], preview: comment, done: comment });

export const asUser = (user: string | null | undefined, command: Command): Command =>
  user ? scriptAsUser(user, command) : command;

export const makePoint = (name: string, user: string | null | undefined): Command =>
  user ? sh`mkdir -p -- ${name} && chown -- ${user} ${name}` : sh`mkdir -p -- ${name}`;

export function mountCommand(name: string, device: string, fstype: string, options: readonly string[]): Command {
  return sh`mount -o ${options.join(",")} ${fstype ? ["-t", fstype] : []} -- ${device} ${name}`;
}

export function entryStep(fstab: ConfigFile, entry: FstabEntry, matchOn?: readonly FstabField[]): Step {
  const { change, actions } = planEntry(fstab, entry, matchOn);
  if (change === "present") return nothingToDo("Entry already exists in the fstab.");
  const subject = entry.fstype === "swap" ? entry.device : entry.name;
  return {
    actions,
    preview: `${subject} needs to be ${change === "new" ? "written to" : "updated in"} the fstab in order to be made persistent.`,
    done: change === "new" ? "Added new entry to the fstab." : "Updated the entry in the fstab.",
    changes: Dict.of({ persist: change }),
  };
}

export function planSteps(steps: readonly Step[], separator = ". "): Plan {
  const actions = steps.flatMap((step) => step.actions);
  const done = steps.map((step) => step.done).join(separator);
  if (actions.length === 0) return unchanged(done);
  return {
    actions,
    preview: () => ({ result: null, comment: steps.find((step) => step.actions.length > 0)!.preview }),
    conclude(replies) {
      const failed = failureAmong(replies);
      const succeeded = actions.slice(0, failed ? replies.length - 1 : undefined);
      const finished = steps.filter((step) => step.actions.every((action) => succeeded.includes(action)));
      return {
        result: !failed,
        comment: failed ? reasonOf(failed) : done,
        changes: new Dict(finished.flatMap(({ changes }) => [...(changes ?? [])])),
      };
    },
  };
}
