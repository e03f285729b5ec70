import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { userInfo } from "node:os";
import type { Command } from "commander";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { shownPath } from "../../fleet/config-files.ts";
import { type JobRequest, noMatch } from "../../jobs/draft-job.ts";
import type { RunOutcome } from "../../jobs/execute.ts";
import type { JobRecord } from "../../ports/records.ts";
import { submitJob } from "../../schedule/submit-job.ts";
import { parseArguments } from "../../sls/command-line.ts";
import { Dict } from "../../values/value.ts";
import { EXIT } from "../exit-codes.ts";
import { usageError } from "../flags.ts";
import { driveJob, followJob } from "../job-results.ts";
import { printable } from "../output/printable.ts";
import { Printer } from "../output/printer.ts";
import { parse } from "../parse.ts";
import { scheduleNote } from "../schedule-note.ts";
import { stopSignal } from "../stop-signal.ts";
import { openWorkspace, type Workspace } from "../workspace.ts";
import { jobCommand, type JobFlags, targetTypeOf, withTimeoutSettled } from "./job-flags.ts";

/** salt-ssh gets these back from each host, so they are failures of hosts and not of the command. */
const HOSTS_WOULD_REFUSE = new Set(["unknown-function", "bad-arguments", "bad-interval"]);

export async function run(words: string[]): Promise<number> {
  const command = jobCommand();
  const [flags, [target, name, ...rest]] = parse<JobFlags>(
    command,
    words.length > 0 ? withTimeoutSettled(words) : ["--help"],
    ["salt", "salt-ssh"],
  );
  const targetType = targetTypeOf(command);
  const workspace = await openWorkspace(flags);
  const direct = workspace.kind === "local" && !flags.async;
  if (!direct) refuseLoginFlags(command);
  const request: JobRequest = {
    id: `command:${randomUUID()}`,
    origin: "command",
    user: process.env.USER ?? userInfo().username,
    target: targetType === "list" ? target!.split(/[,\s]+/).filter(Boolean) : target!,
    targetType,
    delimiter: flags.delimiter,
    call: { function: name!, ...parseArguments(rest) },
    publishedAt: new Date(),
    whenBusy: "fail",
    direct,
    leftToTick: workspace.kind === "local" && !direct,
    keepsDiffs: !direct && !flags.async,
    acceptUnknownKeys: flags.ignoreHostKeys,
    connectTimeoutSeconds: flags.timeout,
  };

  const printer = new Printer(flags, workspace.config.options);
  const job = await submit(request, workspace);
  if (!job) return EXIT.hostFailed;
  if (flags.async) {
    console.log(`Executed command with job ID: ${job.jid}`);
    return EXIT.ok;
  }
  if (flags.verbose) console.log(`Executing job with jid ${job.jid}\n${"-".repeat(43)}\n`);
  else if (flags.showJid) console.log(`jid: ${job.jid}`);

  const code = await printResults(job, flags, printer, workspace);
  const note = code === EXIT.ok ? scheduleNote(request.call, workspace.kind) : undefined;
  if (note) console.error(note);
  return code;
}

/** A job that another process runs logs in as that process is set up to. */
function refuseLoginFlags(command: Command): void {
  const names = ["rosterFile", "user", "priv", "privPasswd", "passwd", "sudo"];
  const given = command.options.find(
    (option) =>
      names.includes(option.attributeName()) && command.getOptionValueSource(option.attributeName()) === "cli",
  );
  if (given)
    throw usageError(`${given.long} has no effect on a job that serve or the cloud runs.`, "Put it in the roster.");
}

async function submit(request: JobRequest, { services, config, kind }: Workspace): Promise<JobRecord | undefined> {
  try {
    return await submitJob(request, services);
  } catch (error) {
    const [first] = error instanceof DiagnosticError ? error.diagnostics : [];
    if (first?.code === "no-match" && kind === "local" && !existsSync(config.rosterFile)) {
      const fix = `List your hosts in ${shownPath(config.rosterFile)}, one a line, as in "web-1: 192.0.2.1".`;
      throw new DiagnosticError({ ...first, fix });
    }
    if (!first || !HOSTS_WOULD_REFUSE.has(first.code)) throw error;
    console.error(printable((error as DiagnosticError).message));
    return undefined;
  }
}

async function printResults(
  job: JobRecord,
  flags: JobFlags,
  printer: Printer,
  { services }: Workspace,
): Promise<number> {
  const outcomes = new Map<string, RunOutcome>();
  const onResult = (host: string, outcome: RunOutcome): void => {
    if (outcome.status === "unmatched") return;
    // Without its value unless that is needed, so that a large fleet's returns are not all held at once.
    outcomes.set(host, flags.static ? outcome : { ...outcome, value: null });
    if (!flags.static) printer.print(new Dict([[host, outcome.value]]), job.function);
  };
  const signal = stopSignal();
  if (job.direct && job.status === "running")
    await driveJob(job, Math.ceil(flags.maxProcs), onResult, signal, services);
  else await followJob(job, flags.timeout, onResult, signal, services);

  if (flags.static)
    printer.print(
      new Dict(job.hosts.flatMap((host) => (outcomes.has(host) ? [[host, outcomes.get(host)!.value]] : []))),
      job.function,
    );
  if (signal.aborted) return EXIT.interrupted;
  if (outcomes.size === 0) throw noMatch(job);
  return [...outcomes.values()].every(({ retcode }) => retcode === 0) ? EXIT.ok : EXIT.hostFailed;
}
