import {
  actNow,
  type Action,
  type CallContext,
  type Command,
  Dict,
  type FactReader,
  failureAmong,
  linesOf,
  type Plan,
  reasonOf,
  type Report,
  reporting,
  sh,
  str,
} from "../../api.ts";

/**
 * A change to a firewall may cut the connection that it came through, and no later state could then repair it. So the
 * host undoes each change by itself, unless a second request confirms it in time. Both sides try to remove one empty
 * folder, and whichever does so decides. The time is well within that for which a silent connection is kept.
 */
const CONFIRM_SECONDS = 10;

const UNDONE = `the host heard nothing from Seaspray for ${CONFIRM_SECONDS} seconds afterwards, so it undid the change. The change probably cuts off SSH. Allow SSH in an earlier state, and set the policy to accept before a flush.`;

/** How to put back the part of a firewall that a change touches. `restore` reads what `print` printed. */
export interface Backup {
  print: Command;
  restore: Command;
}

export interface FirewallChange {
  /** They run in order, up to the first that fails. */
  commands: readonly Command[];
  backups: readonly Backup[];
  preview: string;
  done: string;
  /** The start of the comment on a failure. */
  failed: string;
  /** Gives the changes, from the number of commands that succeeded. */
  changes(count: number): Dict;
  /** Plans what follows a confirmed change. */
  afterwards?(report: Report, host: FactReader): Promise<Plan>;
}

/** The changes that Salt reports for every firewall state. */
export const changed = (name: string): Dict => Dict.of({ locale: name });

/** Prints the folder and the number of commands that succeeded. It fails only if nothing was tried. */
function withUndo({ commands, backups }: FirewallChange): Action {
  const inTurn = (steps: Command[]): Command[] => steps.map((step) => sh`${step};`);
  const keep = inTurn(backups.map(({ print }) => sh`kept=$(${print}) || exit; set -- "$@" "$kept"`));
  const restore = inTurn(backups.map((backup) => sh`printf '%s\n' "$1" | { ${backup.restore}; }; shift`));
  const change = inTurn(commands.map((command) => sh`(${command}) >&2 || return; count=$((count + 1))`));
  return {
    run: sh`set --; ${keep}
      folder=$(mktemp -d) || exit
      trap '' HUP PIPE
      change() { ${change} }
      count=0; change
      (sleep ${String(CONFIRM_SECONDS)}; rmdir "$folder" || exit; ${restore}) </dev/null >/dev/null 2>&1 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&- &
      printf '%s\n' "$folder" "$count"`,
  };
}

export function planFirewallChange(change: FirewallChange): Plan {
  const preview = (): Report => ({ result: null, comment: change.preview });
  const failure = (reason: string): Report => ({ result: false, comment: `${change.failed}: ${reason}` });
  return {
    actions: [withUndo(change)],
    preview,
    conclude: ([reply]) => failure(reasonOf(reply!)),
    next([reply]) {
      const [folder = "", printed] = linesOf(reply!.stdout);
      const count = Number(printed);
      const refused = count < change.commands.length ? failure(reasonOf(reply!)) : undefined;
      const report = {
        result: true,
        comment: change.done,
        ...refused,
        changes: count > 0 ? change.changes(count) : undefined,
      };
      return {
        actions: [{ run: sh`rmdir -- ${folder}` }],
        preview,
        conclude: () => refused ?? failure(UNDONE),
        next: (_replies, host) => (refused || !change.afterwards ? reporting(report) : change.afterwards(report, host)),
      };
    },
  };
}

/** A file of rules that is out of date, and the action that writes it. */
export interface Save {
  path: string;
  action: Action;
}

/** Plans to write the files, and then to give `report`. As in Salt, saving is not among the changes. */
export function planSaves(report: Report, saves: readonly Save[]): Plan {
  if (saves.length === 0) return reporting(report);
  const saying = (start: string, end = ""): string =>
    `${str(report.comment)}\n${start} ${saves.map(({ path }) => path).join(", ")}${end}`;
  return {
    actions: saves.map(({ action }) => action),
    preview: () => ({ ...report, result: null, comment: saying("The rules would be saved to") }),
    conclude(replies) {
      const failed = failureAmong(replies);
      if (failed)
        return { ...report, result: false, comment: saying("Failed to save the rules to", `: ${reasonOf(failed)}`) };
      return { ...report, comment: saying("Saved the rules to") };
    },
  };
}

/** Makes a change for an execution function, and throws if it fails. */
export async function changeNow(context: CallContext, command: Command, backup: Backup, failed: string): Promise<void> {
  const change = {
    commands: [command],
    backups: [backup],
    preview: "",
    done: "",
    failed,
    changes: (): Dict => new Dict(),
  };
  await actNow(context, async () => planFirewallChange(change));
}
