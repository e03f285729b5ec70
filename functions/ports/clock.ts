export interface Clock {
  now(): Date;
  /** Resolves early when `signal` fires. */
  sleep(milliseconds: number, signal?: AbortSignal): Promise<void>;
}

export function secondsAfter(time: Date, seconds: number): Date {
  return new Date(time.getTime() + seconds * 1000);
}
