import { attempt, isEqual, isPlainObject } from "es-toolkit";
import { dumpJson } from "../../language/values/json.ts";
import { type Action, defineState, Dict, dict, integer, text, unchanged, z } from "../api.ts";
import { Fault, orFault, runas } from "../shared/programs.ts";
import { changingBroker, type Definitions, definitionsOn, telling } from "./control.ts";

type Policy = Definitions["policies"][number];

export const policyArguments = z.object({
  vhost: text.default("/").describe("The virtual host."),
  name: text.describe("The policy."),
  pattern: text.describe("The regular expression for the names that it applies to."),
  definition: z
    .union([text, dict.transform((settings) => dumpJson(settings))], "must be a mapping, or JSON")
    .refine((json) => isPlainObject(attempt((): unknown => JSON.parse(json))[1]), "must be a JSON object")
    .describe("What it sets, as a mapping or as JSON."),
  priority: integer.default(0).describe("The policy with the highest applies."),
  runas,
  apply_to: text.nullish().describe("queues, exchanges or all. Left alone when omitted."),
});
type Wanted = z.output<typeof policyArguments>;

export function settingPolicy({ vhost, name, pattern, definition, priority, apply_to, runas: user }: Wanted): Action {
  const options = [`--vhost=${vhost}`, `--priority=${priority}`, `--apply-to=${apply_to ?? "all"}`];
  return telling(user, ["set_policy", ...options, "--", name, pattern, definition]);
}

export const policyNamed = (found: Definitions, { vhost, name }: Pick<Wanted, "vhost" | "name">): Policy | undefined =>
  found.policies.find((policy) => policy.vhost === vhost && policy.name === name);

/** Describes a policy as Salt does, with text for every value. */
export const describePolicy = (policy: Policy): Dict =>
  Dict.of({
    pattern: policy.pattern,
    apply_to: policy["apply-to"],
    definition: JSON.stringify(policy.definition),
    priority: String(policy.priority),
  });

function differences(wanted: Wanted, policy: Policy): string[] {
  const isRight = {
    Pattern: policy.pattern === wanted.pattern,
    Definition: isEqual(policy.definition, JSON.parse(wanted.definition)),
    Applyto: !wanted.apply_to || policy["apply-to"] === wanted.apply_to,
    Priority: policy.priority === wanted.priority,
  };
  return Object.entries(isRight).flatMap(([part, right]) => (right ? [] : [part]));
}

export const policyStates = [
  defineState("rabbitmq_policy.present", {
    summary: "Sets a RabbitMQ policy.",
    args: policyArguments,
    probe: (args, host) => orFault(definitionsOn(args.runas, host)),
    plan(args, found) {
      const label = `Policy ${args.vhost} ${args.name}`;
      if (found instanceof Fault) return found.pending(`${label} is set to be created`);
      const policy = policyNamed(found, args);
      const wrong = policy && differences(args, policy);
      if (wrong?.length === 0) return unchanged(`${label} is already present`);
      const action = settingPolicy({ ...args, apply_to: args.apply_to ?? policy?.["apply-to"] });
      const changes = Dict.of({ old: policy ? describePolicy(policy) : new Dict(), new: wrong ?? args.name });
      const done = policy ? "updated" : "created";
      return changingBroker([action], changes, `${label} is set to be ${done}`, `${label} was ${done}`);
    },
  }),
  defineState("rabbitmq_policy.absent", {
    summary: "Removes a RabbitMQ policy.",
    args: policyArguments.pick({ name: true, vhost: true, runas: true }),
    probe: (args, host) => orFault(definitionsOn(args.runas, host)),
    plan({ name, vhost, runas: user }, found) {
      const label = `Policy '${vhost} ${name}'`;
      if (found instanceof Fault) return found.pending(`${label} will be removed.`);
      if (!policyNamed(found, { vhost, name })) return unchanged(`${label} is not present.`);
      const action = telling(user, ["clear_policy", `--vhost=${vhost}`, "--", name]);
      return changingBroker([action], Dict.of({ old: name, new: "" }), `${label} will be removed.`, "Deleted");
    },
  }),
];
