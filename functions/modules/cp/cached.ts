import { changing, defineState, Dict, fail, type Plan, type Prober, reasonOf, sh, text, unchanged, z } from "../api.ts";
import { measuredByTag } from "../file/etag.ts";
import { type Hash, hashFact } from "../shared/file/content-facts.ts";
import { type Content, copied, hasContent, measured, recorded } from "../shared/file/content.ts";
import { withoutCredentials } from "../shared/file/download.ts";
import { expandHome } from "../shared/file/facts.ts";
import { expectedHash, hashArguments, originArguments } from "../shared/file/source-hash.ts";
import { findSource } from "../shared/file/source.ts";
import { writeFailure } from "../shared/file/write.ts";
import { cachedCopyOf, cachePathOf, caching, localPathOf } from "./cache.ts";

const name = text.describe("A salt://, http(s):// or ftp:// URL, or a path on the host.");
const args = z.object({ name, ...hashArguments.shape, ...originArguments.omit({ signature: true }).shape });

interface Found {
  path: string;
  content: Content;
  isRight: boolean;
  isLocal: boolean;
  type: Hash["type"];
  old?: string;
}

export const cached = defineState("file.cached", {
  runsNoCommand: true,
  summary: "Keeps a copy of a source in the host's cache.",
  args,
  manages: () => [],
  probe,
  plan: (given, found) => recorded(plan(given, found), found.content),
});

async function probe(given: z.output<typeof args>, host: Prober): Promise<Found> {
  const { context, environment } = await host.turn();
  const reader = { context, environment, host, verifySsl: given.verify_ssl };
  const local = localPathOf(given.name);
  const path = local ? await expandHome(local, host) : await cachePathOf(given.name, environment, host);
  const source = await findSource({ candidates: [{ url: local ? path : given.name }], isList: false }, reader);
  const hash = await expectedHash(source, given, reader);
  const type = hash?.type ?? "sha256";
  const [plain, old] = await Promise.all([copied(source, hash, reader), host.read(hashFact(path, type))]);
  const measure = given.use_etag && !hash ? measuredByTag : old === undefined ? undefined : measured;
  const content = (await measure?.(plain, source, reader)) ?? plain;
  return { path, content, isRight: await hasContent(path, content, host), isLocal: local !== undefined, type, old };
}

function plan({ name: url }: z.output<typeof args>, { path, content, isRight, isLocal, type, old }: Found): Plan {
  if (isLocal) return unchanged(`File ${path} is present on the minion`);
  if (isRight) return unchanged(`File is already cached to ${path} with hash ${old}`);

  return {
    actions: [caching(path, content)],
    preview: () => ({
      result: null,
      comment: `File will be cached: ${withoutCredentials(url)}`,
    }),
    async conclude([reply], host) {
      if (reply!.code !== 0) return { result: false, ...writeFailure(reply!) };
      const digest = (await host.read(hashFact(path, type))) ?? fail(`${path} has gone from the cache.`);
      return {
        result: true,
        comment: `File is cached to ${path}`,
        changes: Dict.of({ hash: Dict.of({ old: old ?? null, new: digest }) }),
      };
    },
  };
}

export const notCached = defineState("file.not_cached", {
  runsNoCommand: true,
  summary: "Removes a source's copy from the host's cache.",
  args: z.object({ name }),
  manages: () => [],
  probe: async (given, host) =>
    localPathOf(given.name) ? undefined : cachedCopyOf(given.name, (await host.turn()).environment, host),
  plan({ name: url }, path) {
    if (path === undefined) return unchanged(`File ${localPathOf(url)} is a local path, no action taken`);
    if (!path) return unchanged(`${withoutCredentials(url)} is not cached`);
    const changes = Dict.of({ deleted: true });
    return changing({
      action: { run: sh`rm -f -- ${path}` },
      preview: { comment: `${path} would be deleted`, changes },
      success: { comment: `${path} was deleted`, changes },
      failure: (reply) => ({ comment: `Failed to delete ${path}: ${reasonOf(reply)}` }),
    });
  },
});
