import { adoptVm, type AdoptOptions, requireHostKey } from "../../control/provision/adopt/adopt.ts";
import { type Adoption, planAdoptions, type WantedVm } from "../../control/provision/adopt/plan.ts";
import { placeOfInstance } from "../../control/provision/labels.ts";
import { changeOrphans, findOrphans, type FoundOrphan } from "../../control/provision/orphans.ts";
import { isFinalError, TaskStopped, Worker } from "../../control/provision/worker.ts";
import { DiagnosticError, usageError } from "../../errors/diagnostic.ts";
import { awaitingValues } from "../../hosts/pauses.ts";
import { dictFromPlain } from "../../language/values/plain.ts";
import { readMap } from "../../project/profiles/map.ts";
import { fingerprint } from "../../ssh/keys.ts";
import { EXIT } from "../exit-codes.ts";
import { stopSignal } from "../stop-signal.ts";
import { confirmed } from "./cloud-change.ts";
import { type CloudCall, print } from "./cloud-flags.ts";

/** One VM of a command: what a dry run says of it, and what makes the change. */
interface Change {
  name: string;
  plan: object;
  make?(worker: Worker): Promise<object>;
}

function readerOf({ services }: CloudCall): Worker {
  return new Worker(new AbortController().signal, services);
}

export async function listOrphans(call: CloudCall): Promise<number> {
  const orphans = await findOrphans(readerOf(call));
  print(call, dictFromPlain(Object.fromEntries(orphans.map((one) => [nameAmong(orphans, one), describe(one)]))));
  return EXIT.ok;
}

/** Names are unique only within a zone. */
function nameAmong(orphans: readonly FoundOrphan[], { name, zone }: FoundOrphan): string {
  return orphans.filter((orphan) => orphan.name === name).length > 1 ? `${name} (${zone})` : name;
}

function describe({ project, zone, id, status, claimedAs }: FoundOrphan): object {
  return { id, project, location: zone, state: status, claimed_as: claimedAs };
}

export async function deleteOrphans(call: CloudCall): Promise<number> {
  const { location } = call.flags;
  const orphans = (await findOrphans(readerOf(call))).filter(({ zone }) => zone === (location ?? zone));
  const changes = [...new Set(call.names)].map((name): Change => {
    const [orphan, other] = orphans.filter((found) => found.name === name || found.claimedAs === name);
    if (!orphan || other) {
      const cause = `There is ${other ? "more than one" : "no"} orphan named ${name}.`;
      const fix = `--list-orphans shows them.${other ? " Give the VM's own name, and -L ZONE." : ""}`;
      throw new DiagnosticError({ code: "unknown-vm", cause, fix });
    }
    return {
      name,
      plan: { action: "delete", instance: orphan.name, ...describe(orphan) },
      async make(worker) {
        await worker.deleteVm(placeOfInstance(orphan), orphan.id);
        await changeOrphans((known) => known.filter(({ id }) => id !== orphan.id), worker.services);
        return { status: "deleted", id: orphan.id };
      },
    };
  });
  return carryOut("Delete", changes, call);
}

export async function adopt(call: CloudCall): Promise<number> {
  // The roster is read first, or a VM could take the name of a roster host that no command has stored yet.
  if (call.kind === "local") await call.services.fleet.readRoster();
  const options = { acceptsUnknownKey: call.flags.ignoreHostKeys === true, isRemote: call.kind === "cloud" };
  const plan = await planAdoptions(await wantedVms(call), readerOf(call));
  for (const adoption of plan) if (!adoption.isDone) requireHostKey(adoption, options);
  return carryOut(
    "Adopt",
    plan.map((adoption) => changeOf(adoption, options)),
    call,
  );
}

async function wantedVms({ flags, names, config }: CloudCall): Promise<WantedVm[]> {
  const { profile, map, location: zone, as } = flags;
  if (as !== undefined && names.length !== 1) throw usageError("--as takes the name of one VM.");
  if (map === undefined) return [...new Set(names)].map((name) => ({ name, profile, zone, as }));
  if (profile !== undefined) throw usageError("Give either --profile or --map, not both.");
  return (await readMap(map, config.options)).map((vm) => ({ ...vm, zone }));
}

function changeOf(adoption: Adoption, options: AdoptOptions): Change {
  const { id, instance, profile, hostKeys, values, isDone } = adoption;
  if (isDone) return { name: id, plan: { status: "exists" } };
  const vm = { profile: profile.name, instance: instance.name, location: instance.zone, id: instance.id };
  const own = values ? { values: `from ${values.from}` } : { paused: awaitingValues(id) };
  return {
    name: id,
    plan: { action: "adopt", ...vm, host_key: hostKeys[0] ? `from ${hostKeys[0].from}` : "the one it shows", ...own },
    async make(worker) {
      const { host, note } = await adoptVm(adoption, options, worker);
      return { status: "adopted", ...vm, address: host.address, host_key: fingerprint(host.hostKey!), note, ...own };
    },
  };
}

async function carryOut(verb: string, changes: Change[], call: CloudCall): Promise<number> {
  const show = (results: object[]): void =>
    print(call, dictFromPlain(Object.fromEntries(changes.map(({ name }, index) => [name, results[index]]))));
  if (call.flags.dryRun) {
    show(changes.map(({ plan }) => plan));
    return EXIT.ok;
  }
  const wanted = changes.filter((change) => "make" in change);
  if (!(await confirmed(verb, wanted, call))) return EXIT.error;
  const worker = new Worker(stopSignal(), call.services);
  const results = await Promise.all(changes.map(async (change) => change.make?.(worker).catch(failure) ?? change.plan));
  show(results);
  if (worker.signal.aborted) return EXIT.interrupted;
  return results.some((result) => "Error" in result) ? EXIT.error : EXIT.ok;
}

function failure(error: unknown): object {
  if (error instanceof TaskStopped) return { status: "failed", Error: "It was interrupted. Run the command again." };
  if (!isFinalError(error)) throw error;
  return { status: "failed", Error: error.message };
}
