import type { LowState, RenderInputs } from "../language/sls/inputs.ts";
import type { Dict, Value } from "../language/values/value.ts";
import type { FileTree } from "../ports/file-tree.ts";
import type { Log } from "../ports/log.ts";
import type { SecretReader } from "../ports/secrets.ts";
import type { Shell } from "../ssh/shell.ts";
import type { Catalog } from "./catalog.ts";
import type { Journal } from "./journal/journal.ts";

/** An immutable copy of a project: its states, its pillar and the settings that bear on rendering them. */
export interface Revision {
  readonly states: FileTree;
  readonly pillar: FileTree;
  /** The other files that pillar sources read. Each environment is one named folder. No host is ever served these. */
  readonly sources: FileTree;
  readonly options: Dict;
  /** Where the trees were on disk. `origin` is the folder at which the files' origins start. */
  readonly roots?: { origin: string; folders: RootFolder[] };
}

export interface RootFolder {
  tree: "states" | "pillar";
  environment: string;
  folder: string;
}

export interface FunctionCall {
  readonly function: string;
  readonly args: Value[];
  readonly kwargs: Dict;
}

/** What the caller of a function knows about one host and one attempt. */
export interface HostSession {
  readonly id: string;
  readonly jobId: string;
  readonly attempt: number;
  readonly revision: Revision;
  /**
   * The grains, and below them the pillar, from the roster or a provision request. Both are merged last, and never
   * rendered.
   */
  readonly assignedGrains: Dict;
  readonly assignedPillar: Dict;
  /** Set where the session stands for Salt's master, whose Python runs on the machine that renders. */
  readonly isMaster?: true;
  /** Set for a VM, whose assigned values came from a request, and so perhaps from a customer. */
  readonly isRequested?: boolean;
  /** Grains to use in place of detected ones. When they are set, the host is not asked. */
  readonly knownGrains?: Dict;
  /** Set when `knownGrains` come from the host's record, which has only the slow grains that its last run read. */
  readonly stored?: { ownGrains?: Dict; pythonGrains?: Dict };
  /** The settings that are the host's own, as `minion_opts` are. Python on the host is shown these. */
  readonly hostOptions?: Dict;
  /**
   * Whether `/etc/salt/grains` on the host reaches targets, pillar and top files, or is ignored. When it is unset, only
   * states see the file, and a call fails if the file would have changed one of those.
   */
  readonly trustHostGrains?: boolean;
  /** Is told of each grain that is read, and is given no key for a read of them all. */
  readonly onGrainRead?: (key?: Value) => void;
  /** The roster's `state_dir`. A leading `~/` means the login's home. */
  readonly stateDir?: string;
  /** The call's journal. It is absent where a call is never resumed. */
  readonly journal?: Journal;
  /** Stops the call: once this signal fires, no further action starts. */
  readonly signal: AbortSignal;
  readonly log: Log;
  /** Connects at the first call, and gives the same shell after that. The caller closes it. */
  shell(): Promise<Shell>;
  /** Says whom Seaspray logs in as, and with which of its own keys it can, each as `TYPE BASE64`. */
  readonly login?: () => Promise<{ user: string; publicKeys: string[] }>;
  gpgKey(): Promise<string | undefined>;
  /** Absent where pillar may read only the revision, as in the tick. */
  readonly outside?: Outside;
  /** Set while a push checks the tree, so that what a cloud function could not do is a mistake. */
  readonly isForCloud?: boolean;
  /** Absent where nothing of the call is stored or published. */
  readonly secrets?: SecretSink;
  /**
   * Reads one mine function's results on the hosts that match, by ID, and says which hosts have values from a request.
   * It is absent where no other hosts are known.
   */
  readonly readMine?: (
    target: { target: string | string[]; targetType: string },
    name: string,
  ) => Promise<{ values: Dict; requested: ReadonlySet<string> }>;
  /**
   * Does brief work on another host, without taking its lock. A resumed run is given the earlier answer to the same
   * `question`. It is absent where no other host can be reached.
   */
  readonly onPeer?: (id: string, question: Value, work: (peer: CallContext) => Promise<Value>) => Promise<Value>;
  /** The host's schedules. They are absent where there is no store to keep them in. */
  readonly schedules?: HostSchedules;
  readonly jobs?: HostJobs;
  /** Absent where nothing that a call sets can be kept. */
  readonly keeper?: Keeper;
  /** When set, the host's mine functions, and these as well, are run after the call. */
  readonly collectsMine?: readonly string[];
}

/** What pillar needs to reach outside its revision. Only `askOutside` hands it out. */
export interface Outside {
  /** The answers that the hosts of a slice share, by question. */
  readonly answers: Map<string, Promise<unknown>>;
  readonly secrets: SecretReader;
  /** Gives the project's folder, and `master` with its credentials. A cloud function has neither. */
  readonly project?: () => { folder: string; master: Dict };
  /** Set under `seaspray call`, where the host is its own master. */
  readonly isMasterless?: true;
  /** Lists the fleet's hosts. It is absent where there is no store. */
  readonly presence?: () => Promise<Presence[]>;
}

export interface Presence {
  id: string;
  address: string;
  /** Whether its last run reached it. */
  wasReached: boolean;
}

/** Keeps, for later calls, the grains that a call sets and what it sends to the mine. `undefined` removes a value. */
export interface Keeper {
  setGrain(name: string, value: Value | undefined): Promise<void>;
  /** The grains are kept in the host's own `/etc/salt/grains`, so one of that file can be removed. */
  readonly writesOwnGrains?: boolean;
  setMine(name: string, value: Value | undefined): Promise<void>;
  /** Gives what the host has sent to the mine, in this call or before it. */
  sentMine(): Promise<Dict>;
}

/** The other jobs on a host. */
export interface HostJobs {
  /** Lists the running jobs, in the shape of Salt's `saltutil.running`. */
  running(): Promise<Dict[]>;
  /** Describes each running state run in a sentence, as Salt's `state.running` does. */
  runningStates(): Promise<string[]>;
  /**
   * Ends a job's run on the host, and signals its command if one is running. Returns undefined if there was nothing to
   * end.
   */
  signal(jid: string, signal: number): Promise<{ pid?: number } | undefined>;
}

/** Is told of each secret that a call meets, so that it can be kept out of what others may read. */
export interface SecretSink {
  addPillar(pillar: Dict): void;
  addSecret(secret: Value): void;
  /** Adds only what is under a key that names a secret, such as `password`. */
  addNamedSecrets(data: Value): void;
  /** Says that the changes of the state with this tag are the contents of a file. */
  hideChanges(tag: string): void;
}

export interface CallOutcome {
  readonly value: Value;
  /** Salt's return code: 0 fine, 1 a compile error or a failed function, 2 a failed state, 5 a pillar error. */
  readonly retcode: number;
  /** The detected grains that targeting may trust, if the call had to detect them. */
  readonly detectedGrains?: Dict;
  /** The grains that the host sets for itself, if they are not among `detectedGrains`. */
  readonly ownGrains?: Dict;
  /** What the tree's `_grains` gave, with a digest of their source. */
  readonly pythonGrains?: Dict;
  /** The call failed because the host's own grains would have changed what it is given. */
  readonly isDisputed?: true;
  /** Whether the state run was a dry run. It is set only if the run got far enough to tell. */
  readonly isDryRun?: boolean;
  readonly mine?: Dict;
  /** What states with `fire_event` asked to have published. */
  readonly events?: readonly CallEvent[];
}

export interface CallEvent {
  readonly tag: string;
  readonly data: Dict;
}

/** What one call may ask for in place of the project's settings. */
export interface Overrides {
  pillar?: Dict;
  saltenv?: string;
  pillarenv?: string;
  /** What templates see as `opts['test']`. */
  test?: Value;
}

/** Runs the tree's Python: on the host, or here while pillar is rendered. `modules/python/` has the rest of it. */
export interface Python {
  close(): Promise<void>;
}

/** What a function or a state may use. Everything costly is made on first use, once. */
export interface CallContext {
  readonly catalog: Catalog;
  readonly session: HostSession;
  /** The host's settings, as this call sees them. */
  readonly options: Dict;
  readonly python: Python;
  /** Gives the context in which a state is applied: `context`, unless Python on the host has declared the state. */
  readonly forState: (state: LowState, context: CallContext) => CallContext;
  /** The environment and SLS of the template that made this call, if a template made it. */
  readonly from?: { environment: string; sls?: string };
  /** Set while pillar is being rendered, which is the work of Salt's master. */
  readonly isPillar?: true;
  /** How many calls of `withOverrides` lie between the outermost context and this one. */
  readonly depth: number;
  /**
   * Returns the time. Whatever an action depends on must take its time from here and its randomness from `draw`,
   * because a resumed run gets the same values from them again.
   */
  readonly now: () => Date;
  /** Returns 32 random bytes. */
  readonly draw: () => Buffer;
  grains(): Promise<Dict>;
  /** Returns the grains without those that only the host's own `/etc/salt/grains` vouches for. */
  trustedGrains(): Promise<Dict>;
  /** Assigns a grain to the host, for the rest of this call and for later ones. `undefined` removes it. */
  setGrain(name: string, value: Value | undefined): Promise<void>;
  pillar(): Promise<Dict>;
  /**
   * Returns the host's shell. It throws while pillar is being rendered, because pillar templates never call the host.
   */
  shell(): Promise<Shell>;
  /**
   * Calls `listener` whenever a request has been sent through `shell`. Returns a function that removes the listener.
   */
  onCommand(listener: () => void): () => void;
  renderInputs(): Promise<RenderInputs>;
  /** Calls an execution function from inside a state or a template. */
  call(call: FunctionCall, from: NonNullable<CallContext["from"]>): Promise<{ value: Value; retcode: number }>;
  /** Returns a context for the same host and grains, with pillar and settings of its own. */
  withOverrides(overrides: Overrides): CallContext;
  /** While pillar is rendered, returns a context whose templates and functions read another tree of pillar files. */
  withPillarTree?(files: FileTree, options: Dict): Promise<CallContext>;
  /**
   * Returns a context in which `changes` hold, for templates and the functions that they call too. `admit` is told of
   * each function before it is called, and may throw.
   */
  restricted(changes: Partial<CallContext>, admit?: (name: string) => Promise<unknown>): CallContext;
  /** Drops the cached grains or pillar, or the loaded Python modules, so that the next use makes them afresh. */
  forget(what: "grains" | "pillar" | "modules"): void;
  emit(event: CallEvent): void;
  /** Records whether the outermost state run is a dry run, so that its caller can be told. */
  noteDryRun(isDryRun: boolean): void;
}

/** How a run reads and changes its own host's schedules. Making a change twice has the same result as once. */
export interface HostSchedules {
  /** Calls one of the `schedule.*` functions for this host alone. */
  call(name: string, args: Value[], kwargs: Dict): Promise<Value>;
  /** Takes the schedules from freshly rendered pillar. Returns a message for each that could not be taken. */
  adoptPillar(pillar: Dict, grains: Dict): Promise<Value[]>;
}
