import type { HostHealth } from "./health.ts";
import type { RunStatus, TimedOutRun } from "./jobs.ts";
import type { HostVm, VmHostStatus } from "./provisioning.ts";

export interface HostCollections {
  hosts: HostRecord;
  formerHosts: FormerHostRecord;
  hostKeys: HostKeyRecord;
}

/** One SSH server: a host, or a jump host on the way to one. */
export interface Hop {
  address: string;
  port: number;
  user: string;
  /** The name that its key is pinned under, if not `ADDRESS:PORT`. Private addresses repeat behind jump hosts. */
  pinName?: string;
  /** Whether an unknown key is accepted, as if `-i` were always given. It comes from `StrictHostKeyChecking`. */
  trustsFirstKey?: boolean;
}

/** How to log in. `priv`, `privPasswd` and `passwd` are always `secret://` names here. */
export interface HostLogin extends Hop {
  jumps?: Hop[];
  remoteForwards?: string[];
  umask?: string;
  /** The roster's `set_path` and `ssh_pre_hook`: shell text, as in Salt. */
  path?: string;
  preHook?: string;
  sudo: boolean;
  sudoUser?: string;
  tty: boolean;
  timeoutSeconds?: number;
  stateDir?: string;
  priv?: string;
  privPasswd?: string;
  passwd?: string;
}

/** One of several values that are sealed apart, so that a run can change one without undoing another run's change. */
export interface SealedValue {
  name: string;
  sealed: Uint8Array;
}

export interface HostRecord extends HostLogin, HostHealth {
  id: string;
  source: "roster" | "provision";
  /** A host is `unlisted` if it belongs to another roster file than the one last used in this folder. */
  status: "ready" | "unlisted" | VmHostStatus;
  /** The roster file that lists the host, relative to the project's folder. Only the local store has it. */
  rosterFile?: string;
  /** The ID of its document in `hostSchedules`, if another roster used the host's ID first, for another machine. */
  schedulesId?: string;
  /** What the folder's other rosters have meant by this ID. */
  namesakes?: { rosterFile: string; endpoint: string; schedulesId: string }[];
  /** The host key, as `TYPE BASE64`. For a roster host it is a copy of the entry in `hostKeys`. */
  hostKey?: string;
  assignedGrains: string;
  /** The grains that states and calls have set. Each overrides `assignedGrains` until its value there changes. */
  setGrains?: SealedValue[];
  sealedPillar?: Uint8Array;
  /** The grains that were detected at the last run that needed them. */
  grains?: string;
  grainsAt?: Date;
  /**
   * What the host's `/etc/salt/grains` said at that run, unless the file is trusted or ignored. It may hold secrets.
   */
  sealedOwnGrains?: Uint8Array;
  /** What the tree's `_grains` last gave, as `grains`, with a digest of those files as `source`. */
  sealedPythonGrains?: Uint8Array;
  /** The results of its mine functions, by name. */
  sealedMine?: Uint8Array;
  /** What `mine.send` has added to those. */
  sentMine?: SealedValue[];
  /** Its own time zone, as an IANA name or an offset such as `UTC+9`, and when a run first found it so. */
  timezone?: string;
  timezoneSince?: Date;
  lastResult?: { jobId: string; jid: string; function: string; status: RunStatus; retcode: number; at: Date };
  /** The newest revision that a state run has applied, when that run's job was made, and the job's `revisionSince`. */
  applied?: { revision: string; jobCreatedAt: Date; revisionSince?: Date };
  /** Present while every try since `since` has failed to log in. */
  unreachable?: { since: Date; lastTriedAt: Date; jobId?: string; cause?: string };
  /** The runs that timed out while the host did not answer. The next login stops their commands. */
  unstopped?: TimedOutRun[];
  /** Until the pause ends, only what a person or a message asks for may change the host. A folder notes its roster. */
  pause?: { reason: string; user: string; since: Date; until: Date; rosterFile?: string };
  vm?: HostVm;
}

/** A host that has left the roster. It is kept for the retention period, in case it comes back. */
export interface FormerHostRecord extends HostRecord {
  /** Absent if the record is only put aside, while another roster gives its ID to another machine. */
  leftAt?: Date;
}

/** A pinned host key. The document is named `ADDRESS:PORT`, or by the hop's `pinName`. */
export interface HostKeyRecord {
  key: string;
  pinnedAt: Date;
}

/** The keys of roster hosts are pinned to an address and port, so renaming a host changes nothing. */
export type Endpoint = Pick<Hop, "address" | "port" | "pinName">;

export function endpointName({ address, port, pinName }: Endpoint): string {
  return (pinName ?? `${address.includes(":") ? `[${address}]` : address}:${port}`).toLowerCase();
}
