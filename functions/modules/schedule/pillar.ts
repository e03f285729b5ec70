import type { Diagnostic } from "../../errors/diagnostic.ts";
import { DiagnosticError, Dict, str, type Value } from "../api.ts";
import { checkDefinition } from "./definition.ts";
import { isSetting, jobName } from "./options.ts";
import { badSchedule } from "./times.ts";

export interface PillarSchedule {
  /** The jobs, by name. One with a mistake in it is here as `undefined`. */
  jobs: Map<string, Dict | undefined>;
  settings: Dict;
}

export interface PillarReading {
  /** The schedule that was read. It is absent when a mistake spoils the whole of it. */
  schedule?: PillarSchedule;
  mistakes: Diagnostic[];
}

/** Stands in for a job while the settings are checked. Its function is a host's, and also a runner. */
const PLAIN_JOB = Dict.of({ function: "test.arg", days: 1n });

/** Reads pillar's `schedule` key. The names in `when` are replaced by their times in `whens`. */
export function readPillarSchedule(pillar: Dict, grains: Dict, functions: readonly string[]): PillarReading {
  return readSchedule("pillar", pillar, grains, (item, settings) => checkDefinition(item, settings, functions));
}

/** Reads the `schedule` key of pillar or of the master's settings. `check` throws for a job that cannot run there. */
export function readSchedule(
  where: "pillar" | "master",
  holder: Dict,
  grains: Dict,
  check: (item: Dict, settings: Dict) => void,
): PillarReading {
  const mistakes: Diagnostic[] = [];
  const attempt = <Result>(place: string, read: () => Result): Result | undefined => {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      mistakes.push(
        ...error.diagnostics.map((found) => ({ ...found, cause: `In ${where}'s ${place}: ${found.cause}` })),
      );
      return undefined;
    }
  };

  const schedule = attempt("schedule", () => {
    const written = [...mappingOf(holder.get("schedule") ?? new Dict())];
    const settings = new Dict(written.filter(([name]) => isSetting(str(name))));
    if (settings.size > 0) check(PLAIN_JOB, settings);
    const whens = new Dict([grains, holder].map((data) => data.peek("whens")).flatMap(entriesOf));
    const jobs = written
      .filter(([name]) => !settings.has(name))
      .map(([name, job]) => {
        const read = (): Dict => {
          const item = itemOf(str(name), mappingOf(job), whens);
          check(item, settings);
          return item;
        };
        return [str(name), attempt(`schedule:${str(name)}`, read)] as const;
      });
    return { jobs: new Map(jobs), settings };
  });
  return { schedule, mistakes };
}

function entriesOf(value: Value | undefined): [Value, Value][] {
  return value instanceof Dict ? [...value] : [];
}

/** Requires a mapping, and drops its None values, because templates write None for "not set". */
function mappingOf(value: Value): Dict {
  if (!(value instanceof Dict)) throw badSchedule("It must be a mapping.");
  return new Dict([...value].filter(([, option]) => option !== null));
}

function itemOf(name: string, written: Dict, whens: Dict): Dict {
  if (!jobName.safeParse(name).success) throw badSchedule("A job's name must have 1 to 200 characters.");
  const misspelt = ["job_args", "job_kwargs"].find((option) => written.has(option));
  if (misspelt)
    throw badSchedule(`Only schedule.add and schedule.present take "${misspelt}".`, `Write "${misspelt.slice(4)}".`);
  const timeOf = (when: Value): Value => (typeof when === "string" ? (whens.get(when) ?? when) : when);
  const item = Dict.of({ name, enabled: true });
  for (const [option, value] of written) {
    if (option === "when") item.set(option, Array.isArray(value) ? value.map(timeOf) : timeOf(value));
    else item.set(option === "func" || option === "fun" ? "function" : option, value);
  }
  return item;
}
