import { existsSync, mkdirSync, readdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { FileOnDisk } from "../revision/scan-roots.ts";
import type { FolderTable } from "./folders.ts";

const DAY_MILLISECONDS = 24 * 3600 * 1000;
const UNUSED_DAYS = 30;

/** Gives each blob as a file, named by its ID. Only those that are new are written. */
export async function writeBlobs(folder: string, { blobs }: FolderTable): Promise<FileOnDisk[]> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const absent = [...blobs].filter(([id]) => !existsSync(join(folder, id)));
  for (const objects of new Set(absent.map(([, blob]) => blob.objects))) {
    const ids = absent.filter(([, blob]) => blob.objects === objects).map(([id]) => id);
    await objects.readAll(ids, (id, bytes) => writeFileAtomic.sync(join(folder, id), bytes));
  }
  return Array.from(blobs.keys(), (id) => ({ location: join(folder, id), size: noteUse(join(folder, id)) }));
}

/** Keeps a file or folder from `removeUnused`, and gives its size. */
export function noteUse(location: string): number {
  const [{ size, mtimeMs }, now] = [statSync(location), new Date()];
  if (now.getTime() - mtimeMs > DAY_MILLISECONDS) utimesSync(location, now, now);
  return size;
}

/** Removes the blobs or mirrors that no command has used for a long time, such as those of an earlier URL. */
export function removeUnused(folder: string): void {
  for (const location of readdirSync(folder).map((name) => join(folder, name))) {
    const usedAt = statSync(location, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (Date.now() - usedAt > UNUSED_DAYS * DAY_MILLISECONDS) rmSync(location, { recursive: true, force: true });
  }
}
