import { dirname, isAbsolute } from "node:path/posix";
import {
  allOf,
  changing,
  defineState,
  Dict,
  named,
  octalMode,
  pathFact,
  type Plan,
  type Prober,
  reasonOf,
  refusal,
  refusedAtApply,
  reporting,
  sh,
  text,
  truthy,
  z,
} from "../api.ts";
import { linkTargetFact } from "../shared/file/content-facts.ts";
import {
  type Attributes,
  creatorFact,
  exists,
  expandHome,
  groupFact,
  parentFact,
  type PathFact,
  userFact,
} from "../shared/file/facts.ts";
import { backupPath, withBackup } from "./directory.ts";
import { normalPath } from "./path-functions.ts";
import { changesOf, correct, makeParents, ownerArguments, probeOwner, unmet, type Wanted } from "./permissions.ts";
import {
  checked,
  dependsOn,
  linkDestination,
  notItsOwnTarget,
  onSameFileSystem,
  remove,
  settingAside,
  unless,
  withoutFinalSlash,
} from "./removal.ts";

const args = z.object({
  name: text.describe("Where the symlink goes."),
  target: text.describe("What it points to."),
  ...ownerArguments,
  user: ownerArguments.user.describe("The symlink's owner. The login when omitted."),
  group: ownerArguments.group.describe("Its group. That of its owner when omitted."),
  inherit_user_and_group: truthy.default(false).describe("Take those defaults from the symlink that is there."),
  force: truthy.default(false).describe("Remove a file or a directory that is in the way."),
  atomic: truthy.default(false).describe("Replace a file that is in the way."),
  backupname: text.optional().describe("Move what is in the way to this path or name."),
  disallow_copy_and_unlink: truthy.default(false).describe("Fail if backupname is on another file system."),
  makedirs: truthy.default(false).describe("Create missing parents, with the same owner."),
  mode: octalMode.optional().describe("The mode of those parents."),
  follow_symlinks: truthy.optional().describe("Accepted. It changes nothing in Salt either."),
});
type Arguments = z.output<typeof args>;

interface Found {
  path: string;
  at: PathFact;
  parent: PathFact;
  backup?: PathFact;
  target?: string;
  owner: Wanted;
  /** The symlink's present owner, as `user:group`. */
  ownership?: string;
}

export const symlink = defineState("file.symlink", {
  plansAhead: true,
  runsNoCommand: true,
  needsNoFreshStart: true,
  summary: "Keeps a symlink in place.",
  args,

  manages: withBackup,
  probe,
  plan(given, found) {
    const { user, group } = found.owner;
    const missing = [
      user?.id === undefined && `User ${user?.written}`,
      group?.id === undefined && `Group ${group?.written}`,
    ];
    const reasons = missing.flatMap((who) => (who ? [`${who} does not exist`] : []));
    return named(
      found.path,
      refusedAtApply(reasons.length > 1 ? `${reasons.join(". ")}.` : reasons.join(""), plan(given, found)),
    );
  },
});

async function probe(given: Arguments, host: Prober): Promise<Found> {
  const path = withoutFinalSlash(await expandHome(given.name, host));
  const [at, parent, backup, target, asked, creator] = await Promise.all([
    host.read(pathFact(path)),
    host.read(parentFact(path, given.makedirs)),
    given.backupname ? host.read(pathFact(backupPath(path, given.backupname))) : undefined,
    host.read(linkTargetFact(path)),
    probeOwner(given, host),
    host.read(creatorFact()),
  ]);
  const nameOf = async (fact: typeof userFact, id: number): Promise<string> =>
    (await host.read(fact(String(id))))?.[0] ?? String(id);
  const inherited = given.inherit_user_and_group ? at.link : undefined;
  const uid = inherited?.uid ?? creator.uid;
  const user = asked.user ?? { id: uid, written: await nameOf(userFact, uid) };
  const gid = inherited?.gid ?? Number((await host.read(userFact(String(user.written))))?.[3] ?? 0);
  const group = asked.group ?? { id: gid, written: await nameOf(groupFact, gid) };
  const present = at.link && (await Promise.all([nameOf(userFact, at.link.uid), nameOf(groupFact, at.link.gid)]));
  return { path, at, parent, backup, target, owner: { user, group }, ownership: present?.join(":") };
}

function plan(given: Arguments, found: Found): Plan {
  const { path, at, parent, owner } = found;
  if (!isAbsolute(path)) return refusal(`Specified file ${path} is not an absolute path`);
  if (at.link && normalPath(found.target ?? "") === normalPath(given.target)) return planOwnership(found, at.link);

  const isOccupied = at.kind !== "absent" && !at.link;
  const aside = isOccupied && given.backupname ? backupPath(path, given.backupname) : undefined;
  if (aside && found.backup && exists(found.backup) && !given.force) {
    return refusal(`Symlink & backup dest exists and Force not set. ${path} -> ${given.target} - backup: ${aside}`);
  }
  if (isOccupied && !aside && !given.force && !(given.atomic && at.kind !== "directory")) {
    const noun = { file: "File", directory: "Directory", other: "File system entry" }[at.kind];
    const preview = `File or directory exists where the symlink ${path} should be. Did you mean to use force?`;
    return reporting(
      { result: false, comment: `${noun} exists where the symlink ${path} should be` },
      { result: false, comment: preview },
    );
  }
  const lacksParent = parent.kind !== "directory";
  const backup = aside === undefined ? undefined : settingAside(path, aside, given.force);
  const leadsElsewhere = notItsOwnTarget(path, given.target, isOccupied);
  const checks = [leadsElsewhere, ...(backup?.checks ?? [])];
  if (aside && given.disallow_copy_and_unlink) checks.push(onSameFileSystem(path, aside));
  if (aside && found.backup && exists(found.backup)) {
    const reason = `The backup ${aside} would replace the target ${given.target}`;
    checks.push(unless(dependsOn(linkDestination(path, given.target), aside), reason));
  }
  const steps = [
    // The target is checked again here, because the name can be compared with it only once its parents exist.
    lacksParent && allOf([makeParents(path, { ...owner, mode: given.mode }), leadsElsewhere]),
    backup?.run ?? (isOccupied && at.kind === "directory" && remove(path)),
    sh`ln -sfn -- ${given.target} ${path} && chown -h -- ${`${owner.user?.id}:${owner.group?.id}`} ${path}`,
  ];
  const absentParent = `Directory ${dirname(path)} for symlink is not present`;
  const note = lacksParent ? `\n${given.makedirs ? `${dirname(path)} will be created` : absentParent}` : "";
  const creation = changing({
    action: {
      run: allOf(steps.filter((step) => step !== false)),
      touches: isOccupied ? undefined : [path, `${path}/`],
    },
    preview: previewOf(found, given.target, note),
    success: { comment: `Created new symlink ${path} -> ${given.target}`, changes: Dict.of({ new: path }) },
    failure: (reply) => ({ comment: `Unable to create new symlink ${path} -> ${given.target}: ${reasonOf(reply)}` }),
  });
  return refusedAtApply(lacksParent && !given.makedirs ? absentParent : "", checked(checks, creation));
}

function previewOf({ path, at }: Found, target: string, note: string): { comment: string; changes?: Dict } {
  if (at.link)
    return { comment: `Link ${path} target is set to be changed to ${target}`, changes: Dict.of({ change: path }) };
  if (at.kind === "absent")
    return { comment: `Symlink ${path} to ${target} is set for creation${note}`, changes: Dict.of({ new: path }) };
  return {
    comment: `The file or directory ${path} is set for removal to make way for a new symlink targeting ${target}`,
  };
}

function planOwnership({ path, owner, ownership }: Found, link: Attributes): Plan {
  const wanted = `${owner.user?.written}:${owner.group?.written}`;
  const present = `The symlink ${path} is present`;
  if (changesOf(unmet(owner, link)).size === 0) {
    return reporting(
      { result: true, comment: `Symlink ${path} is present and owned by ${wanted}` },
      { result: true, comment: present },
    );
  }
  return changing({
    action: { run: correct(path, owner, link), touches: [path] },
    preview: {
      comment: `${present}, but the ownership of the symlink would be changed from ${ownership} to ${wanted}`,
      changes: Dict.of({ ownership }),
    },
    success: { comment: `Set ownership of symlink ${path} to ${wanted}`, changes: Dict.of({ ownership: wanted }) },
    failure: () => ({ comment: `Failed to set ownership of symlink ${path} to ${wanted}` }),
  });
}
