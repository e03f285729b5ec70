import { readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { subscribeHandlers, tickUntilStopped } from "../functions/cli/local-service.ts";
import { stderrLog } from "../functions/cli/log.ts";
import { type LocalServices, localServices } from "../functions/cli/workspace.ts";
import { settlePools } from "../functions/control/provision/pool/settle.ts";
import type { SeasprayEvent } from "../functions/events/events.ts";
import { TOPICS } from "../functions/ports/bus.ts";
import { readConfig } from "../functions/project/config.ts";
import { ProjectFiles } from "../functions/project/project-files.ts";
import { DemoProject } from "./demo-project.ts";
import { BUILT_COMMAND, ROOT } from "./paths.ts";
import { runScript } from "./run-script.ts";

const NAMES = ["web-1", "web-2", "web-3"];
const PATIENCE_MILLISECONDS = 60_000;

await runScript(async (onExit) => {
  const project = new DemoProject("demo");
  const simulator = await project.startSimulator({ bootMilliseconds: 0, latencyMilliseconds: 100 });
  onExit(() => simulator.stop());
  project.writeProfiles(simulator, { web: NAMES.length });
  Object.assign(process.env, { COMPUTE_EMULATOR_HOST: simulator.endpoint, METADATA_SERVER_DETECTION: "none" });

  // What `seaspray serve` does, here in this process so that the demo can publish on its bus.
  const services = localServices(new ProjectFiles(() => readConfig({ configDir: project.folder })), {}, stderrLog({}));
  const stop = new AbortController();
  subscribeHandlers(stop.signal, services);
  const serving = tickUntilStopped(stop.signal, services);
  onExit(() => {
    stop.abort("the demo has ended.");
    return serving;
  });

  const show = async (...words: string[]): Promise<void> => {
    console.log(`$ seaspray ${words.map((word) => (word.includes("*") ? `'${word}'` : word)).join(" ")}`);
    console.log(await project.seaspray(...words, ...(process.stdout.isTTY ? ["--force-color"] : [])));
  };

  heading("1. A warm pool boots three VMs (simulated) and applies states/ to each over SSH");
  await settlePools(stop.signal, services);
  await show("cloud", "--list-pools");

  heading("2. A provision event claims them, and applies the customer's pillar");
  await provision(
    { requestId: "demo-create", action: "create", names: NAMES, pillar: { customer: "example" } },
    "created",
    services,
  );

  heading("3. Applying the states again finds nothing to change");
  await show("*", "state.apply", "--state-output=terse");

  heading("4. A file drifts, and a schedule repairs it");
  const motd = join(project.hostsFolder, "web-2/etc/motd");
  writeFileSync(motd, "Somebody changed this by hand.\n");
  console.log(`${relative(ROOT, motd)} now says:\n${readFileSync(motd, "utf8")}`);
  const repair = events(
    services,
    1,
    ({ tag, data }) => tag.endsWith("/ret/web-2") && data.schedule === "apply" && data.status !== "skipped",
  );
  await show("*", "schedule.add", "apply", "function=state.apply", "seconds=2", "--out=txt");
  const [{ data: repaired }] = (await repair) as [SeasprayEvent];
  await project.seaspray("*", "schedule.purge");
  await show("run", "jobs.lookup_jid", String(repaired.jid), "--state-output=terse");
  if (!repaired.success) throw new Error("The scheduled run failed.");
  console.log(`With nobody running a command, it now says:\n${readFileSync(motd, "utf8")}`);

  heading("5. An orchestration applies the states to one host, checks it, and then goes on to the others");
  await show("run", "state.orchestrate", "orch.release", "--state-output=terse");

  heading("6. Another event destroys a VM");
  await provision({ requestId: "demo-destroy", action: "destroy", names: NAMES.slice(-1) }, "destroyed", services);

  heading("7. Another file drifts, a dry run finds it, and the status says so");
  writeFileSync(join(project.hostsFolder, "web-1/etc/motd"), "So was this.\n");
  await project.seaspray("*", "state.apply", "test=True");
  await show("status");

  heading("What to try next");
  console.log(`  ./${relative(ROOT, BUILT_COMMAND)} -c ${relative(ROOT, project.folder)} dashboard    the demo's results, in a browser
  npm run emulate    the same on Google's Firestore and Pub/Sub emulators (needs Java)
  npm link           then, in a folder with a roster and states/:  seaspray -i '*' state.apply test=True`);
});

function heading(title: string): void {
  console.log(`\n== ${title}\n`);
}

async function provision(
  order: { names: string[]; [field: string]: unknown },
  expected: string,
  services: LocalServices,
): Promise<void> {
  const message = JSON.stringify({ ...order, profile: "web" });
  console.log(`${TOPICS.provision} <- ${message}`);
  const answered = events(
    services,
    order.names.length,
    ({ tag }) => tag.startsWith("salt/cloud/") || tag === "seaspray/refused",
  );
  const startedAt = Date.now();
  await services.bus.publish(TOPICS.provision, message);
  for (const { tag, requestId, data } of await answered) {
    const { address, warm, cause } = data;
    console.log(`${TOPICS.events}    -> ${tag} ${JSON.stringify({ requestId, address, warm, cause })}`);
    if (!tag.endsWith(`/${expected}`)) throw new Error(`The VMs were not ${expected}.`);
  }
  console.log(`${order.names.length} ${expected} in ${((Date.now() - startedAt) / 1000).toFixed(1)} s.`);
}

/** The next `count` events that are `wanted`. */
function events(
  { bus }: LocalServices,
  count: number,
  wanted: (event: SeasprayEvent) => boolean,
): Promise<SeasprayEvent[]> {
  const seen: SeasprayEvent[] = [];
  return new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("The demo waited in vain for an event.")), PATIENCE_MILLISECONDS).unref();
    bus.subscribe(TOPICS.events, ({ text }) => {
      const event = JSON.parse(text) as SeasprayEvent;
      if (seen.length < count && wanted(event) && seen.push(event) === count) resolve(seen);
    });
  });
}
