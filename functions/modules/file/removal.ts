import { basename, dirname, isAbsolute } from "node:path/posix";
import { withTimeLimit } from "../../ssh/time-limit.ts";
import {
  type Action,
  allOf,
  type Command,
  CONTENT_LIMITS,
  defineFact,
  type Dict,
  failureAmong,
  partsOf,
  PATH_LIMITS,
  type Plan,
  reasonOf,
  sh,
} from "../api.ts";
import { below, inBatches, type RawPath } from "./raw-paths.ts";

/** Drops a path's final slash. With the slash, `rm -r link/` would empty the directory that a symlink points to. */
export const withoutFinalSlash = (path: string): string => path.replace(/(?<=[^/])\/+$/, "");

/**
 * Follows a path as the kernel does, and runs `step` in each directory on the way, with the next name in `$part` and
 * what follows it in `$rest`. It gives up at the kernel's limit of 40 symlinks, so a loop ends.
 */
export const alongPath = (path: string | Command, step: Command): Command => sh`rest=${path}/ hops=0; cd /
  while [ -n "$rest" ]; do
    part=\${rest%%/*} rest=\${rest#*/}
    case $part in '' | .) continue ;; esac
    ${step}
    if [ -L "./$part" ]; then
      [ $((hops += 1)) -le 40 ] || break
      link=$(readlink "./$part"; echo .); link=\${link%??}; rest=$link/$rest
      case $link in /*) cd / ;; esac
    else cd -P "./$part" 2>/dev/null || break; fi
  done`;

/** Whether the way to `path` leads through the name `entry`, or ends there. Device and inode decide, not spelling. */
export function leadsThrough(path: string | Command, entry: string): Command {
  const step = sh`[ "$part" != ${basename(entry)} ] || [ ! . -ef ${dirname(entry)} ] || exit 0`;
  return sh`(${alongPath(path, step)}; exit 1)`;
}

/**
 * Whether `path` would be lost with `entry`. The search finds what a bind mount shows in a second place. A file that
 * has another hard link outlives this one.
 */
export const dependsOn = (path: string, entry: string): Command => sh`{ ${leadsThrough(path, entry)} || {
    { [ -d ${path} ] || [ "$(stat -L -c %h -- ${path} 2>/dev/null)" = 1 ]; } &&
    [ -n "$(find ${entry} -xdev ! -type l -inum "$(stat -L -c %i -- ${path})" -exec test {} -ef ${path} ';' -print 2>/dev/null)" ]
  }; }`;

/** Builds a check that fails, and prints the reason, if `hazard` holds. */
export const unless = (hazard: Command, reason: string): Command =>
  sh`if ${hazard}; then printf '%s\n' ${reason} >&2; false; fi`;

export const notTheRoot = (path: string, verb: string): Command =>
  unless(sh`[ ${path} -ef / ]`, `Refusing to ${verb} "/"`);

/** Runs a check on the host, and gives the reason why it fails, or "" if it passes. */
const objectionFact = defineFact<string>({
  describe: () => "learn what a path leads to",
  timeLimits: CONTENT_LIMITS,
  ask: (checks) => sh`for check in ${checks}; do (eval "$check") 2>&1; printf '\0'; done`,
  parse: (output) => partsOf(output).map((reason) => reason.trim()),
});

/** Makes a plan depend on checks. The host runs them as part of the first action, and for a dry run too. */
export function checked(checks: readonly Command[], plan: Plan): Plan {
  const [first, ...rest] = plan.actions;
  if (!first || checks.length === 0) return plan;
  return {
    ...plan,
    actions: [{ ...first, run: allOf([...checks, first.run]) }, ...rest],
    async preview(host) {
      const comment = await host.read(objectionFact(allOf(checks).text));
      return comment ? { result: false, comment } : plan.preview(host);
    },
  };
}

/**
 * Fails unless each of "$@", which start with "./", may be removed. rm would empty whatever is mounted below one,
 * and only then fail at the mount point. An empty variable in a template is all that it takes to name /usr or /etc.
 */
export const REMOVABLE = sh`if [ . -ef / ]; then for path; do
    case \${path#./} in bin | boot | dev | etc | lib | lib64 | sbin | usr | var)
      printf 'Refusing to remove %s, which the host needs\n' "\${path#.}" >&2; exit 1 ;;
    esac
  done; fi
  [ ! -r /proc/self/mountinfo ] || sed 's/\\/\\0/g' /proc/self/mountinfo | while read -r _ _ _ _ point _; do
    case $point in *\\*) point=$(printf %b "$point") ;; esac
    case $point in "\${PWD%/}"/?*) ;; *) continue ;; esac
    for path; do
      case .\${point#"\${PWD%/}"}/ in "$path"/*)
        [ ! -e "$point" ] || { printf 'A file system is mounted on %s. Unmount it first.\n' "$point" >&2; exit 1; } ;;
      esac
    done
  done`;

export const removable = (path: string): Command =>
  sh`(cd -P -- ${dirname(path)} && set -- ${`./${basename(path)}`} && { ${REMOVABLE}; })`;

/** Removes whatever is at a path, and never what a symlink there leads to. */
export const remove = (path: string): Command =>
  sh`[ ! -e ${path} ] || ${removable(path)} && rm -rf -- ${withoutFinalSlash(path)}`;

/** Removes any number of paths below `root`, and never what a symlink there leads to. */
export function removeBelow(root: string, paths: readonly RawPath[]): Action[] {
  return inBatches(root, paths, sh`{ ${REMOVABLE}; } && rm -rf "$@"`);
}

/** Plans the removal of some of what is below `root`, for a state that tidies it. */
export function planRemovals(
  root: string,
  paths: readonly RawPath[],
  { preview, success }: { preview: string; success: string },
  changes: Dict,
): Plan {
  return checked([notTheRoot(root, "tidy")], {
    actions: removeBelow(root, paths),
    preview: () => ({ result: null, comment: preview, changes }),
    conclude(replies) {
      const failed = failureAmong(replies);
      if (failed) return { result: false, comment: `Could not tidy ${root}: ${reasonOf(failed)}` };
      return { result: true, comment: success, changes };
    },
  });
}

/** Builds the checks and the command that move what is at `path` to `aside`. With `force`, what is there is removed. */
export function settingAside(path: string, aside: string, force: boolean): { checks: Command[]; run: Command } {
  const isTaken = sh`{ [ -e ${aside} ] || [ -L ${aside} ]; }`;
  return {
    checks: [
      unless(
        sh`${leadsThrough(dirname(aside), path)} || ${leadsThrough(path, aside)} || { [ ! -L ${path} ] && ${dependsOn(path, aside)}; }`,
        `Cannot back up ${path} to ${aside}: they are the same, or one leads through the other`,
      ),
      ...(force ? [] : [unless(isTaken, `File exists where the backup target ${aside} should go`)]),
    ],
    run: allOf([removable(path), remove(aside), sh`mv -- ${path} ${aside}`]),
  };
}

/** Checks that a move would be a rename. Between file systems, `mv` copies and then removes. */
export const onSameFileSystem = (from: string, to: string): Command =>
  unless(
    sh`[ "$(stat -L -c %d -- ${dirname(from)})" != "$(stat -L -c %d -- ${dirname(to)})" ]`,
    `${from} and ${to} are on different file systems, and disallow_copy_and_unlink is set`,
  );

/** Makes a link beside `path` and renames it there, so that a failure leaves what was there. */
export const putInPlace = (path: string, make: (draft: Command) => Command): Command =>
  sh`(folder=$(mktemp -d ${below(dirname(path), ".seaspray.XXXXXXXX")}) || exit; trap 'rm -rf -- "$folder"' EXIT
    ${make(sh`"$folder/link"`)} && mv -fT -- "$folder/link" ${path})`;

/** Checks that `target` can be replaced without harm to `source`, and is not inside it. A copy follows a symlink. */
export function apart(source: string, target: string, verb: "copy" | "move"): Command[] {
  const isBehind =
    verb === "copy" ? sh`(${alongPath(target, sh`[ ! . -ef ${source} ] || exit 0`)}; exit 1)` : sh`false`;
  return [
    unless(dependsOn(source, target), `Cannot ${verb} "${source}" over "${target}", which holds it`),
    unless(
      sh`${dependsOn(dirname(target), source)} || ${isBehind}`,
      `Cannot ${verb} "${source}" into itself, at "${target}"`,
    ),
  ];
}

/** Works out where a symlink at `path` leads. */
export const linkDestination = (path: string, target: string): string =>
  isAbsolute(target) ? target : below(dirname(path), target);

/**
 * Checks that a symlink at `path` would not lead through itself. If it replaces no file or directory, nothing can be lost,
 * so a target that gives no answer, as on a dead mount, passes.
 */
export function notItsOwnTarget(path: string, target: string, mayReplace = true): Command {
  const destination = linkDestination(path, target);
  return unless(
    mayReplace
      ? dependsOn(destination, path)
      : sh`(${withTimeLimit(leadsThrough(destination, path), PATH_LIMITS.together)}) >/dev/null 2>&1`,
    `The target ${target} is ${path} itself, or is reached through it, so a symlink there would lead nowhere`,
  );
}
