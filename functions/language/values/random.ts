import { createHash } from "node:crypto";
import { MersenneTwister19937 } from "random-js";
import { reserveItems } from "./budget.ts";
import { PyError } from "./error.ts";
import { typeName } from "./repr.ts";
import type { Value } from "./value.ts";

/**
 * Python's `random.Random`. A tree may rest on what a seed gives, as for the minute of a cron job, so the numbers are
 * drawn exactly as Python draws them.
 */
export class PyRandom {
  /** `next` gives 32 random bits. */
  constructor(private readonly next: () => number) {}

  /** Draws from a source like `Math.random`. */
  static from(random: () => number = Math.random): PyRandom {
    return new PyRandom(() => Math.floor(random() * 2 ** 32));
  }

  static seeded(seed: Value): PyRandom {
    const words: number[] = [];
    for (let rest = numberOf(seed); rest > 0n || words.length === 0; rest >>= 32n)
      words.push(Number(BigInt.asIntN(32, rest)));
    const twister = MersenneTwister19937.seedWithArray(words);
    return new PyRandom(() => twister.next() >>> 0);
  }

  /** Gives a number from 0 up to, but without, `limit`. */
  below(limit: bigint): bigint {
    if (limit <= 0n) throw new PyError("The range to choose from is empty.");
    const bits = limit.toString(2).length;
    for (;;) {
      let drawn = 0n;
      for (let done = 0; done < bits; done += 32)
        drawn |= BigInt(this.next() >>> Math.max(32 - (bits - done), 0)) << BigInt(done);
      if (drawn < limit) return drawn;
    }
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[Number(this.below(BigInt(items.length)))]!;
  }

  sample(items: readonly Value[], size: number): Value[] {
    if (size < 0 || size > items.length) throw new PyError("Sample larger than population or is negative");
    reserveItems(items.length);
    // Python draws in one of two ways, by which takes less memory, and they give different results.
    const isSmall = items.length <= 21 + (size > 5 ? 4 ** Math.ceil(Math.log(size * 3) / Math.log(4)) : 0);
    const [pool, taken] = [[...items], new Set<number>()];
    return Array.from({ length: size }, (_, done) => {
      let index: number;
      do index = Number(this.below(BigInt(items.length - (isSmall ? done : 0))));
      while (taken.has(index));
      const item = pool[index]!;
      if (isSmall) pool[index] = pool[items.length - done - 1]!;
      else taken.add(index);
      return item;
    });
  }
}

function numberOf(seed: Value): bigint {
  if (typeof seed === "bigint" || typeof seed === "boolean") return BigInt(seed) < 0n ? -BigInt(seed) : BigInt(seed);
  if (typeof seed !== "string" && !(seed instanceof Uint8Array))
    throw new PyError(`A seed must be text or a whole number, and not ${typeName(seed)}.`);
  const bytes = Buffer.from(seed);
  return BigInt(`0x${bytes.toString("hex")}${createHash("sha512").update(bytes).digest("hex")}`);
}
