import { dirname } from "node:path";
import { median, range } from "es-toolkit";
import { startSlowLink } from "../../hosts/slow-link.ts";
import { BUILT_COMMAND } from "../../paths.ts";
import { type Bench, raceUnchanged } from "../race.ts";
import { FIFTY_STATES, type Site } from "../site.ts";
import { asRatio, type Row, withSpread } from "../table.ts";
import { timed } from "../tools.ts";

const GUARDS = 5;

/** The fifty states, with more templated files beside their thirty. */
export function withFiles(total: number, site: Site): string[] {
  const top = site.write(`files-${total}/top.sls`, { base: { "*": ["site", "more"] } });
  site.write(`files-${total}/more.sls`, manyFiles(total - 30));
  return [dirname(top), FIFTY_STATES];
}

const manyFiles = (count: number): string => `{% for n in range(${count}) %}
/srv/many-{{ n }}.conf:
  file.managed:
    - source: salt://files/app.conf
    - template: jinja
    - mode: '0644'
    - context: {name: c{{ n }} }
{% endfor %}`;

export async function* latency(bench: Bench): AsyncGenerator<Row> {
  const { site, ours, floor } = bench;
  const [host] = await site.freshHosts(1);
  const link = await startSlowLink(host!, site.keyPair.privateKey, 50);
  try {
    const hosts = [{ ...host!, port: link.port }];
    const times = await raceUnchanged([ours, floor], { hosts, states: [FIFTY_STATES] }, bench);
    const trips: number[] = [];
    for (const states of [[FIFTY_STATES], withFiles(500, site)]) {
      await ours.run({ hosts: [host!], states });
      await ours.run({ hosts, states });
      trips.push(link.roundTrips() - GUARDS);
    }
    yield {
      work: "No change, 50 ms away",
      figure: `${trips[0]} round trips and one for each guard, and ${trips[1]} with 500 files; ${times.against(floor)}`,
      target: "6, and the same",
      isMet: trips[0]! <= 6 && trips[1] === trips[0],
    };
  } finally {
    await link.stop();
  }
}

export async function* scale({ site, ours, runs }: Bench): AsyncGenerator<Row> {
  const sizes = [500, 5000].map((size) => {
    site.write(`states-${size}/site.sls`, manyFiles(size));
    return { size, changing: [] as number[], unchanged: [] as number[] };
  });
  for (const _ of range(runs.slow)) {
    for (const { size, changing, unchanged } of sizes) {
      const work = { hosts: await site.freshHosts(1), states: [`${site.folder}/states-${size}`, FIFTY_STATES] };
      const [first, second] = [await ours.run(work), await ours.run(work)];
      if (first.changes !== size || second.changes !== 0) throw new Error(`${size} states did not converge.`);
      changing.push(first.seconds);
      unchanged.push(second.seconds);
    }
  }
  for (const kind of ["unchanged", "changing"] as const) {
    const [small, large] = sizes.map((measured) => measured[kind]) as [number[], number[]];
    const ratio = median(large) / median(small);
    const figure = `${withSpread(large)} against ${withSpread(small)}, ${asRatio(ratio)}`;
    yield { work: `5,000 states against 500, ${kind}`, figure, target: "12 times", isMet: ratio <= 12 };
  }
}

export async function* version({ runs }: Bench): AsyncGenerator<Row> {
  const [bare, ours]: [number[], number[]] = [[], []];
  for (const _ of range(runs.quick * 3)) {
    bare.push((await timed([process.execPath, "-e", ""])).seconds);
    ours.push((await timed([process.execPath, BUILT_COMMAND, "--version"])).seconds);
  }
  const more = Math.round((median(ours) - median(bare)) * 1000);
  const figure = `${more} ms more than bare Node's ${withSpread(bare)}`;
  yield { work: "`seaspray --version`", figure, target: "60 ms more", isMet: more <= 60 };
}
