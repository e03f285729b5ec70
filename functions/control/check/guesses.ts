import { formatDiagnostic, hasCode } from "../../errors/diagnostic.ts";
import type { SaltFunctions } from "../../language/sls/inputs.ts";
import { dictFromPlain } from "../../language/values/plain.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { INTRINSIC, type Remark } from "./findings.ts";
import { NEEDS_HOST } from "./hosts.ts";
import type { Examination } from "./states.ts";

type Examine = (salt: SaltFunctions) => Promise<Examination>;

/** The answers that a function may give, going by its name: one for a host that has nothing, and one for another. */
const ANSWERS: [name: RegExp, answer: (isEmpty: boolean) => Value][] = [
  [/exists$|\.(has|is)_|\.(available|enabled|disabled|status|search|contains|access)$/, (isEmpty) => !isEmpty],
  [/retcode$/, (isEmpty) => (isEmpty ? 1n : 0n)],
  [/run_all$/, (isEmpty) => dictFromPlain({ retcode: isEmpty ? 1 : 0, stdout: isEmpty ? "" : "1", stderr: "" })],
  [/^mine\.get$|info$|list_pkgs$|interfaces$|\.(stats|usage|active|fstab)$/, () => new Dict()],
  [/ip_addrs6?$|\.(A|AAAA)$/, (isEmpty) => (isEmpty ? [] : ["192.0.2.1"])],
  [/list|\.(find|readdir|getent|get_all)$/, () => []],
  [/./, (isEmpty) => (isEmpty ? "" : "1")],
];

const textOf = (remark: Remark): string => formatDiagnostic(remark);
const missingName = ({ lacks, unknown }: Remark): string => lacks ?? unknown ?? "";
const isMissingCall = (remark: Remark): boolean => remark.cause === `'${missingName(remark)}' is not available.`;

/**
 * Reads on past the calls at which an examination stopped: those to the host, and those of functions that we lack. It
 * renders twice more, with opposite guesses at their answers, and adds only what the guesses cannot have caused.
 * `unread` has the SLS files that rendered with neither guess.
 */
export async function readOn(
  first: Examination,
  salt: SaltFunctions,
  examine: Examine,
): Promise<Examination & { unread: readonly string[] }> {
  if (!first.remarks.some((remark) => remark.code === NEEDS_HOST || isMissingCall(remark)))
    return { ...first, unread: first.unrendered };
  const empty = await guessing(first, salt, true, examine);
  const full = await guessing(first, salt, false, examine);
  const known = new Set(first.remarks.map(textOf));
  const further = [...certain(empty, full), ...certain(full, empty)].filter((remark) => !known.has(textOf(remark)));
  return {
    ...first,
    unread: empty.unrendered.filter((sls) => full.unrendered.includes(sls)),
    remarks: [...first.remarks, ...further],
    read: new Set([...first.read, ...empty.read, ...full.read]),
    states: Math.max(first.states, empty.states, full.states),
    heldUp: new Map([...first.heldUp, ...empty.heldUp, ...full.heldUp]),
  };
}

/** A function that we lack is guessed only once it has been called, so that a template's test for it still fails. */
async function guessing(
  first: Examination,
  salt: SaltFunctions,
  isEmpty: boolean,
  examine: Examine,
): Promise<Examination> {
  const calls = new Map<string, Remark>();
  const guess = (name: string): Value => ANSWERS.find(([pattern]) => pattern.test(name))![1](isEmpty);
  const guesser: SaltFunctions = {
    names: () => [...salt.names(), ...calls.keys()],
    has: (name) => calls.has(name) || salt.has(name),
    async call(name, ...rest) {
      try {
        return calls.has(name) ? guess(name) : await salt.call(name, ...rest);
      } catch (error) {
        if (hasCode(error, NEEDS_HOST)) return guess(name);
        throw error;
      }
    },
  };
  for (let last = first; ;) {
    const fresh = last.remarks.filter((remark) => isMissingCall(remark) && !calls.has(missingName(remark)));
    if (last !== first && fresh.length === 0) return { ...last, remarks: [...calls.values(), ...last.remarks] };
    for (const remark of fresh) calls.set(missingName(remark), remark);
    last = await examine(guesser);
  }
}

/** Picks the remarks of one guess that hold whatever the host answers, and what we lack in a branch that it may take. */
function certain(own: Examination, other: Examination): Remark[] {
  const shared = new Set(other.remarks.map(textOf));
  const otherReadAsMuch = other.unrendered.every((sls) => own.unrendered.includes(sls));
  return own.remarks.flatMap((remark): Remark[] => {
    if (shared.has(textOf(remark))) return INTRINSIC.test(remark.code) ? [remark] : [];
    if (remark.lacks === undefined) return [];
    const cause = `${remark.cause} Whether it is reached depends on what the host answers.`;
    return [otherReadAsMuch ? { ...remark, cause, severity: "unchecked" } : remark];
  });
}
