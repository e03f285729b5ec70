/** Reads containers, images and networks from the Engine. */
import { type FactReader, z } from "../api.ts";
import { type Engine, pathOf } from "./engine.ts";

const fields = z.record(z.string(), z.unknown());
export type Fields = z.output<typeof fields>;

const texts = z.array(z.string()).nullish();
const mapping = z.record(z.string(), z.string()).nullish();

const endpointSchema = z.looseObject({
  IPAMConfig: z
    .object({ IPv4Address: z.string().optional(), IPv6Address: z.string().optional(), LinkLocalIPs: texts })
    .nullish(),
  EndpointID: z.string().optional(),
  Aliases: texts,
  Links: texts,
  DriverOpts: mapping,
});
export type Endpoint = z.output<typeof endpointSchema>;

const containerSchema = z.object({
  Id: z.string(),
  Name: z.string(),
  Image: z.string(),
  State: z.object({ Running: z.boolean(), Paused: z.boolean(), Restarting: z.boolean(), ExitCode: z.number() }),
  Config: fields,
  HostConfig: fields,
  NetworkSettings: z.object({ Networks: z.record(z.string(), endpointSchema).nullish() }),
});
export type Container = z.output<typeof containerSchema>;

const imageSchema = z.object({ Id: z.string(), RepoTags: texts, Config: fields.nullish() });
export type Image = z.output<typeof imageSchema>;

const poolSchema = z.object({
  Subnet: z.string(),
  IPRange: z.string().optional(),
  Gateway: z.string().optional(),
  AuxiliaryAddresses: mapping,
});
export type Pool = z.output<typeof poolSchema>;

const networkSchema = z.looseObject({
  Name: z.string(),
  Options: mapping,
  IPAM: z.object({ Driver: z.string(), Options: mapping, Config: z.array(poolSchema).nullish() }),
});
export type Network = z.output<typeof networkSchema>;

/** The Engine also finds an object by the start of its ID, so a name such as "db" could lead to another's. */
const isMeant = (name: string, actual: string): boolean =>
  actual.replace(/^\//, "") === name.replace(/^\//, "") || /^[\da-f]{12,}$/.test(name);

export async function containerNamed(name: string, engine: Engine, host: FactReader): Promise<Container | undefined> {
  const found = await engine.read(`${pathOf("containers", name)}/json`, containerSchema, host);
  return found && isMeant(name, found.Name) ? found : undefined;
}

export async function networkNamed(name: string, engine: Engine, host: FactReader): Promise<Network | undefined> {
  const found = await engine.read(pathOf("networks", name), networkSchema, host);
  return found && isMeant(name, found.Name) ? found : undefined;
}

export const imageNamed = (name: string, engine: Engine, host: FactReader): Promise<Image | undefined> =>
  engine.read(`${pathOf("images", name)}/json`, imageSchema, host);

const summarySchema = z.object({
  Id: z.string(),
  Names: z.array(z.string()),
  NetworkSettings: z.object({ Networks: fields.nullish() }),
});

export async function listContainers(
  all: boolean,
  engine: Engine,
  host: FactReader,
): Promise<z.output<typeof summarySchema>[]> {
  return (await engine.read(`/containers/json?all=${all}`, z.array(summarySchema), host)) ?? [];
}

export function stateOf({ State }: Container): "paused" | "running" | "stopped" {
  return State.Paused ? "paused" : State.Running ? "running" : "stopped";
}
