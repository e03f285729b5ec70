/** Answers what Python asks in the middle of a call: for pillar or a grain, or to have one of our functions called. */
import type { Catalog } from "../../engine/catalog.ts";
import { passRunas } from "../../engine/define-function.ts";
import { CANNOT_START } from "../../engine/guards.ts";
import { digestOf } from "../../engine/journal/recorded-reads.ts";
import { hasCode } from "../../errors/diagnostic.ts";
import { compileTarget, TARGET_TYPES } from "../../language/match/target.ts";
import { traverse } from "../../language/match/traverse.ts";
import { mappingOption } from "../../language/sls/options.ts";
import { dumpYaml } from "../../language/sls/yaml/dump.ts";
import { loadYaml } from "../../language/sls/yaml/load.ts";
import { deepCopy } from "../../language/values/copy.ts";
import { PyError } from "../../language/values/error.ts";
import { LazyDict, whenLoaded } from "../../language/values/lazy-dict.ts";
import { anyValue, type CallContext, DiagnosticError, Dict, dict, fail, str, type Value, z } from "../api.ts";
import { catalog as builtIn } from "../loader/registry.ts";
import { dumpOptionsOf } from "../slsutil/data.ts";
import { isPython } from "./definitions.ts";
import type { PythonRequest } from "./interpreter.ts";
import { applyInnerState } from "./inner-state.ts";
import { type SharedValues, unreadable } from "./shared-values.ts";

export interface Asker {
  request: PythonRequest;
  context: CallContext;
  values: SharedValues;
}

const kind = z.enum(["modules", "states"]);
const question = z.union([
  z.tuple([kind, z.string(), z.array(anyValue), dict, z.boolean()]),
  z.tuple([z.enum(["pillar", "grains"]), z.string().nullable()]),
  z.tuple([z.literal("grain"), anyValue]),
  z.tuple([z.literal("all grains")]),
  z.tuple([z.literal("names"), kind]),
  z.tuple([z.literal("has"), kind, anyValue]),
  z.tuple([
    z.literal("match"),
    z.enum(TARGET_TYPES),
    z.union([z.string(), z.array(z.string())]),
    z.string(),
    dict.nullable(),
    dict.nullable(),
    z.string().nullable(),
  ]),
  z.tuple([z.literal("traverse"), anyValue, anyValue, z.string()]),
  z.tuple([z.literal("load yaml"), z.string()]),
  z.tuple([z.literal("dump yaml"), anyValue, dict]),
]);

/**
 * Gives the message that answers a question. A function that fails as it would in Salt raises an exception in Python.
 * Any other mistake is thrown here, because the tree's `except` would take what we lack for an ordinary failure.
 */
export async function answer(asked: Value, asker: Asker): Promise<object> {
  const { data } = question.safeParse(asked);
  if (!data) throw unreadable();
  const { values } = asker;
  try {
    const value = await valueFor(data, asker);
    const changes = values.writeChanges();
    if (data[0] !== "pillar" && data[0] !== "grains") {
      // Only the host's own pillar is shared, since other returns may be objects that another host's run uses too.
      const shares = data[0] === "modules" && /^pillar\.(get|item|fetch|raw)$/.test(data[1]);
      return { changes, value: values.write(value, shares) };
    }
    const written = values.write(value, data[0] === "pillar");
    const digest = digestOf(JSON.stringify(written));
    return digest === data[1] ? { changes } : { changes, digest, value: written };
  } catch (error) {
    if (!(error instanceof PyError || hasCode(error, "failed") || hasCode(error, CANNOT_START))) throw error;
    const failure = error instanceof DiagnosticError ? error.diagnostics[0]!.cause : (error as PyError).message;
    if (!["modules", "load yaml"].includes(data[0])) throw error;
    return { changes: values.writeChanges(), failure };
  }
}

async function valueFor(asked: z.output<typeof question>, { request, context }: Asker): Promise<Value> {
  switch (asked[0]) {
    case "modules":
    case "states": {
      const [of, name, args, kwargs, isTest] = asked;
      const call = { function: name, args, kwargs };
      const isDryRun = isTest || Boolean(request.test);
      if (of === "states") return [await applyInnerState(call, isDryRun, request.state, context), 0n];
      const definition = await context.catalog.functions.load(name);
      if (isDryRun && definition?.effect === "applies") kwargs.set("test", true);
      const runas = request.state?.data.get("runas");
      if (runas && definition) passRunas(str(runas), call, definition);
      const from = request.state ?? context.from ?? { environment: "base" };
      const { value, retcode } = await context.call(call, from);
      return [value, BigInt(retcode)];
    }
    case "pillar":
      return context.pillar();
    case "grains":
      return deepCopy(grainsAtHand(await context.grains()));
    case "grain":
    case "all grains": {
      const grains = await context.grains();
      const [, key] = asked;
      return whenLoaded(() => new Dict(key === undefined ? grains : grains.has(key) ? [[key, grains.get(key)!]] : []));
    }
    case "names":
      return registryOf(asked[1], context.catalog).names;
    case "has":
      // The runner has looked among the tree's Python already, and knows better than its text.
      return isPython(await registryOf(asked[1], context.catalog).load(str(asked[2])))
        ? registryOf(asked[1], builtIn).has(str(asked[2]))
        : registryOf(asked[1], context.catalog).has(str(asked[2]));
    case "match": {
      const [, type, target, id, grains, pillar, delimiter] = asked;
      const settings = { nodegroups: mappingOption(context.options, "nodegroups"), delimiter: delimiter ?? undefined };
      const { matches, needs } = compileTarget(target, type, settings);
      const host = {
        id,
        grains: grains ?? (await context.grains()),
        pillar: pillar ?? (needs.pillar ? await context.pillar() : new Dict()),
      };
      return whenLoaded(() => matches(host));
    }
    case "traverse": {
      const found = traverse(asked[1], asked[2], asked[3]);
      return found === undefined ? [] : [found];
    }
    case "load yaml":
      try {
        return loadYaml(asked[1]).value;
      } catch (error) {
        if (!hasCode(error, "yaml-syntax")) throw error;
        return fail((error as DiagnosticError).message);
      }
    default:
      return dumpYaml(asked[1], dumpOptionsOf(asked[2]));
  }
}

const registryOf = (of: z.output<typeof kind>, catalog: Catalog): Catalog["states" | "functions"] =>
  of === "states" ? catalog.states : catalog.functions;

/** Gives the grains that Python may have without our hearing of each read. It asks for the others one by one. */
function grainsAtHand(grains: Dict): Dict {
  if (!(grains instanceof LazyDict)) return grains;
  return new Dict(grains.isWatched ? [] : grains.keysAtHand().map((key) => [key, grains.peek(key)!]));
}
