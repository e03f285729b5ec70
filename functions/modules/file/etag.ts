import { createHash } from "node:crypto";
import { cacheFolder, caching } from "../cp/cache.ts";
import { readFile } from "../shared/file/content-facts.ts";
import { type Content, held, measured } from "../shared/file/content.ts";
import { downloadTag } from "../shared/file/download.ts";
import type { Source, SourceReader } from "../shared/file/source.ts";

/**
 * Adds the digest to the content of an unverified download. The host remembers which digest went with the server's last
 * ETag, so the file is fetched only when that has changed.
 */
export async function measuredByTag(content: Content, source: Source, reader: SourceReader): Promise<Content> {
  const tag = source.kind === "web" ? await downloadTag(source, reader.context) : undefined;
  if (tag === undefined) return measured(content, source, reader);
  const path = `${await cacheFolder(reader.host)}/etags/${createHash("sha256").update(source.url).digest("hex")}`;
  const [knownTag, sha256] = (await readFile(path, reader.host))?.toString().split("\n") ?? [];
  if (knownTag === tag) return { ...content, sha256 };
  const fresh = await measured(content, source, reader);
  return { ...fresh, record: caching(path, held(`${tag}\n${fresh.sha256}\n`)) };
}
