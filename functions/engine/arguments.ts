import { z } from "zod";
import { Dict, Tuple, type Value } from "../values/value.ts";

/** The building blocks of argument schemas, over Python's values. */

export const anyValue = z.custom<Value>((value) => value !== undefined, "is required");

export const dict = z.instanceof(Dict, { error: "must be a mapping" });

export const flag = z.boolean({ error: "must be True or False" });

/** YAML turns `8080` into a number where its author meant text, so whole numbers are taken too. */
export const text = z.union([z.string(), z.bigint().transform(String)], { error: "must be text" });

export const integer = z.bigint({ error: "must be a whole number" }).transform(Number);

export const numeric = z.union([z.number(), integer], { error: "must be a number" });

export function listOf<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess((value) => (value instanceof Tuple ? value.items : value), z.array(item, "must be a list"));
}
