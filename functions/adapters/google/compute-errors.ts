import type { protos } from "@google-cloud/compute";
import { messageOf } from "../../errors/diagnostic.ts";
import { ComputeError, type ComputeErrorKind } from "../../ports/compute.ts";

type Operation = protos.google.cloud.compute.v1.IOperation;

const KIND_BY_CODE: [RegExp, ComputeErrorKind][] = [
  [/^ZONE_RESOURCE_POOL_EXHAUSTED/, "stock-out"],
  [/^(RESOURCE_OPERATION_RATE_EXCEEDED|RATE_LIMIT_EXCEEDED|RESOURCE_NOT_READY|INTERNAL_ERROR)$/, "throttled"],
];

export function operationError({ error, httpErrorStatusCode }: Operation): ComputeError {
  const errors = error?.errors ?? [];
  const kind = KIND_BY_CODE.find(([pattern]) => errors.some(({ code }) => pattern.test(code ?? "")))?.[1];
  const quotas = errors
    .flatMap(({ errorDetails }) => errorDetails ?? [])
    .flatMap(({ quotaInfo }) => quotaInfo ?? [])
    .map(({ limitName, metricName, limit }) => `The quota ${limitName} (${metricName}) has run out at ${limit}.`);
  const message = [...errors.map(({ code, message: text }) => `${code}: ${text}`), ...quotas].join(" ");
  return new ComputeError(httpErrorStatusCode === 409 ? "exists" : (kind ?? "final"), message);
}

/** Gives a failed call's HTTP status. google-gax 5 has it in `code`, where later versions have gRPC's code. */
export function httpStatusOf(error: unknown): unknown {
  const { httpStatusCode, code } = error as { httpStatusCode?: unknown; code?: unknown };
  return httpStatusCode ?? code;
}

/** Classifies a failed call. google-gax 5 has Google's reason only in the message's JSON, which later versions keep as the `cause`. */
export function callError(error: unknown): ComputeError {
  const code = httpStatusOf(error);
  const message = googleMessage(messageOf(error)) ?? messageOf(error);
  const text = `${messageOf(error)} ${messageOf((error as Error).cause ?? "")}`;
  if (code === 409) return new ComputeError("exists", message);
  if (text.includes("ZONE_RESOURCE_POOL_EXHAUSTED")) return new ComputeError("stock-out", message);
  const refused = typeof code === "number" && code >= 400 && code < 500;
  const passing =
    !refused ||
    // Somebody else has changed the metadata or the labels, which the next try reads again.
    code === 412 ||
    /rateLimitExceeded|resourceNotReady|is not ready|RATE_EXCEEDED/i.test(text) ||
    (code === 429 && !/quota_?Exceeded|Quota '\w+' exceeded/i.test(text));
  return new ComputeError(passing ? "passing" : "final", message);
}

function googleMessage(text: string): string | undefined {
  try {
    return (JSON.parse(text) as { error?: { message?: string } }).error?.message;
  } catch {
    return undefined;
  }
}
