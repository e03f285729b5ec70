/** The options that are for mount(8), systemd or a helper. The kernel never shows them. */
const UNSHOWN =
  /^(x-|comment=|defaults$|_netdev$|(no)?auto$|nofail$|nobootwait$|(no)?users?$|owner$|group$|r?bind$|loop|offset=|[bf]g$|(no)?intr$|retry=|soft$|actimeo=|port=|credentials=|password=|secretfile=|reconnect$|delay_connect$|nonempty$|transform_symlinks$|direct-io-mode|backup-volfile-servers)/;

/** The options that are in force unless the kernel shows their opposite. */
const OPPOSITES = new Map([
  ["exec", "noexec"],
  ["suid", "nosuid"],
  ["dev", "nodev"],
  ["async", "sync"],
  ["atime", "noatime"],
  ["diratime", "nodiratime"],
]);

const KIBIBYTES: Record<string, number> = { k: 1, m: 1024, g: 1024 ** 2 };

/** Spells an option as the kernel shows it. */
function asShown(option: string): string {
  return option
    .replace(
      /^size=(\d+)([kmg])$/i,
      (_, amount: string, unit: string) => `size=${Number(amount) * KIBIBYTES[unit.toLowerCase()]!}k`,
    )
    .replace(/^(mode|umask|[df]mask)=0+(?=\d)/, "$1=")
    .replace(/^nfsvers=/, "vers=");
}

/** Lists the wanted options that the mount does not have. */
export function missingOptions(
  wanted: readonly string[],
  active: readonly string[],
  hidden: readonly string[],
): string[] {
  const shown = active.map(asShown);
  return wanted.filter((option) => {
    const [name] = option.split("=") as [string];
    if (UNSHOWN.test(option) || hidden.includes(option) || hidden.includes(name)) return false;
    if (OPPOSITES.has(option)) return shown.includes(OPPOSITES.get(option)!);
    // The kernel leaves out a setting that is at its default, and turns a share or a name into a number.
    const isComparable =
      /^[^=]+(=[\d.]+[kmg]?)?$/i.test(option) ||
      shown.some((other) => other.startsWith(`${name}=`) && /=\D/.test(other));
    if (!isComparable || /^(mode=0*1777|[ug]id=0)$/.test(option)) return false;
    return !shown.some((other) => other === asShown(option) || other.startsWith(`${asShown(option)}.`));
  });
}

/** Lists the restrictions of a bind mount's source that its own options do not lift. A remount would drop them. */
export function inheritedOptions(source: readonly string[], wanted: readonly string[]): string[] {
  return [...OPPOSITES, ["rw", "ro"] as const]
    .filter(([lifting, restriction]) => source.includes(restriction) && !wanted.includes(lifting))
    .map(([, restriction]) => restriction);
}
