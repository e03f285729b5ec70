import { type Command, fail, sh } from "../api.ts";

/**
 * Describes each path that `find` prints, with stat's `format`. It prints the names, and then a line of stats for each:
 * BusyBox cannot print both at once without mistaking a newline in a name, and uutils garbles one that is not UTF-8.
 */
export function withStats(find: Command, format: string, followsLinks: boolean): Command {
  const stat = sh`stat ${followsLinks ? "-L" : []} -c ${format} --`;
  const describe = sh`printf '%s\0' "$@" ''
    stats=$(${stat} "$@" 2>/dev/null) && echo "$stats" ||
      for path; do ${stat} "$path" 2>/dev/null || stat -c ${format} -- "$path" || echo gone; done
    printf '\0\0'`;
  return sh`${find} -print0 | xargs -0 -r sh -c ${describe.text} sh`;
}

/** Pairs each path with its line of stats, and leaves out those that went away meanwhile. */
export function parseStats(output: string): [path: string, stats: string][] {
  return Array.from(output.matchAll(/(.*?)\0\0(.*?)\0\0/gs)).flatMap(([, paths = "", stats = ""]) => {
    const lines = stats.split("\n");
    return paths.split("\0").flatMap((path, index): [string, string][] => {
      const line = lines[index] ?? fail(`Could not look at ${path}`);
      return line === "gone" ? [] : [[path, line]];
    });
  });
}
