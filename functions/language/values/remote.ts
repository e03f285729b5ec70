import type { Value } from "./value.ts";

/** The key of the method by which a value that is kept in another process is read. */
export const FETCH = Symbol("fetch");

export interface Remote {
  /** Gives `object.key` or `object[key]`, or undefined when there is none. */
  [FETCH](key: Value, kind: "attribute" | "item"): Promise<Value | undefined>;
}

export const isRemote = (value: Value): value is Value & Remote =>
  typeof value === "object" && value !== null && FETCH in value;
