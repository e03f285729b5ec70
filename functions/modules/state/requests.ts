/** The functions that stage a state run on a host, so that somebody can look at its dry run and then carry it out. */
import { STATE_FOLDER } from "../../engine/journal/state-folder.ts";
import { dictFromStored, toStoredJson } from "../../language/values/stored-json.ts";
import {
  ACTS_WITHOUT_COMMANDS,
  anyValue,
  type CallContext,
  defineFunction,
  Dict,
  fail,
  READS_PILLAR,
  runNow,
  runOrFail,
  sh,
  text,
  WithRetcode,
  z,
} from "../api.ts";
import { askedDryRun } from "./dry-run.ts";
import { APPLIES, stateApply } from "./functions.ts";

const FILE = sh`${STATE_FOLDER}/requests`;

async function requestsOn(context: CallContext): Promise<Dict> {
  return dictFromStored((await runNow(sh`[ ! -e ${FILE} ] || cat ${FILE}`, context)) || "{}");
}

/** A request holds the call's pillar and the diffs of files, so only the login may read it. */
async function save(requests: Dict, context: CallContext): Promise<void> {
  const run = sh`(umask 077; mkdir -p ${STATE_FOLDER} && cat >${FILE}.$$ && mv -f ${FILE}.$$ ${FILE})`;
  await runOrFail(context, { run, stdin: Buffer.from(toStoredJson(requests)) }, "Could not save the request");
}

const requestName = text.default("default").describe("The request's name.");
const anyName = z.object({ name: text.nullish().describe("One request. All of them when omitted.") });

export const requestFunctions = [
  defineFunction("state.request", {
    ...APPLIES,
    summary: "Makes a dry run of state.apply, and keeps the call on the host for state.run_request.",
    args: z.object({ mods: anyValue.default(null).describe("As for state.apply."), name: requestName }),
    takesExtra: { kwargs: true },
    async run({ mods, name }, context, { kwargs }) {
      const tried = (await stateApply.call([mods], new Dict(kwargs).set("test", true), context)) as WithRetcode;
      if (!(tried.value instanceof Dict)) return tried;
      await save((await requestsOn(context)).set(name, Dict.of({ test_run: tried.value, mods, kwargs })), context);
      return tried;
    },
  }),
  defineFunction("state.check_request", {
    ...READS_PILLAR,
    summary: "The requests that wait on the host, each with its dry run.",
    args: anyName,
    async run({ name }, context) {
      const requests = await requestsOn(context);
      return name ? (requests.get(name) ?? fail(`There is no request called ${name}.`)) : requests;
    },
  }),
  defineFunction("state.clear_request", {
    ...ACTS_WITHOUT_COMMANDS,
    summary: "Drops requests without carrying them out.",
    args: anyName,
    async run({ name }, context) {
      const requests = name ? await requestsOn(context) : new Dict();
      if (name && !requests.delete(name)) return false;
      await save(requests, context);
      return true;
    },
  }),
  defineFunction("state.run_request", {
    ...APPLIES,
    summary: "Carries out a request, with the tree as it is now.",
    args: z.object({ name: requestName }),
    takesExtra: { kwargs: true },
    async run({ name }, context, { kwargs }) {
      const requests = await requestsOn(context);
      const request = requests.get(name);
      if (!(request instanceof Dict)) return new Dict();
      const kept = [...(request.get("kwargs") as Dict)].filter(([key]) => key !== "test");
      const call = { function: stateApply.name, kwargs: new Dict([...kept, ...kwargs]) };
      const outcome = await stateApply.call([request.get("mods")!], call.kwargs, context);
      if (!askedDryRun(call) && requests.delete(name)) await save(requests, context);
      return outcome;
    },
  }),
];
