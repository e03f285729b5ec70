import { basename } from "node:path/posix";
import { chunk, groupBy } from "es-toolkit";
import { appendTo } from "../../language/values/append-to.ts";
import { allOf, type Command } from "../../ssh/command.ts";
import type { Fact, FactKind } from "../fact.ts";
import { type AnsweredBatch, SUBJECTS_PER_REQUEST } from "../facts.ts";
import { givesSameOutput } from "../preconditions.ts";
import type { Member } from "./script.ts";

/** A fact that a plan was made on, with the request that answered it. */
export interface Ground {
  fact: Fact<unknown>;
  answer: unknown;
  batch: AnsweredBatch;
}

/**
 * Builds the checks of one group's members, in order. The host tests each member's facts just before it acts, so a
 * plan that an earlier member has outdated is never carried out, even if that member reached the path through a symlink.
 */
export class Checks {
  /** The requests that have been checked, and that no member since can have affected. */
  readonly #checked = new Set<AnsweredBatch>();
  readonly #touched = new Set<string>();

  /**
   * Tells whether a member so far touches a path that these facts are about, so that checking them would be in vain. A
   * check has no time limit, so it must not follow a new symlink either, which may lead to a dead mount.
   */
  areOutdated(grounds: readonly Ground[]): boolean {
    return grounds.some(
      ({ fact }) => (!fact.holds && this.#touched.has(fact.subject)) || this.#leadsElsewhere(fact.subject),
    );
  }

  #leadsElsewhere(path: string): boolean {
    for (let end = path.indexOf("/"); end >= 0; end = path.indexOf("/", end + 1))
      if (this.#touched.has(path.slice(0, end + 1))) return true;
    return false;
  }

  of(grounds: readonly Ground[]): Pick<Member, "check" | "needsTidyHost"> {
    const tests = new Set<string>();
    const commands: Command[] = [];
    const add = (test: Command): void => {
      if (!tests.has(test.text)) commands.push(test);
      tests.add(test.text);
    };
    const byKind = new Map<FactKind<unknown>, Ground[]>();
    for (const ground of grounds) {
      const { fact, answer, batch } = ground;
      if (fact.holds) add(fact.holds(answer));
      else if (!fact.kind.skipsRecheck && !this.#checked.has(batch)) appendTo(byKind, fact.kind, ground);
    }
    const repeated = new Set<AnsweredBatch>();
    for (const [kind, ofKind] of byKind) {
      const bySubject = Object.entries(groupBy(ofKind, ({ fact }) => `:${fact.subject}`));
      const distinct = bySubject.toSorted(([one], [other]) => (one < other ? -1 : 1)).map(([, [first]]) => first!);
      for (const some of chunk(distinct, SUBJECTS_PER_REQUEST)) {
        const test = kind.holds?.(some.map(({ fact, answer }) => [fact.subject, answer]));
        if (test) add(test);
        else for (const { batch } of some) repeated.add(batch);
      }
    }
    for (const batch of repeated) if (batch.kind.storedIn) this.#checked.add(batch);
    const repeat = givesSameOutput(repeated);
    // A resumed run must send the same text, and may have been answered in another order.
    const sorted = commands.toSorted((one, other) => (one.text < other.text ? -1 : 1));
    return { check: allOf(repeat ? [...sorted, repeat] : sorted), needsTidyHost: repeat !== undefined };
  }

  noteTouched(paths: readonly string[]): void {
    for (const path of paths) {
      this.#touched.add(path);
      for (const batch of this.#checked) if (batch.kind.storedIn!.includes(basename(path))) this.#checked.delete(batch);
    }
  }
}
