/**
 * What the store holds. These fields are public (docs/firestore.md): add to them, never rename or reuse one.
 * Users' data (grains, arguments, returns) is always a JSON string, because its shapes break Firestore's rules for
 * field names and nested arrays. A field named `sealed...` is encrypted with the pillar key.
 */
export interface Records {
  hosts: HostRecord;
  hostKeys: HostKeyRecord;
  jobs: JobRecord;
  /** Below a job. */
  runs: RunRecord;
  locks: LockRecord;
  schedules: ScheduleRecord;
  requests: RequestRecord;
  /** Below a request. */
  vms: VmTaskRecord;
  tombstones: TombstoneRecord;
  refusals: RefusalRecord;
  revisions: RevisionRecord;
  blobs: BlobRecord;
  secretFolders: SecretFolderRecord;
}

/** One SSH server: a host, or a jump host on the way to one. */
export interface Hop {
  address: string;
  port: number;
  user: string;
  /** What its key is pinned under, when that is not `ADDRESS:PORT`: private addresses repeat behind jump hosts. */
  pinName?: string;
  /** From `StrictHostKeyChecking`: as if `-i` were always given. */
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

export interface HostRecord extends HostLogin {
  id: string;
  source: "roster" | "provision";
  status: "provisioning" | "ready" | "failed" | "destroying";
  /** `TYPE BASE64`. For a roster host, a copy of its entry in `hostKeys`. */
  hostKey?: string;
  assignedGrains: string;
  sealedPillar?: Uint8Array;
  /** Detected at the last run that needed them. */
  grains?: string;
  /** The results of its mine functions, by name. */
  sealedMine?: Uint8Array;
  lastResult?: { jobId: string; jid: string; function: string; status: RunStatus; retcode: number; at: Date };
  /** The newest revision that a state run has applied, and when that run's job was made. */
  applied?: { revision: string; jobCreatedAt: Date };
  vm?: {
    profile: string;
    project: string;
    zone: string;
    requestId: string;
    requestedAt: Date;
    label: string;
    instanceId?: string;
  };
}

/** Named by `ADDRESS:PORT`, or by the hop's `pinName`. */
export interface HostKeyRecord {
  key: string;
  pinnedAt: Date;
}

export interface JobRecord {
  id: string;
  /** Salt's job ID: 20 digits, from the time of creation. */
  jid: string;
  function: string;
  /** As Salt lists them, with `pillar=` hidden. */
  arguments: string;
  target: string | string[];
  targetType: string;
  delimiter?: string;
  status: "running" | "finished";
  origin: "command" | "message" | "schedule" | "provision";
  user: string;
  requestId?: string;
  schedule?: string;
  hosts: string[];
  /** Those of `hosts` whose match depends on grains that were not known yet. Their runs decide. */
  unconfirmed: string[];
  /** The instance ID of each VM among `hosts`, so that the job never reaches a later VM of the same name. */
  instances: Record<string, string>;
  revision: string;
  sliceSize: number;
  createdAt: Date;
  expiresAt: Date;
  finishedAt?: Date;
  dueAt?: Date;
  /** Driven by the command that made it, and by nobody else. */
  direct: boolean;
  whenBusy: "fail" | "skip" | "wait";
  acceptUnknownKeys: boolean;
  connectTimeoutSeconds?: number;
  /** What becomes of file diffs in stored results. They are sealed for a command that waits to print them. */
  diffs: "dropped" | "sealed" | "plain";
  sealedCall: Uint8Array;
  /** Tells a repeat of the same request from another request under the same ID. */
  digest: string;
}

export type RunStatus =
  | "running"
  | "succeeded"
  | "failed"
  | "unreachable"
  | "interrupted"
  | "skipped"
  | "superseded"
  | "expired"
  | "unmatched";

export interface StateCounts {
  total: number;
  changed: number;
  failed: number;
  /** Changes that a dry run found. */
  pending: number;
}

export interface RunRecord {
  host: string;
  jobId: string;
  jid: string;
  function: string;
  status: RunStatus;
  attempt: number;
  startedAt: Date;
  finishedAt?: Date;
  dueAt?: Date;
  retcode?: number;
  states?: StateCounts;
  /** Salt's return as JSON, without diffs or pillar. A large one is in `returnGzip` instead. */
  return?: string;
  returnGzip?: Uint8Array;
  /** The whole return, gzipped, when it holds what `return` leaves out. */
  sealedReturn?: Uint8Array;
  /** Set when the return was too large and has been shortened. */
  cut?: true;
}

export interface LockRecord {
  host: string;
  jobId: string;
  jid: string;
  function: string;
  attempt: number;
  takenAt: Date;
  expiresAt: Date;
}

export interface ScheduleRecord {
  id: string;
  name: string;
  function: string;
  target: string | string[];
  targetType: string;
  delimiter?: string;
  /** Hosts that match the target but had the schedule deleted. */
  excluded: string[];
  intervalSeconds: number;
  /** As `schedule.list` shows them, with `pillar=` hidden. */
  options: string;
  sealedCall: Uint8Array;
  /** Time slots are whole intervals from here. */
  createdAt: Date;
  /** The next slot. Absent while the schedule is disabled. */
  dueAt?: Date;
}

export interface RequestRecord {
  requestId: string;
  action: "create" | "destroy";
  profile: string;
  names: string[];
  status: "running" | "succeeded" | "failed";
  grains: string;
  sealedPillar: Uint8Array;
  revision: string;
  publishedAt: Date;
  finishedAt?: Date;
  digest: string;
}

export type VmOutcome = "created" | "destroyed" | "failed" | "refused";

export interface VmTaskRecord {
  name: string;
  requestId: string;
  status: "queued" | "running" | VmOutcome;
  attempt: number;
  address?: string;
  instanceId?: string;
  /** Of the highstate. */
  jid?: string;
  /** Why it failed or was refused. Set before the clean-up, so that a resumed task finishes that and creates nothing. */
  cause?: string;
  /** When each phase ended. */
  phases: Partial<Record<"accepted" | "inserted" | "booted" | "reachable" | "finished", Date>>;
  /** Stays until the outcome has been announced. */
  dueAt?: Date;
}

export interface TombstoneRecord {
  name: string;
  requestId: string;
  /** When the destroy was published. Creates published before it are refused. */
  at: Date;
}

export interface RefusalRecord {
  /** The topic of the message, or the schedule. */
  source: string;
  requestId?: string;
  code: string;
  cause: string;
  at: Date;
}

/** Stored under its own ID and, for the newest push, also under `current`. */
export interface RevisionRecord {
  revision: string;
  files: number;
  createdAt: Date;
  /** The blobs that hold the manifest. */
  manifest: string[];
}

export interface BlobRecord {
  sealedBytes: Uint8Array;
}

/** Only under the emulators, where there is no Secret Manager: a folder that holds secrets. */
export interface SecretFolderRecord {
  path: string;
  firstUsedAt: Date;
  lastUsedAt: Date;
}
