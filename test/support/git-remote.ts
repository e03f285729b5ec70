import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { projectFolder } from "./folder.ts";

/** A bare repository, with `{ branch: files }` committed. A name `a -> b` is a symlink, and one that ends in `*` a program. */
export function gitRemote(branches = {}) {
  const url = join(projectFolder().path, "remote.git");
  const git = (words, input) =>
    execFileSync("git", [`--git-dir=${url}`, ...words], { input })
      .toString()
      .trim();
  git(["init", "--quiet", "--bare", "--template="]);
  const fileOf = ([name, text]) => {
    const [path, target] = name.replace(/\*$/, "").split(" -> ");
    const [mode, data] = target ? [120000, target] : [name.endsWith("*") ? 755 : 644, text];
    return `M ${mode} inline ${path}\ndata ${Buffer.byteLength(data)}\n${data}\n`;
  };
  const remote = {
    url,
    git: (...words) => git(words),
    /** Replaces each ref with a commit of just these files that has no parent, as a force-push may. */
    set(refs) {
      const commits = Object.entries(refs).map(
        ([ref, files]) =>
          `commit refs/${ref.startsWith("tags/") ? ref : `heads/${ref}`}\ncommitter A <a@example.org> 0 +0000\ndata 0\n` +
          Object.entries(files).map(fileOf).join(""),
      );
      git(["fast-import", "--quiet", "--force"], commits.join("\n"));
    },
  };
  remote.set(branches);
  return remote;
}
