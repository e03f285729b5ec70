import type { Outside, Revision } from "../../engine/context.ts";
import { type Diagnostic, DiagnosticError } from "../../errors/diagnostic.ts";
import { textOption } from "../../language/sls/options.ts";
import { Problems } from "../../language/sls/problems.ts";
import { slsNames, slsPath, treePath } from "../../language/sls/tree.ts";
import type { Dict } from "../../language/values/value.ts";
import { catalog, catalogOf } from "../../modules/loader/registry.ts";
import type { Secrets } from "../../ports/secrets.ts";
import { type Blocker, Blockers } from "./blockers.ts";
import { declaresSteps, type NamedFile, onlyIncludesSteps } from "./find-orchestrations.ts";
import { asMistake, asWarning, type CheckFinding, Findings, INTRINSIC, type Remark } from "./findings.ts";
import { type KnownHost, sessionWithoutHost } from "./hosts.ts";
import { checkPython } from "./python.ts";
import { HostCheck } from "./one-host.ts";
import { asSureFor } from "./profile-hosts.ts";
import type { Examination } from "./states.ts";

export interface HostSummary {
  id: string;
  /** Set if the host is made up, to stand for the next VM of this profile. */
  profile?: string;
  grainsAssumed: boolean;
  pillarRenders: boolean;
  states: number;
  ready: number;
  /** How many of its SLS files did not render, or not without the host. */
  unrendered: number;
  /** Whether nothing was found that would fail on this host. */
  isReady: boolean;
}

type Counts = Omit<HostSummary, "isReady">;

export interface TreeReport {
  findings: CheckFinding[];
  blockers: Blocker[];
  hosts: HostSummary[];
  /** The SLS files that no top file gives to any of the hosts. Each was checked by itself, for the first host. */
  unassigned: { sls: string[]; findings: CheckFinding[] };
  /** Whether nothing was found that would fail. */
  passed: boolean;
}

export interface CheckRequest {
  revision: Revision;
  hosts: readonly KnownHost[];
  secrets: Secrets;
  /** Without this, pillar that reaches outside the revision is left unchecked. */
  outside?: Outside;
  /** Whether what a cloud function could not do is a mistake. */
  isForCloud?: boolean;
  /** What reading the roots left out. */
  leftOut: readonly Diagnostic[];
  /** What is wrong with the settings, and so with every run. */
  refused?: readonly Diagnostic[];
  /** A compound target. With one, only the highstates of the hosts that match are checked. */
  target?: string;
  /** The environments whose every SLS file is checked. A git remote's old branches and tags must not stop a push. */
  wholeEnvironments: readonly string[];
  /** The files that are pillar or reactors, though they lie among the states. */
  notStates?: ReadonlySet<string>;
  /** Set if there is no real host to go by. SLS files then count even if the top file leaves them out. */
  isStandIn?: boolean;
}

const NO_TOP_MATCH: Diagnostic = {
  code: "no-top-match",
  cause: "No top file gives the host any states, so state.apply needs the name of an SLS.",
  fix: "Add a target that matches it to top.sls.",
};

/** Finds all that would fail on the hosts. It reaches no host and stores nothing. It only lists the orchestrations. */
export async function checkTree(request: CheckRequest): Promise<TreeReport & { withSteps: NamedFile[] }> {
  const { revision, hosts, secrets, outside, isForCloud, leftOut, refused = [], target, isStandIn } = request;
  const findings = new Findings();
  const problems = new Problems();
  const modules = (await problems.attempt(() => catalogOf(revision.states))) ?? catalog;
  const ofTree = [
    ...[...refused, ...problems.found].map(asMistake),
    ...leftOut.map(asWarning),
    ...(problems.found.length > 0 ? [] : await checkPython(revision)),
  ];
  findings.add(ofTree);
  const blockers = new Blockers();

  const isPillarWhole = !refused.some(({ lacks }) => lacks?.includes("pillar"));
  const summaries: Counts[] = [];
  const read = new Set<string>();
  let first: HostCheck | undefined;
  for (const host of hosts) {
    const check = await HostCheck.of(
      { ...sessionWithoutHost(host, revision, secrets), outside, isForCloud },
      modules,
      isPillarWhole,
    );
    if (target !== undefined && !check.matches(target)) continue;
    first ??= check;
    const examination = await check.examine({ kind: "highstate" });
    const { states, ready, matched, unrendered } = examination;
    const remarks = [...check.remarks, ...examination.remarks].map((remark) => asSureFor(host, remark));
    if (!matched && !isStandIn) remarks.push((host.grains && hasTop(revision) ? asMistake : asWarning)(NO_TOP_MATCH));
    findings.add(remarks, host.id);
    blockers.add(host.id, remarks, examination);
    for (const sls of examination.read) read.add(sls);
    const { id, grains, nextOf } = host;
    summaries.push({
      id,
      profile: nextOf?.profile,
      grainsAssumed: !grains,
      pillarRenders: check.pillarRenders,
      states,
      ready,
      unrendered: unrendered.length,
    });
  }
  if (!first) throw new DiagnosticError({ code: "no-match", cause: `No host matches "${target}".` });

  const withSteps: NamedFile[] = [];
  const unassigned =
    target === undefined
      ? await checkUnassigned(
          examineUnread(first, read, withSteps, request),
          request,
          findings,
          blockers,
          summaries[0]!,
        )
      : { sls: [], findings: [] };
  for (const { id, states } of summaries) blockers.add(id, ofTree, { states, heldUp: new Map() });
  const sorted = findings.sorted();
  const worstFirst = blockers.sorted();
  const blocked = new Set(worstFirst.flatMap((blocker) => blocker.hosts));
  return {
    findings: sorted,
    blockers: worstFirst,
    hosts: summaries.map((summary) => ({ ...summary, isReady: !blocked.has(summary.id) })),
    unassigned,
    withSteps,
    passed: sorted.every(({ severity }) => severity !== "error"),
  };
}

const topPathOf = (options: Dict): string => treePath(textOption(options, "state_top") ?? "top.sls");

export function hasTop({ states, options }: Revision): boolean {
  const top = topPathOf(options);
  return states.environments.some(
    (environment) =>
      states.paths(environment).includes(top) || states.leftOut?.(environment).some(({ path }) => path === top),
  );
}

/**
 * Checks the SLS files that no top file assigns. Without a top file, states are applied by name, so every file counts.
 * With one, a file that it leaves out may be meant for other pillar or to go with other files. So only its intrinsic
 * mistakes are certain, and those count only for a stand-in host.
 */
async function checkUnassigned(
  examinations: AsyncIterable<[name: string, Examination]>,
  { revision, isStandIn }: CheckRequest,
  counted: Findings,
  blockers: Blockers,
  host: Counts,
): Promise<TreeReport["unassigned"]> {
  const [sls, aside] = [[] as string[], new Findings()];
  const isSure = ({ code, severity }: Remark): boolean =>
    severity !== "error" || !hasTop(revision) || INTRINSIC.test(code);
  for await (const [name, examination] of examinations) {
    const { remarks, states, ready, unrendered } = examination;
    sls.push(name);
    if (isStandIn || !hasTop(revision)) {
      const judged = remarks.map((remark) => (isSure(remark) || counted.has(remark) ? remark : asWarning(remark)));
      counted.add(judged, host.id);
      blockers.add(host.id, judged, examination);
      host.unrendered += unrendered.length;
      host.states += states;
      host.ready += ready;
    } else
      aside.add(
        remarks.filter((remark) => INTRINSIC.test(remark.code) && !counted.has(remark)),
        host.id,
      );
  }
  return { sls, findings: aside.sorted() };
}

/**
 * Examines the SLS files not yet read, by name, so that a formula's parts are read through its `init.sls` and not
 * alone. Orchestrations are for no host, so they are added to `withSteps` instead.
 */
async function* examineUnread(
  check: HostCheck,
  read: Set<string>,
  withSteps: NamedFile[],
  { notStates, wholeEnvironments }: CheckRequest,
): AsyncGenerator<[name: string, Examination]> {
  const { files, options } = check.inputs;
  const top = topPathOf(options);
  for (const environment of wholeEnvironments) {
    for (const name of slsNames(files, environment)) {
      if (`${name.replaceAll(".", "/")}.sls` === top || read.has(`${environment}:${name}`)) continue;
      // No name leads to a file with a dot in its path, such as one in ".ci/".
      const path = slsPath(files, environment, name);
      if (path === undefined || notStates?.has(files.file(environment, path)!.origin)) continue;
      const examination =
        !(await declaresSteps(files.file(environment, path)!)) &&
        (await check.examine({ kind: "sls", names: [name], environment }));
      if (!examination || onlyIncludesSteps(examination)) {
        withSteps.push({ environment, sls: name });
        continue;
      }
      for (const sls of examination.read) read.add(sls);
      yield [name, examination];
    }
  }
}
