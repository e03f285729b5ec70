import { messageOf } from "../functions/errors/diagnostic.ts";

type Stop = () => unknown;

/** Runs a script's body, then stops what it started, newest first: when it ends, when it fails, and on Ctrl-C. */
export async function runScript(
  body: (onExit: (stop: Stop) => void) => Promise<number | void>,
  codeOnInterrupt = 130,
): Promise<never> {
  const stops: Stop[] = [];
  const interrupted = new Promise<number>((resolve) => {
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => resolve(codeOnInterrupt));
  });
  const code = await Promise.race([body((stop) => stops.push(stop)), interrupted]).catch((error: unknown) => {
    console.error(messageOf(error));
    return 1;
  });
  for (const stop of stops.toReversed()) {
    await Promise.resolve(stop()).catch((error: unknown) => console.error(messageOf(error)));
  }
  process.exit(code ?? 0);
}
