import { randomUUID } from "node:crypto";
import { link, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Secrets } from "../ports/secrets.ts";

/** One private file for each secret. */
export class FolderSecrets implements Secrets {
  constructor(private readonly folder: string) {}

  async read(name: string): Promise<string | undefined> {
    try {
      return new TextDecoder().decode(await readFile(this.placeOf(name)));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
      throw error;
    }
  }

  async createIfAbsent(name: string, value: string): Promise<string> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    // Linking a finished file is atomic and fails if the name is taken, so nobody reads half a key or replaces one.
    const draft = join(this.folder, `.${randomUUID()}`);
    await writeFile(draft, value, { mode: 0o600, flush: true });
    try {
      await link(draft, this.placeOf(name));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    } finally {
      await rm(draft);
    }
    return readFile(this.placeOf(name), "utf8");
  }

  placeOf(name: string): string {
    return join(this.folder, name);
  }
}
