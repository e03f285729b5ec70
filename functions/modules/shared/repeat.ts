import { Dict, type StateContext } from "../api.ts";

/** Waits on the host, so that the wait is journalled and a resumed run does not repeat it. */
export async function pause(seconds: number, turn: StateContext): Promise<void> {
  if (seconds > 0) await turn.act({ function: "test.sleep", args: [seconds], kwargs: new Dict() });
}

/** Makes attempts until one succeeds or the time is up. Gives the last, and how many there were. */
export async function repeat<Attempt extends { result: boolean | null }>(
  attempt: () => Promise<Attempt>,
  { timeout, period }: { timeout: number; period: number },
  turn: StateContext,
): Promise<Attempt & { attempts: number }> {
  const { now, session } = turn.context;
  // Each attempt is an entry in the host's journal, so there is always some pause between two.
  const [start, seconds] = [now().getTime(), Math.max(period, 0.1)];
  for (let attempts = 1; ; attempts++) {
    const last = await attempt();
    const elapsed = Math.max((now().getTime() - start) / 1000, (attempts - 1) * seconds);
    if (last.result || elapsed + seconds > timeout) return { ...last, attempts };
    session.signal.throwIfAborted();
    await pause(seconds, turn);
  }
}
