import type { Blocker } from "../../control/check/blockers.ts";
import type { CheckReport } from "../../control/check/check-project.ts";
import type { CheckFinding, Severity } from "../../control/check/findings.ts";
import { ASSUMED_SYSTEM } from "../../control/check/hosts.ts";
import type { HostSummary } from "../../control/check/tree.ts";
import { formatDiagnostic } from "../../errors/diagnostic.ts";
import { printable } from "../../errors/printable.ts";
import type { Style } from "./style.ts";

const MAX_NAMES = 5;
const COLOURS = { error: "red", warning: "yellow", unchecked: "cyan" } as const;

/** Writes one paragraph for each finding, then the blockers, the hosts and the verdict. */
export function describeCheck(report: CheckReport, isStandIn: boolean, { colours }: Style): string[] {
  const { findings, blockers, hosts, unassigned, orchestrations } = report;
  const paragraph = (finding: CheckFinding, showsHosts: boolean): string => {
    const [headline = "", ...rest] = formatDiagnostic(finding, finding.severity).split("\n").map(printable);
    const isPartial = finding.hosts.length > 0 && finding.hosts.length < hosts.length;
    const where = showsHosts && isPartial ? [`  only on: ${some(finding.hosts)}`] : [];
    return [colours[COLOURS[finding.severity]](headline), ...rest, ...where].join("\n");
  };
  const aside = unassigned.findings.map((finding) => paragraph(finding, false));
  return [
    ...findings.map((finding) => paragraph(finding, true)),
    ...(aside.length > 0
      ? [colours.bold("In SLS files that no top file gives to these hosts, and so not counted:"), ...aside]
      : []),
    ...(blockers.length > 0
      ? [[colours.bold("Blockers, and what each holds up:"), ...blockers.map(blockerLine)].join("\n")]
      : []),
    [colours.bold("Hosts:"), ...hosts.map(hostLine)].join("\n"),
    ...(orchestrations.length > 0
      ? [[colours.bold("Orchestrations:"), ...orchestrations.map(orchestrationLine)].join("\n")]
      : []),
    [...notes(report, isStandIn), colours.bold(verdict(report))].join("\n"),
  ];
}

function blockerLine({ name, isLacking, states, hosts }: Blocker): string {
  const reach = `${states > 0 ? `${counted(states, "state")} on ` : ""}${counted(hosts.length, "host")}`;
  return `  ${printable(name)}${isLacking ? " (not in Seaspray)" : ""}: ${reach}`;
}

function hostLine({ id, isReady, ready, states, unrendered }: HostSummary): string {
  const rest = unrendered > 0 ? `, and ${notRendered(unrendered)}` : "";
  const judgement = !isReady
    ? "not ready"
    : unrendered > 0 || ready < states
      ? "ready, as far as can be checked"
      : "ready";
  return `  ${printable(id)}: ${judgement} (${ready} of ${counted(states, "state")}${rest})`;
}

function orchestrationLine({ sls, steps, passed }: CheckReport["orchestrations"][number]): string {
  const judgement = !passed ? "not ready" : steps === undefined ? "only a run can check it" : "ready";
  return `  ${printable(sls)}: ${judgement} (${steps === undefined ? "it did not render" : counted(steps, "step")})`;
}

const notRendered = (count: number): string => `${counted(count, "SLS file")} that did not render`;

function notes({ hosts, unassigned }: CheckReport, isStandIn: boolean): string[] {
  const those = (test: (host: HostSummary) => boolean): string => some(hosts.filter(test).map(({ id }) => id));
  const [assumed, withoutPillar] = [
    those((host) => host.grainsAssumed && !host.profile),
    those((host) => !host.pillarRenders),
  ];
  const madeUp = those((host) => host.profile !== undefined);
  const lines = [
    isStandIn && "There is no roster, so every SLS file was checked for a stand-in host. --id names a real one.",
    madeUp && `Checked the next VM of each profile under a made-up name: ${madeUp}.`,
    assumed && `Assumed ${ASSUMED_SYSTEM} for ${assumed}. Use --grains FILE, or run grains.items on a host once.`,
    withoutPillar &&
      `Pillar does not render for ${withoutPillar}, so mistakes that could follow from that are left out.`,
    !isStandIn &&
      unassigned.sls.length > 0 &&
      `In no host's top file, and checked one by one: ${some(unassigned.sls)}.`,
  ];
  return lines.filter((line): line is string => Boolean(line));
}

function verdict({ findings, hosts, passed }: CheckReport): string {
  const total = (field: "states" | "ready" | "unrendered"): number => hosts.reduce((sum, host) => sum + host[field], 0);
  const tally = (severity: Severity, noun: string, suffix = ""): string[] => {
    const count = findings.filter((finding) => finding.severity === severity).length;
    return count > 0 ? [counted(count, noun) + suffix] : [];
  };
  const found = [
    ...tally("error", "error"),
    ...tally("warning", "warning"),
    ...tally("unchecked", "place", " that only a run can check"),
  ];
  const rest =
    total("unrendered") > 0 ? `${counted(total("unrendered"), "SLS file")} did not render. Of the rest, ` : "";
  const readiness = `${rest}${total("ready")} of ${counted(total("states"), "state")} ready, on ${counted(hosts.length, "host")}.`;
  return [
    readiness,
    ...(found.length > 0 ? [`${found.join(", ")}.`] : []),
    ...(passed ? ["Found nothing that would fail."] : []),
  ].join(" ");
}

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

function some(names: readonly string[]): string {
  const rest = names.length - MAX_NAMES;
  return printable(names.slice(0, MAX_NAMES).join(", ") + (rest > 0 ? ` and ${rest} more` : ""));
}
