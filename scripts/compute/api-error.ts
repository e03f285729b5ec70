/** A refusal at the HTTP level, as opposed to an operation that fails later. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }

  get body(): object {
    const { status: code, reason, message } = this;
    return { error: { code, message, errors: [{ message, domain: "global", reason }] } };
  }
}

export function notFound(resource: string): ApiError {
  return new ApiError(404, "notFound", `The resource '${resource}' was not found`);
}

export function invalid(field: string, value: unknown): ApiError {
  return new ApiError(400, "invalid", `Invalid value for field '${field}': '${String(value)}'.`);
}

/** Compute Engine says "slow down" with 403, not 429. */
export function rateLimited(): ApiError {
  return new ApiError(403, "rateLimitExceeded", "Rate Limit Exceeded");
}
