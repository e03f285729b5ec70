import { typeName } from "../../language/values/repr.ts";
import {
  anyValue,
  defineFunction,
  DiagnosticError,
  Dict,
  type ExecutionFunction,
  integer,
  listOf,
  numeric,
  READS,
  READS_FOR_MINE,
  repr,
  sh,
  str,
  text as textSchema,
  Tuple,
  type Value,
  WithRetcode,
  z,
} from "../api.ts";
import { SALT_VERSION } from "../grains/salt-version.ts";

const none = z.object({});

function defineEcho(name: string, summary: string, show: (given: Tuple | Dict) => Value): ExecutionFunction {
  return defineFunction(name, {
    ...READS,
    summary,
    args: none,
    takesExtra: { args: true, kwargs: true },
    run: (_args, _context, { args, kwargs }) => Dict.of({ args: show(new Tuple(args)), kwargs: show(kwargs) }),
  });
}

const classOf = (value: Value): string => `<class '${typeName(value)}'>`;

function typesIn(given: Tuple | Dict): Value {
  if (given instanceof Tuple) return given.items.map(classOf);
  return new Dict(Array.from(given, ([key, value]) => [key, classOf(value)]));
}

function defineTimed(name: string, what: string, parameter: string, work: (given: number) => Value): ExecutionFunction {
  return defineFunction(name, {
    ...READS,
    summary: `${what}, and the seconds that it took to work out. The host is not asked.`,
    args: z.object({ [parameter]: textSchema.transform(Number).pipe(z.int().min(0).max(100_000)) }),
    run(args) {
      const start = performance.now();
      return new Tuple([work(args[parameter]!), (performance.now() - start) / 1000]);
    },
  });
}

export const testFunctions = [
  defineFunction("test.ping", {
    ...READS_FOR_MINE,
    summary: "True if the host's shell answers.",
    args: none,
    run: async (_args, context) => (await (await context.shell()).run(sh`:`)).code === 0,
  }),
  defineFunction("test.echo", {
    ...READS,
    summary: "Gives its argument back.",
    args: z.object({ text: anyValue }),
    run: ({ text }) => text,
  }),
  defineEcho("test.arg", "Shows how its arguments were read.", (value) => value),
  defineFunction("test.sleep", {
    ...READS,
    summary: "Waits on the host for a number of seconds.",
    args: z.object({ length: numeric }),
    run: async ({ length }, context) => (await (await context.shell()).run(sh`sleep ${String(length)}`)).code === 0,
  }),
  defineFunction("test.version", {
    ...READS,
    summary: "The version of Salt whose language Seaspray speaks.",
    args: none,
    run: () => SALT_VERSION.join("."),
  }),
  defineFunction("test.kwarg", {
    ...READS,
    summary: "Shows how its keyword arguments were read.",
    args: none,
    takesExtra: { kwargs: true },
    run: (_args, _context, { kwargs }) => kwargs,
  }),
  defineEcho("test.arg_clean", "As test.arg.", (value) => value),
  defineEcho("test.arg_repr", "Shows its arguments as Python writes them.", repr),
  defineEcho("test.arg_type", "Shows the types of its arguments.", typesIn),
  defineFunction("test.retcode", {
    ...READS,
    summary: "Gives True, with the given retcode.",
    args: z.object({ code: integer.default(42) }),
    run: ({ code }) => new WithRetcode(true, code),
  }),
  defineFunction("test.exception", {
    ...READS,
    summary: "Fails with the given message.",
    args: z.object({ message: anyValue.default("Test Exception") }),
    run({ message }) {
      throw new DiagnosticError({ code: "raised", cause: str(message) });
    },
  }),
  defineFunction("test.outputter", {
    ...READS,
    summary: "Gives its argument back.",
    args: z.object({ data: anyValue }),
    run: ({ data }) => data,
  }),
  defineFunction("test.cross_test", {
    // The other function may be any, so it gets the traits that do no harm.
    effect: "acts",
    secretReturn: true,
    secretArgs: true,
    summary: "Calls another function.",
    args: z.object({ func: textSchema, args: listOf(anyValue).default([]) }),
    async run({ func, args }, context) {
      const call = { function: func, args, kwargs: new Dict() };
      const { value, retcode } = await context.call(call, context.from ?? { environment: "base" });
      return new WithRetcode(value, retcode);
    },
  }),
  defineTimed("test.fib", "A Fibonacci number", "num", (count) => {
    let [current, next] = [0n, 1n];
    for (let done = 0; done < count; done++) [current, next] = [next, current + next];
    return current;
  }),
  defineTimed("test.collatz", "The steps of Collatz's sequence from a number", "start", (start) => {
    const steps: bigint[] = [];
    for (let step = BigInt(start); step > 1n; step = step % 2n ? step * 3n + 1n : step / 2n) steps.push(step);
    return steps;
  }),
  defineFunction("test.true", {
    ...READS,
    summary: "Always True.",
    args: none,
    run: () => true,
  }),
  defineFunction("test.false", {
    ...READS,
    summary: "Always False.",
    args: none,
    run: () => false,
  }),
];
