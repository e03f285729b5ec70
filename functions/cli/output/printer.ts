/**
 * What the command prints, laid out as Salt's outputters do. Start at `Printer`, which chooses the format from `--out`
 * and the function. `highstate.ts` and `summary.ts` show a state run, and `nested.ts` is the default for anything else.
 * `style.ts` reads the display settings, and `status.ts` lays out `seaspray status`.
 */

import { appendFileSync, writeFileSync } from "node:fs";
import { printable, printableLines } from "../../errors/printable.ts";
import { abridged, sizeOf } from "../../jobs/abridge.ts";
import { ORCHESTRATE_JOB } from "../../jobs/orchestration-jobs.ts";
import { isStateRun } from "../../jobs/traits.ts";
import { dumpYaml } from "../../language/sls/yaml/dump.ts";
import { withoutTextLimit } from "../../language/values/budget.ts";
import { dumpJson } from "../../language/values/json.ts";
import { str } from "../../language/values/repr.ts";
import { asJsonData } from "../../language/values/stored-json.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import type { CommonFlags } from "../flags.ts";
import { highstateLines, orchestrationLines } from "./highstate.ts";
import { nestedLines } from "./nested.ts";
import { pprint } from "./pprint.ts";
import { type Style, styleOf } from "./style.ts";
import { tableLines } from "./table.ts";

/** Returns are cut to this size, which with escapes and margins still fits in one of V8's strings. */
const PRINTED_SIZE = 64 * 2 ** 20;

function withinPrintLimit(returns: Dict, returnsOf: string): Dict {
  if (sizeOf(returns) <= PRINTED_SIZE) return returns;
  const holdStates = isStateRun({ function: returnsOf });
  return new Dict(
    Array.from(returns, ([host, item]) => [host, abridged(item, PRINTED_SIZE / returns.size, holdStates)]),
  );
}

export class Printer {
  readonly #style: Style;

  constructor(
    private readonly flags: CommonFlags,
    settings: Dict,
  ) {
    this.#style = styleOf(flags, settings);
    if (flags.outFile !== undefined && !flags.outFileAppend) writeFileSync(flags.outFile, "");
  }

  /** Prints a value. When it maps hosts to their returns, `returnsOf` names the function, which decides the layout. */
  print(value: Value, returnsOf = ""): void {
    const isByHost = returnsOf && returnsOf !== ORCHESTRATE_JOB && value instanceof Dict;
    const shown = isByHost ? withinPrintLimit(value, returnsOf) : value;
    this.printLines(withoutTextLimit(() => this.#lines(asJsonData(shown), returnsOf)));
  }

  printLines(lines: readonly string[]): void {
    const text = lines.map((line) => `${line}\n`).join("");
    if (this.flags.outFile === undefined) process.stdout.write(text);
    else appendFileSync(this.flags.outFile, text);
  }

  #lines(value: Value, returnsOf: string): string[] {
    const { out = "highstate", outIndent } = this.flags;
    const oneLine = outIndent !== undefined && outIndent < 0;
    switch (out) {
      case "quiet":
        return [];
      case "json":
        return [dumpJson(value, { indent: oneLine ? undefined : (outIndent ?? 4) })];
      case "yaml":
        return printableLines(dumpYaml(value, { flowStyle: oneLine, indent: oneLine ? undefined : outIndent }));
      case "raw":
        return [printable(str(value))];
      case "pprint":
        return [pprint(value)];
      case "table":
        return tableLines(value, this.#style.colours);
      case "txt":
        if (!(value instanceof Dict)) return printableLines(str(value));
        return [...value].flatMap(([host, item]) =>
          printableLines(str(item)).map((line) => `${printable(str(host))}: ${line}`),
        );
      case "highstate":
      case "nested":
        if (out === "highstate" && returnsOf === ORCHESTRATE_JOB) return orchestrationLines(value as Dict, this.#style);
        if (out === "nested" || !isStateRun({ function: returnsOf }) || !(value instanceof Dict))
          return nestedLines(value, this.#style.colours);
        return [...value].flatMap(([host, item]) => highstateLines(str(host), item, this.#style));
    }
  }
}
