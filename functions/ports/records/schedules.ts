export interface ScheduleCollections {
  schedules: ScheduleRecord;
  hostSchedules: HostSchedulesRecord;
  timers: TimerRecord;
  scheduler: SchedulerRecord;
}

/** What the tick needs to start something on time, and once. */
export interface Timed {
  id: string;
  name: string;
  /** The interval is zero for a schedule that goes by the calendar. */
  intervalSeconds: number;
  createdAt: Date;
  /** Time slots are whole intervals from here. By default `createdAt`. */
  countsFrom?: Date;
  /** Every slot up to here has been dealt with. By default, every slot before `dueAt`. */
  firedThrough?: Date;
  /** The next slot. Absent while it is disabled, and once it has no more slots. */
  dueAt?: Date;
  /** When each host last ran it. A host is in at most one entry. */
  lastRuns?: { at: Date; hosts: string[] }[];
  /**
   * The zones in which the tick last read its hosts' times. The list is empty if those times do not depend on a host's
   * zone, or have yet to be read. It is absent in a document of the first release, which read them all in UTC.
   */
  zones?: ZoneGroup[];
  /** The last few times that the clock was found to have gone back, oldest first. */
  clockSteps?: ClockStep[];
}

/** How far a timer had got when the clock went back. Either of the two times may have been the wrong one. */
export interface ClockStep {
  from: Date;
  to: Date;
  /** When it had last started a run. */
  lastRun?: Date;
  /** The slots whose jobs were halted by the step, with the hosts that they had not reached. */
  owed: { slot: Date; hosts: string[] }[];
}

/** Hosts that have got equally far with a schedule, in one time zone. */
export interface ZoneGroup {
  hosts: string[];
  /** Absent while their zone is unknown. */
  zone?: string;
  /** Replaces `firedThrough` for them, while they wait for their zone to be read or have just changed zones. */
  through?: Date;
  /** Set while they wait for their zone to be read: when that was last tried, and how often. */
  asked?: { at: Date; times: number };
  /** Set until they have moved on from the UTC of the first release. */
  isFromFirstRelease?: true;
}

/** A schedule that belongs to a target. */
export interface ScheduleRecord extends Timed {
  function: string;
  target: string | string[];
  targetType: string;
  delimiter?: string;
  /** The roster that it was added for, in a folder's store. It runs on no other. */
  rosterFile?: string;
  /** Absent if the first release stored it. Such a schedule keeps UTC, as the command that added it said it would. */
  usesHostZones?: true;
  /** Hosts that match the target but had the schedule deleted. */
  excluded: string[];
  /** The options as `schedule.list` shows them, with `pillar=` hidden. */
  options: string;
  sealedCall: Uint8Array;
}

/** The schedules that belong to one host, stored under its ID. Runs write only this, so that they never contend. */
export interface HostSchedulesRecord {
  /** The VM's instance ID, so that a later VM of the same name starts with nothing. */
  instance?: string;
  sealedJobs: Uint8Array;
  /** Set by `schedule.enable` and `schedule.disable`. */
  enabled?: boolean;
  /** The target's schedules that a run has deleted from this host, each as `ID@CREATED_AT`. */
  excluded: string[];
  /** Jobs to run at once. */
  runRequests: { name: string; expiresAt?: Date }[];
  /** The timers that list this host. */
  timers: string[];
  /** Present from a change until the tick has brought the timers into line with it. */
  dueAt?: Date;
}

/**
 * A timer that is shared by the hosts whose own job of this name has the same times. The tick derives timers from
 * `hostSchedules`.
 */
export interface TimerRecord extends Timed {
  /** The IDs of the documents in `hostSchedules`, which are nearly always the hosts' own. */
  hosts: string[];
  /** Set if the timer fires once, on request, whatever the job's times. */
  requested?: true;
  /** Set for a job of the master's `schedule`, which has no hosts: the runner that it calls. */
  runner?: string;
  /** For such a job: set until its `run_on_start` has been carried out. */
  startsAtOnce?: true;
  /** For such a job: the ID of the job that it last started. */
  lastJob?: string;
}

/** The one document, `pillar`, which records what the tick last read pillar's schedules from. */
export interface SchedulerRecord {
  fingerprint: string;
  readAt: Date;
  /** The time between ticks. Splay is rounded to it. */
  tickSeconds: number;
  /** Set if the master's `schedule` had jobs, whose timers must go when it has none. */
  hasMasterJobs?: true;
}
