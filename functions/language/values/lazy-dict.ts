import { Dict, PyObject, type Value } from "./value.ts";

/** Thrown by a read of a `LazyDict` that must wait. The read can be made again once `load` has settled. */
export class NotLoaded extends Error {
  constructor(readonly load: () => Promise<void>) {
    super("A value was read before it was loaded.");
  }
}

/** A mapping that is told of each read, and may throw, as when the value has yet to be fetched. */
export class LazyDict extends Dict {
  /** `beforeRead` is given no key for a read of the whole. */
  constructor(
    entries: Iterable<readonly [Value, Value]>,
    private readonly beforeRead: (key?: Value) => void,
    /** Even a read of a key that is at hand must be heard of. */
    readonly isWatched = true,
  ) {
    super(entries);
  }

  /** Throws as any read of the whole would. */
  requireWhole(): void {
    this.beforeRead();
  }

  /** Returns the keys that are loaded already, for suggestions, which are not worth a wait. */
  keysAtHand(): Value[] {
    return super.keys();
  }

  override get size(): number {
    this.beforeRead();
    return super.size;
  }

  override get(key: Value): Value | undefined {
    this.beforeRead(key);
    return super.get(key);
  }

  override has(key: Value): boolean {
    this.beforeRead(key);
    return super.has(key);
  }

  override keys(): Value[] {
    this.beforeRead();
    return super.keys();
  }

  override values(): Value[] {
    this.beforeRead();
    return super.values();
  }

  override [Symbol.iterator](): Iterator<[Value, Value]> {
    this.beforeRead();
    return super[Symbol.iterator]();
  }
}

export const mayWait = (value: Value): boolean =>
  value instanceof LazyDict || (value instanceof PyObject && value.isLazy === true);

/** Repeats `read` until all that it needs is loaded. `read` must therefore change nothing. */
export async function whenLoaded<Result>(read: () => Result): Promise<Result> {
  for (;;) {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof NotLoaded)) throw error;
      await error.load();
    }
  }
}
