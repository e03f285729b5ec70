import { DiagnosticError } from "../../errors/diagnostic.ts";
import { secondsAfter } from "../../ports/clock.ts";
import type { Ports } from "../../ports/ports.ts";
import { OWN_SECRETS } from "../../ports/secrets.ts";
import { type Collection, commitWithRetry, type Store, type Stored, update } from "../../ports/store.ts";
import { newPillarKey, NOTICE_SECONDS, Vault, withRotation } from "../../project/vault.ts";
import { EXPORTED, pagesOf, sealedValues, withSealedValues } from "../backup/documents.ts";
import { changeSecret } from "./change-secret.ts";

/** Adds a key, unless one is still waiting for its turn, and gives the time from which that one seals. */
export async function rotatePillarKey(ports: Ports): Promise<Date> {
  const now = ports.clock.now();
  const rotatedAt = (secret: string): Date | undefined => new Vault(secret, "").rotatedAt;
  const rotate = (secret = newPillarKey()): string =>
    (rotatedAt(secret) ?? now) > now ? secret : withRotation(secret, secondsAfter(now, NOTICE_SECONDS));
  return rotatedAt(await changeSecret(OWN_SECRETS.pillarKey, rotate, ports))!;
}

/** Seals again whatever an earlier key sealed. Running work is left alone, since its worker counts on its version. */
export async function resealStore({ store, secrets, clock }: Ports): Promise<{ resealed: number; running: number }> {
  const vault = await Vault.load(secrets, clock);
  if (vault.rotatedAt && vault.rotatedAt > clock.now()) {
    const cause = `The new pillar key is not used until ${vault.rotatedAt.toISOString()}.`;
    throw new DiagnosticError({ code: "too-early", cause, fix: "Run this again then." });
  }
  const isStale = ({ data }: Stored<Collection>): boolean =>
    sealedValues(data).some((sealed) => !vault.isSealedAsNow(sealed));
  const totals = { resealed: 0, running: 0 };
  for await (const page of pagesOf(store, EXPORTED)) {
    const stale = page.filter(isStale);
    const settled = stale.filter(({ data }) => !("status" in data && data.status === "running"));
    await Promise.all(settled.map((document) => reseal(document, vault, store)));
    totals.resealed += settled.length;
    totals.running += stale.length - settled.length;
  }
  return totals;
}

function reseal({ key }: Stored<Collection>, vault: Vault, store: Store): Promise<void> {
  return commitWithRetry(store, async () => {
    const document = await store.get(key);
    const resealed = withSealedValues(document?.data ?? {}, (sealed) => vault.seal(vault.open(sealed)));
    return { writes: document ? [update(document, resealed)] : [], result: undefined };
  });
}

/** Refuses a pillar key that would leave something stored unreadable. */
export async function requireOpensStore(pillarKey: string, store: Store): Promise<void> {
  const vault = new Vault(pillarKey, "");
  for await (const page of pagesOf(store, EXPORTED)) {
    const lost = page.find(({ data }) => sealedValues(data).some((sealed) => !vault.canOpen(sealed)));
    if (!lost) continue;
    throw new DiagnosticError({
      code: "wrong-pillar-key",
      cause: `That key does not open what is stored, such as ${lost.key.collection}/${lost.key.id}.`,
      fix: `For a new key, run: seaspray run secrets.rotate ${OWN_SECRETS.pillarKey}`,
    });
  }
}
