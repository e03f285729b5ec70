import { z } from "zod";
import { BATCH_SHARE, batchFromArguments, LONGEST_BATCH_WAIT_SECONDS } from "../engine/batch-arguments.ts";
import { DiagnosticError } from "../errors/diagnostic.ts";
import { notAvailable } from "../errors/missing-function.ts";
import { readMessage, requestId } from "../events/read-message.ts";
import { TARGET_TYPES } from "../language/match/target.ts";
import { Dict, type Value } from "../language/values/value.ts";
import type { Delivery } from "../ports/bus.ts";
import type { JobRequest } from "./draft-job.ts";
import { ORCHESTRATE_NAMES } from "./orchestration-jobs.ts";

const FOR_HOSTS = ["target", "targetType", "batch", "batchWait", "subset", "failureLimit"] as const;

export const jobMessage = z
  .strictObject({
    requestId,
    target: z
      .union([z.string().min(1), z.array(z.string()).min(1)], "must be text, or a list of host IDs")
      .optional()
      .describe("Which hosts, such as web*. Only state.orchestrate has none."),
    targetType: z
      .enum(TARGET_TYPES)
      .optional()
      .describe("How to read the target. By default glob, or list for a list."),
    function: z.string().min(1).describe("Such as state.apply, or state.orchestrate."),
    args: z.array(z.unknown()).optional().describe("Positional arguments. They are data, and not parsed as YAML."),
    kwargs: z.record(z.string(), z.unknown()).optional().describe("Keyword arguments."),
    batch: z
      .union([z.int().min(1), z.string().regex(BATCH_SHARE)], "must be a count or a share, such as 5 or 10%")
      .optional()
      .describe("How many hosts may be under way at once: a count, or a share such as 10%."),
    batchWait: z
      .number()
      .min(0)
      .max(LONGEST_BATCH_WAIT_SECONDS)
      .optional()
      .describe("Seconds for which a finished host keeps its place in the batch."),
    subset: z.int().min(1).optional().describe("Only this many of the hosts, drawn at random."),
    failureLimit: z.int().min(1).optional().describe("Start no more hosts once this many have failed."),
    metadata: z.record(z.string(), z.unknown()).optional().describe("Notes to find the job by in its history."),
  })
  .superRefine((message, context) => {
    const isOrchestration = ORCHESTRATE_NAMES.includes(message.function);
    if (!isOrchestration && message.target === undefined)
      context.addIssue({ code: "custom", path: ["target"], message: "is required" });
    for (const field of FOR_HOSTS.filter((name) => isOrchestration && message[name] !== undefined))
      context.addIssue({
        code: "custom",
        path: [field],
        message: "is not for an orchestration, whose steps have their own",
      });
  })
  .meta({ title: "A message on seaspray-jobs" });

export function requestFromMessage({ text, publishedAt }: Delivery): JobRequest {
  const { fields, values } = readMessage(jobMessage, text);
  return {
    id: `request:${fields.requestId}`,
    origin: "message",
    user: "pubsub",
    requestId: fields.requestId,
    target: fields.target ?? [],
    targetType: fields.targetType ?? (Array.isArray(fields.target) ? "list" : "glob"),
    call: {
      function: fields.function,
      args: (values.get("args") ?? []) as Value[],
      kwargs: (values.get("kwargs") ?? new Dict()) as Dict,
    },
    pace: batchFromArguments({
      batch: fields.batch,
      batch_wait: fields.batchWait,
      subset: fields.subset,
      failure_limit: fields.failureLimit,
    }),
    metadata: values.get("metadata") as Dict | undefined,
    publishedAt,
    // The job waits for a busy host, because nobody is there to try again.
    whenBusy: "wait",
  };
}

export function requireFunction(name: string, known: readonly string[]): void {
  if (!known.includes(name)) throw new DiagnosticError(notAvailable(name, known));
}
