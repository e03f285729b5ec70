import { z } from "zod";
import type { TemplateEngine } from "../language/sls/inputs.ts";
import { isTruthy } from "../language/values/compare.ts";
import { Dict, Tuple, type Value } from "../language/values/value.ts";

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

/** Accepts one item or a list of them, and gives a list. */
export function oneOrMany<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  const asList = (value: unknown): unknown => (Array.isArray(value) || value instanceof Tuple ? value : [value]);
  return z.preprocess(asList, listOf(item));
}

/** Salt's states take any value for a switch, and judge it as Python's `if` does. */
export const truthy = anyValue.transform(isTruthy);

/** What to render with. As in Salt, any false value says not to render. */
export const templateEngine = anyValue
  .refine(
    (engine) => engine === "jinja" || engine === "py" || !isTruthy(engine),
    'must be "jinja" or "py", since other engines are not supported',
  )
  .transform((engine): TemplateEngine | "" => (engine === "jinja" || engine === "py" ? engine : ""));

/** Permissions, as four digits. YAML has read `0644` as 644, whose digits are then taken as octal. */
export const octalMode = text
  .transform((written) => written.replace(/^0o|^0+(?=.)/, "").padStart(4, "0"))
  .pipe(z.string().regex(/^[0-7]{4}$/, "must be octal digits, such as 0644"));
