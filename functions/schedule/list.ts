import { z } from "zod";
import { flag } from "../engine/arguments.ts";
import { dictFromStored } from "../fleet/stored-json.ts";
import { dumpYaml } from "../sls/yaml/dump.ts";
import { Dict } from "../values/value.ts";
import { defineScheduleFunction } from "./define.ts";

const listArguments = z.object({
  show_all: flag.default(false),
  show_disabled: flag.default(true),
  where: z.literal("opts", "is supported only as opts").nullish(),
  return_yaml: flag.default(true),
});

export const list = defineScheduleFunction(listArguments, (args, { coverage }) => ({
  writes: [],
  returnFor(host) {
    const shown = coverage
      .filter(({ hosts }) => hosts.has(host))
      .map(({ schedule }) => schedule.data)
      .filter(({ name, dueAt }) => (args.show_all || !name.startsWith("__")) && (args.show_disabled || dueAt));
    const schedule = new Dict(shown.map(({ name, options }) => [name, dictFromStored(options).set("saved", true)]));
    return args.return_yaml ? dumpYaml(Dict.of({ schedule }), { flowStyle: false, sortKeys: true }) : schedule;
  },
}));
