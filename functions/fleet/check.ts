import type { CallContext, HostSession, Revision } from "../engine/context.ts";
import type { Catalog } from "../engine/validate.ts";
import { type Diagnostic, DiagnosticError } from "../errors/diagnostic.ts";
import { compileTarget } from "../match/target.ts";
import { createContext, HostCall } from "../modules/host-context.ts";
import { catalog, catalogOf } from "../modules/registry.ts";
import type { Secrets } from "../ports/secrets.ts";
import type { Selection } from "../sls/high.ts";
import type { RenderInputs, SaltFunctions } from "../sls/inputs.ts";
import { mappingOption, textOption } from "../sls/options.ts";
import { Problems } from "../sls/problems.ts";
import { slsNames, treePath } from "../sls/tree.ts";
import { Dict } from "../values/value.ts";
import { type KnownHost, NEEDS_HOST, sessionWithoutHost } from "./check-hosts.ts";
import { asMistake, asWarning, type Finding, Findings, type Remark } from "./check-findings.ts";
import { type Examination, examineStates } from "./check-states.ts";

export interface HostSummary {
  id: string;
  grainsAssumed: boolean;
  pillarRenders: boolean;
  states: number;
  ready: number;
}

export interface CheckReport {
  findings: Finding[];
  hosts: HostSummary[];
  /** The SLS files that no top file gives to any of the hosts. Each was checked by itself, for the first host. */
  unassigned: { sls: string[]; findings: Finding[] };
  /** Whether nothing was found that would fail. */
  passed: boolean;
}

export interface CheckRequest {
  revision: Revision;
  hosts: readonly KnownHost[];
  secrets: Secrets;
  /** What reading the roots left out. */
  leftOut: readonly Diagnostic[];
  /** A compound target. With one, only the highstates of the hosts that match are checked. */
  target?: string;
  /** There is no real host to go by, so every SLS file counts, whatever the top file says. */
  isStandIn?: boolean;
}

/** Mistakes that neither pillar nor the rest of a run can be the cause of. */
const INTRINSIC =
  /^(unsupported.*|unknown-function|unknown-argument|template-syntax|yaml-syntax|missing-sls|not-text)$/;

const PILLAR_SCHEDULE: Diagnostic = {
  code: "unsupported",
  cause: 'Pillar has a "schedule" key, and Seaspray does not run schedules from pillar.',
  fix: "Add each job with schedule.add, and remove the key.",
};

const NO_TOP_MATCH: Diagnostic = {
  code: "no-top-match",
  cause: "No top file gives the host any states, so state.apply needs the name of an SLS.",
  fix: "Add a target that matches it to top.sls.",
};

/** Finds all that would fail in a tree. It reaches no host and stores nothing. */
export async function checkTree({
  revision,
  hosts,
  secrets,
  leftOut,
  target,
  isStandIn,
}: CheckRequest): Promise<CheckReport> {
  const findings = new Findings();
  findings.add(leftOut.map((found) => (found.code === "python-extension" ? asMistake(found) : asWarning(found))));
  const problems = new Problems();
  const modules = (await problems.attempt(() => catalogOf(revision.states))) ?? catalog;
  findings.add(problems.found.map(asMistake));
  const summaries: HostSummary[] = [];
  const read = new Set<string>();
  let first: HostCheck | undefined;
  let hasTop = false;
  for (const host of hosts) {
    const check = await HostCheck.of(sessionWithoutHost(host, revision, secrets), modules);
    if (target !== undefined && !check.matches(target)) continue;
    first ??= check;
    const { remarks, states, ready, matched, read: own } = await check.examine({ kind: "highstate" });
    hasTop ||= matched;
    findings.add([...check.remarks, ...remarks, ...(matched || isStandIn ? [] : [asWarning(NO_TOP_MATCH)])], host.id);
    for (const sls of own) read.add(sls);
    summaries.push({ id: host.id, grainsAssumed: !host.grains, pillarRenders: check.pillarRenders, states, ready });
  }
  if (!first) throw new DiagnosticError({ code: "no-match", cause: `No host matches "${target}".` });

  const countsAll = isStandIn || !hasTop;
  const others = countsAll ? findings : new Findings();
  const sls: string[] = [];
  for await (const [name, { remarks, states, ready }] of target === undefined ? examineUnread(first, read) : []) {
    sls.push(name);
    others.add(
      remarks.filter((remark) => !findings.has(remark)),
      first.inputs.id,
    );
    if (!countsAll) continue;
    summaries[0]!.states += states;
    summaries[0]!.ready += ready;
  }
  const passed = findings.sorted().every(({ severity }) => severity !== "error");
  return {
    findings: findings.sorted(),
    hosts: summaries,
    unassigned: { sls, findings: countsAll ? [] : others.sorted() },
    passed,
  };
}

/** In the order of their names, so that a formula's parts are read through its `init.sls` and not alone. */
async function* examineUnread(check: HostCheck, read: Set<string>): AsyncGenerator<[name: string, Examination]> {
  const { files, options } = check.inputs;
  const top = treePath(textOption(options, "state_top") ?? "top.sls")
    .replace(/\.sls$/, "")
    .replaceAll("/", ".");
  for (const environment of files.environments) {
    for (const name of slsNames(files, environment)) {
      if (name === top || read.has(`${environment}:${name}`)) continue;
      const examination = await check.examine({ kind: "sls", names: [name], environment });
      for (const sls of examination.read) read.add(sls);
      yield [name, examination];
    }
  }
}

/** One host's grains and pillar, ready for states to be examined against. */
class HostCheck {
  readonly inputs: RenderInputs;

  private constructor(
    inputs: RenderInputs,
    private readonly modules: Catalog,
    readonly remarks: Remark[],
    readonly pillarRenders: boolean,
  ) {
    this.inputs = { ...inputs, salt: namingHostCalls(inputs.salt), warn: (found) => remarks.push(asWarning(found)) };
  }

  static async of(session: HostSession, modules: Catalog): Promise<HostCheck> {
    const contextOf = (revision: Revision): CallContext =>
      createContext(new HostCall({ ...session, revision }, modules.functions));
    const problems = new Problems();
    const inputs = await problems.attempt(() => contextOf(session.revision).renderInputs());
    if (inputs)
      return new HostCheck(inputs, modules, inputs.pillar.has("schedule") ? [asMistake(PILLAR_SCHEDULE)] : [], true);

    const pillar = { environments: [], paths: () => [], file: () => undefined };
    const withoutPillar = await contextOf({ ...session.revision, pillar }).renderInputs();
    return new HostCheck(withoutPillar, modules, problems.found.map(asMistake), false);
  }

  /** A host whose pillar is needed, and does not render, is kept. */
  matches(target: string): boolean {
    const { options } = this.inputs;
    const nodegroups = new Dict(
      ["ssh_list_nodegroups", "nodegroups"].flatMap((name) => [...mappingOption(options, name)]),
    );
    const { needs, matches } = compileTarget(target, "compound", { nodegroups });
    return (needs.pillar && !this.pillarRenders) || matches(this.inputs);
  }

  async examine(selection: Selection): Promise<Examination> {
    const examination = await examineStates(this.inputs, selection, this.modules);
    if (this.pillarRenders) return examination;
    return {
      ...examination,
      ready: 0,
      remarks: examination.remarks.filter(({ code }) => INTRINSIC.test(code)),
    };
  }
}

function namingHostCalls(salt: SaltFunctions): SaltFunctions {
  return {
    ...salt,
    async call(name, ...rest) {
      try {
        return await salt.call(name, ...rest);
      } catch (error) {
        if (!(error instanceof DiagnosticError) || error.diagnostics[0]?.code !== NEEDS_HOST) throw error;
        throw new DiagnosticError({
          code: NEEDS_HOST,
          cause: `${name} needs the host, so the check of this file ends here.`,
        });
      }
    },
  };
}
