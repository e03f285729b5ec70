import { cpus } from "node:os";
import { median } from "es-toolkit";

export interface Row {
  work: string;
  figure: string;
  target: string;
  /** Nothing if what it is compared with was not there to measure. */
  isMet: boolean | undefined;
}

export const HARDWARE = `${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.version}`;

export const inSeconds = (seconds: number): string => `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;

export const asRatio = (ratio: number): string => `${ratio.toFixed(ratio < 10 ? 2 : 0)} times`;

export function withSpread(samples: readonly number[]): string {
  const range = [Math.min(...samples), Math.max(...samples)].map((time) => inSeconds(time).replace(" s", ""));
  return inSeconds(median(samples)) + (samples.length > 1 ? ` (${range.join(" to ")})` : "");
}

/** Prints rows as Markdown as they come, and gives the exit code. */
export async function printTable(rows: AsyncIterable<Row>): Promise<number> {
  console.log("| Work | Measured | Target | |\n| --- | --- | --- | --- |");
  let missed = 0;
  for await (const { work, figure, target, isMet } of rows) {
    console.log(
      `| ${work} | ${figure} | ${target} | ${isMet === undefined ? "not judged" : isMet ? "met" : "MISSED"} |`,
    );
    if (isMet === false) missed++;
  }
  return missed > 0 ? 1 : 0;
}

/** The value of `--rows`. */
export function chosenRows<Name extends string>(written: string | undefined, known: readonly Name[]): Name[] {
  const names = written?.split(",") ?? known;
  if (!names.every((name) => known.includes(name as Name))) throw new Error(`--rows takes any of ${known.join(",")}.`);
  return known.filter((name) => names.includes(name));
}
