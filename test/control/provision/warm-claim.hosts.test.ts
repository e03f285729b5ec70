import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { range } from "es-toolkit";
import { expect, test } from "vitest";
import { countingReader } from "../../../functions/cli/dashboard/counting-store.ts";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { startFarHost } from "../../../scripts/hosts/slow-link.ts";
import { PATIENTLY } from "../../support/folder.ts";
import { newCloudWorld } from "./cloud-world.ts";

const FILES = 30;

/** A pool of one member, which is reached through a link that counts round trips. */
async function farPool(profileKeys = {}) {
  const guests = [];
  const startHost = async (vm) => (guests.push(await startFarHost(vm, 20)), guests.at(-1));
  const cloud = await newCloudWorld({}, {}, { startHost });
  const folder = join(cloud.folder.path, "app");
  await cloud.push({
    "states/vm.sls": `{% for number in range(${FILES}) %}
${folder}/{{ number }}: {file.managed: [contents: "{{ pillar.get('customer', 'nobody') }}", makedirs: True]}
{% endfor %}`,
  });
  await cloud.pushProfile({ pool: 1 }, profileKeys);
  for (const seconds of [0, 60]) await cloud.tickAfter(seconds);
  return { cloud, member: guests[0], folder };
}

test("a claim whose pillar changes 30 files makes one login, and few round trips and calls to the store", async () => {
  const { cloud, member, folder } = await farPool();
  const { store, clock } = cloud.services;
  const reader = countingReader(store);
  const counts = { commits: 0, conflicts: 0, writes: 0 };
  const commit = async (writes) => {
    const versions = await store.commit(writes);
    counts[versions ? "commits" : "conflicts"]++;
    counts.writes += writes.length;
    return versions;
  };
  // The claim is over long before any lease is renewed.
  const sleep = async (milliseconds, signal) => milliseconds > 1000 && !signal.aborted && once(signal, "abort");
  const earlier = member.trips().length;
  await cloud.publish(TOPICS.provision, cloud.message("r", "create", ["web-a"]));
  await cloud.deliver(cloud.queue.shift(), {
    ...cloud.services,
    store: { ...reader, commit },
    clock: { ...clock, sleep },
  });

  expect(cloud.answers("r")).toMatchObject([{ status: "created", warm: true }]);
  for (const number of range(FILES)) expect(readFileSync(join(folder, `${number}`), "utf8")).toBe("of-r.\n");
  const trips = member.trips().slice(earlier);
  expect(trips).toHaveLength(1);
  // It makes 16, with the login. On a busy machine, a reply may come between two requests that do not wait for it.
  expect(trips[0]).toBeLessThanOrEqual(19);
  expect({ reads: reader.reads, ...counts }).toEqual({ reads: 24, commits: 14, conflicts: 0, writes: 29 });
  await expect.poll(() => member.connections(), PATIENTLY).toBe(0);
});

test("the login is closed when the claim runs no states", async () => {
  const { cloud, member } = await farPool({ deploy: false });
  expect(await cloud.request("r", "create", ["web-a"])).toMatchObject([{ status: "created", warm: true }]);
  await expect.poll(() => member.connections(), PATIENTLY).toBe(0);
});
