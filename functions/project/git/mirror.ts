import { hash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { chunk, uniq } from "es-toolkit";
import writeFileAtomic from "write-file-atomic";
import { withoutCredentials, withoutUrlSecrets } from "../../errors/url-secrets.ts";
import { type Login, loginTo } from "./login.ts";
import { git, GitFailure } from "./run-git.ts";

/** What a remote had when it was last fetched. */
export interface Fetched {
  /** When that fetch began, in milliseconds. */
  at: number;
  /** The lines of `git ls-remote`. Every object that they name is in the mirror. */
  refs: string;
}

const ANSWER_SECONDS = 30;
const DOWNLOAD_SILENCE_SECONDS = 120;
const REFS_PER_FETCH = 1000;
const KEPT_REFS = "refs/fetches";
/** No fetch takes this long, so the refs of an earlier one are in use by nobody. */
const KEPT_REFS_MILLISECONDS = 24 * 3600 * 1000;

/**
 * Our bare copy of one remote. It takes no lock, so a command that is killed leaves nothing to clear. Each fetch writes
 * refs of its own, which only keep its objects alive, and then replaces one file that says what the remote had. So
 * commands may fetch at once, and a branch that is rewritten, deleted or turned into a folder is no special case.
 */
export class Mirror {
  readonly folder: string;
  readonly #note: string;
  readonly #login: Login;

  /** The folder is named after the URL, so another URL never gets this one's files. A new password keeps them. */
  constructor(
    private readonly parent: string,
    private readonly url: string,
  ) {
    this.folder = join(parent, hash("sha256", withoutCredentials(url)));
    this.#note = join(this.folder, "fetched.json");
    this.#login = loginTo(url);
  }

  lastFetch(): Fetched | undefined {
    return existsSync(this.#note) ? (JSON.parse(readFileSync(this.#note, "utf8")) as Fetched) : undefined;
  }

  async fetch(verifiesTls: boolean): Promise<void> {
    const [at, before] = [Date.now(), this.lastFetch()];
    await this.#create();
    const tls = verifiesTls ? [] : ["-c", "http.sslVerify=false"];
    const list = async (): Promise<string> => {
      const listed = await this.#reach(
        [...tls, "ls-remote", "--heads", "--tags", "--", this.#login.url],
        ANSWER_SECONDS,
      );
      // A server that is being restored, or a mirror that has not yet synced, answers with an empty repository.
      if (listed.trim() === "") throw new GitFailure("It is empty: it has no branch or tag.");
      return listed;
    };
    let refs = await list();
    if (refs !== before?.refs) {
      // A branch may be rewritten between the listing and the download.
      await this.#download(refs, tls).catch(async () => this.#download((refs = await list()), tls));
    }
    const meanwhile = this.lastFetch();
    if (meanwhile && meanwhile.at !== before?.at && meanwhile.at > at) return;
    await writeFileAtomic(this.#note, JSON.stringify({ at, refs } satisfies Fetched));
  }

  async #create(): Promise<void> {
    if (existsSync(this.folder)) return;
    mkdirSync(this.parent, { recursive: true, mode: 0o700 });
    const draft = join(this.parent, randomUUID());
    try {
      await git(draft, ["init", "--quiet", "--bare", "--template="]);
      renameSync(draft, this.folder);
    } catch (error) {
      rmSync(draft, { recursive: true, force: true });
      // Another command may have made it first.
      if (!existsSync(this.folder)) throw error;
    }
  }

  async #download(refs: string, tls: readonly string[]): Promise<void> {
    const ids = uniq(refs.match(/^\w+(?=\t.*(?<!\^\{\})$)/gm) ?? []);
    const own = `${KEPT_REFS}/${Date.now()}-${randomUUID()}`;
    // Without unpackLimit, git unpacks a small download in silence, and a slow one would seem to hang.
    const fetch = [...tls, "-c", "fetch.unpackLimit=1", "fetch", "--progress", "--no-tags", "--no-recurse-submodules"];
    for (const some of chunk(ids, REFS_PER_FETCH))
      await this.#reach(
        [...fetch, "--update-shallow", "--", this.#login.url, ...some.map((id) => `${id}:${own}/${id}`)],
        DOWNLOAD_SILENCE_SECONDS,
      );
    await this.#dropOldRefs();
  }

  async #dropOldRefs(): Promise<void> {
    const names = (await git(this.folder, ["for-each-ref", "--format=%(refname)", KEPT_REFS])).split("\n");
    const old = names.filter(
      (name) => parseInt(name.slice(KEPT_REFS.length + 1)) < Date.now() - KEPT_REFS_MILLISECONDS,
    );
    if (old.length === 0) return;
    // Another command may be deleting the same refs. Any that stay only take room until the next download.
    const input = old.map((name) => `delete ${name}\n`).join("");
    await git(this.folder, ["update-ref", "--stdin"], { input }).catch(() => undefined);
  }

  /** Runs a command that names the remote. git repeats a URL in some of its errors, in forms that no pattern finds. */
  async #reach(words: string[], silenceSeconds: number): Promise<string> {
    try {
      const { settings, variables } = this.#login;
      return await git(this.folder, [...settings, ...words], { silenceSeconds, variables });
    } catch (error) {
      if (!(error instanceof GitFailure) || withoutCredentials(this.url) === this.url) throw error;
      const login = /:\/\/(.*)@/s.exec(this.url)?.[1] ?? "";
      const secrets = login
        .slice(login.indexOf(":") + 1)
        .split(/[/@?#]/)
        .filter(Boolean);
      throw new GitFailure(
        secrets.reduce((said, secret) => said.replaceAll(secret, "<redacted>"), withoutUrlSecrets(error.message)),
      );
    }
  }
}

/** Gives the object of each branch and tag in the lines of `git ls-remote`. */
export function refsIn({ refs }: Fetched): Record<"branch" | "tag", Map<string, string>> {
  const under = (folder: string): Map<string, string> =>
    new Map(
      Array.from(refs.matchAll(RegExp(`^(\\w+)\\trefs/${folder}/([^^\\n]+)$`, "gm")), ([, id, name]) => [name!, id!]),
    );
  return { branch: under("heads"), tag: under("tags") };
}
