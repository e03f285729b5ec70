import { sh } from "../api.ts";
import type { CommandOptions } from "./options.ts";

export interface Chroot {
  /** The folder to run the command under. */
  root?: string | null;
  /** Folders to mount at the same paths below it. */
  binds?: readonly string[] | null;
}

type Request = Chroot & Pick<CommandOptions, "runas" | "group"> & { command: string | string[] };

/**
 * Rewrites a command so that it runs under another root. The mounts are made in a namespace of its own, so they go with
 * its last process, however that ends. The user and the group are those of the new root.
 */
export function inChroot(root: string, { command, binds, runas, group }: Request): Request {
  const line = typeof command === "string" ? command : sh`${command}`.text;
  const account = runas || group ? [`--userspec=${runas ?? ""}${group ? `:${group}` : ""}`] : [];
  const script = sh`cd -- ${root} || exit
    for folder in dev proc sys; do [ ! -d $folder ] || mount -o rbind /$folder $folder || exit; done
    for folder in ${binds ?? []}; do mount -o bind "$folder" "./$folder" || exit; done
    if [ -f bin/bash ]; then shell=/bin/bash; else shell=/bin/sh; fi
    exec chroot ${account} . $shell -c ${line}`;
  return { command: ["unshare", "-m", "/bin/sh", "-c", script.text], root: null, runas: null, group: null };
}
