import { dictFromPlain, fromPlain, toPlain } from "../../functions/language/values/plain.ts";
import { Dict } from "../../functions/language/values/value.ts";
import { callFunction } from "../../functions/modules/loader/call.ts";
import { memoryTree } from "../support/memory-tree.ts";

/** A HostSession over files in memory. With no `shell` it has no host, and made-up grains. */
export function sessionOf({ states = {}, pillar = {}, sources = {}, options = {}, shell, ...overrides } = {}) {
  return {
    id: "h1",
    jobId: "job-1",
    attempt: 1,
    revision: {
      states: memoryTree({ base: states }),
      pillar: memoryTree({ base: pillar }, "pillar"),
      sources: memoryTree(sources, "sources"),
      options: dictFromPlain(options),
    },
    assignedGrains: new Dict(),
    assignedPillar: new Dict(),
    knownGrains: shell ? undefined : Dict.of({ os_family: "Debian" }),
    signal: new AbortController().signal,
    log() {},
    shell: async () => shell ?? Promise.reject(new Error("This session has no host.")),
    gpgKey: async () => undefined,
    ...overrides,
  };
}

/** Calls a function with plain arguments, and gives a plain value. */
export async function call(session, name, args = [], kwargs = {}) {
  const outcome = await callFunction({ function: name, args: fromPlain(args), kwargs: dictFromPlain(kwargs) }, session);
  return { ...outcome, value: toPlain(outcome.value) };
}

/** Applies one SLS file, named `web`. The results lose what differs from run to run. */
export async function apply(sls, { test, ...settings } = {}) {
  const session = sessionOf({ ...settings, states: { "web.sls": sls, ...settings.states } });
  const outcome = await call(session, "state.apply", ["web"], { test });
  const results = Array.isArray(outcome.value) ? [] : Object.values(outcome.value);
  for (const result of results) {
    delete result.start_time;
    delete result.duration;
    delete result.changes.pid;
  }
  return { ...outcome, results };
}
