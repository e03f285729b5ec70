import { createHash } from "node:crypto";
import { createReadStream, readFileSync } from "node:fs";
import type { FileOnDisk } from "./scan-roots.ts";

export type BlobSaver = (bytes: Uint8Array) => Promise<string>;

/** A file's bytes, as a revision's manifest has them. */
export type Content = { size: number; sha256: string } & ({ base64: string } | { blobs: string[] });

export type Saved<File> = Omit<File, "location"> & Content;

/** A blob must fit in a Firestore document, which holds 1 MiB. */
export const BLOB_BYTES = 900 * 1024;
/** Small files travel inside the manifest, so that a worker loads an ordinary tree in one read. */
const INLINE_FILE_BYTES = 64 * 1024;
const INLINE_TOTAL_BYTES = 16 * 1024 * 1024;

/** Makes the function that reads the files of one revision, into its manifest or into blobs. */
export function contentSaver(
  saveBlob: BlobSaver,
): <File extends FileOnDisk>(files: readonly File[]) => Promise<Saved<File>[]> {
  let inlineBytes = INLINE_TOTAL_BYTES;
  return async <File extends FileOnDisk>(files: readonly File[]) => {
    const saved: Saved<File>[] = [];
    for (const { location, ...file } of files) {
      // The size is that of the bytes read, in case the file is being edited.
      const hash = createHash("sha256");
      if (file.size <= Math.min(INLINE_FILE_BYTES, inlineBytes)) {
        const bytes = readFileSync(location);
        inlineBytes -= bytes.length;
        saved.push({
          ...file,
          size: bytes.length,
          sha256: hash.update(bytes).digest("hex"),
          base64: bytes.toString("base64"),
        });
        continue;
      }
      const stream = createReadStream(location, { highWaterMark: BLOB_BYTES });
      const blobs: string[] = [];
      for await (const chunk of stream as AsyncIterable<Buffer>) {
        hash.update(chunk);
        blobs.push(await saveBlob(chunk));
      }
      saved.push({ ...file, size: stream.bytesRead, sha256: hash.digest("hex"), blobs });
    }
    return saved;
  };
}
