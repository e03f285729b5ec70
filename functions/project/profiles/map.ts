import { dirname, resolve } from "node:path";
import { DiagnosticError, type Position } from "../../errors/diagnostic.ts";
import { didYouMean } from "../../errors/suggest.ts";
import { renderRoster } from "../../language/sls/render.ts";
import type { LoadedYaml } from "../../language/sls/yaml/load.ts";
import { str } from "../../language/values/repr.ts";
import { Dict, type Value } from "../../language/values/value.ts";
import { asMapping, readLocalText, resolvePath, shownPath } from "../config-files.ts";

/** One VM of a salt-cloud map file. */
export interface MappedVm {
  name: string;
  profile: string;
  /** Profile keys for this VM alone. */
  overrides: Dict;
  /** VMs that must be ready before this one is made. */
  requires: string[];
  at?: Position;
}

const wrong = (at: Position | undefined, cause: string, fix?: string): DiagnosticError =>
  new DiagnosticError({ code: "bad-map", at, cause, fix });

/** Reads a map file, and gives each VM after those that it requires. */
export async function readMap(path: string, options: Dict): Promise<MappedVm[]> {
  return ordered(await listMap(resolve(path), options, new Set()));
}

/** Does the same for a map that is in no file of this machine, and so can include none. */
export function vmsOfMap(loaded: LoadedYaml, origin: string): MappedVm[] {
  const map = asMapping(loaded, origin);
  if (map.entries.has("include")) throw wrong(map.positionOf("include"), '"include" is not supported in this map.');
  return ordered(
    [...map.entries].flatMap(([profile, listed]) => vmsOf(str(profile), listed, loaded, map.positionOf(profile))),
  );
}

function ordered(listed: readonly MappedVm[]): MappedVm[] {
  const vms = new Map<string, MappedVm>();
  for (const vm of listed) {
    if (vms.has(vm.name)) throw wrong(vm.at, `"${vm.name}" is in the map twice.`);
    vms.set(vm.name, vm);
  }
  return inOrder(vms);
}

async function listMap(path: string, options: Dict, seen: Set<string>): Promise<MappedVm[]> {
  if (seen.has(path)) return [];
  seen.add(path);
  const file = shownPath(path);
  const loaded = await renderRoster(readLocalText(path), file, options);
  const map = asMapping(loaded, file);
  const vms: MappedVm[] = [];
  for (const [profile, listed] of map.entries) {
    if (profile !== "include") vms.push(...vmsOf(str(profile), listed, loaded, map.positionOf(profile)));
    else
      for (const other of listOf(listed))
        vms.push(...(await listMap(resolvePath(other, dirname(path)), options, seen)));
  }
  return vms;
}

/** A profile maps to a name, to a mapping of names to overrides, or to a list of either. */
function vmsOf(profile: string, listed: Value, loaded: LoadedYaml, at: Position | undefined): MappedVm[] {
  if (listed === null) return [];
  if (Array.isArray(listed))
    return listed.flatMap((item, index) => vmsOf(profile, item, loaded, loaded.positionOf(listed, BigInt(index))));
  if (!(listed instanceof Dict)) return [{ name: str(listed), profile, overrides: new Dict(), requires: [], at }];
  return Array.from(listed, ([name, written]) => {
    const position = loaded.positionOf(listed, name) ?? at;
    const keys = written ?? new Dict();
    if (!(keys instanceof Dict))
      throw wrong(position, `The settings of "${str(name)}" must be a mapping.`, "Indent them below the VM's name.");
    const overrides = new Dict([...keys].filter(([key]) => key !== "requires"));
    return { name: str(name), profile, overrides, requires: listOf(keys.get("requires") ?? null), at: position };
  });
}

function listOf(written: Value): string[] {
  return [written ?? []].flat().map((item) => str(item));
}

function inOrder(vms: Map<string, MappedVm>): MappedVm[] {
  const placed = new Set<MappedVm>();
  const place = (vm: MappedVm, waiting: string[]): void => {
    if (placed.has(vm)) return;
    const chain = [...waiting, vm.name];
    if (waiting.includes(vm.name)) throw wrong(vm.at, `These VMs require one another: ${chain.join(", ")}.`);
    for (const name of vm.requires) {
      const required = vms.get(name);
      if (!required)
        throw wrong(
          vm.at,
          `"${vm.name}" requires "${name}", which is not in the map.`,
          didYouMean(name, [...vms.keys()]),
        );
      place(required, chain);
    }
    placed.add(vm);
  };
  for (const vm of vms.values()) place(vm, []);
  return [...placed];
}
