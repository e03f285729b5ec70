import { EXIT } from "./exit-codes.ts";

/** Fires at the first Ctrl-C or SIGTERM, so that work can record where it stopped. A second one ends the process. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) {
    process.on(name, () =>
      stop.signal.aborted ? process.exit(EXIT.interrupted) : stop.abort("Seaspray was told to stop."),
    );
  }
  return stop.signal;
}
