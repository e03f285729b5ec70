import { defineState, Dict, named, type Plan, refusal, sh, unchanged, type z } from "../api.ts";
import { accessArguments, checkoutArguments, word } from "./arguments.ts";
import { addressOf, askingCheckout, type Found, inspect, scriptFor, unlessProblem } from "./checkout.ts";
import { planScript } from "./run.ts";

const args = accessArguments.extend({
  target: checkoutArguments.shape.target,
  branch: word.optional().describe("The branch or tag to have checked out."),
});
type Arguments = z.output<typeof args>;

export const cloned = defineState("git.cloned", {
  summary: "Clones a repository once, and keeps it on a branch. It never fetches.",
  args,
  unsupported: ["password"],
  manages: ({ target }) => [{ path: target, coversRoot: true }],
  probe(given, host) {
    const { target, branch } = given;
    // The tag is passed off as the remote's HEAD, which unlike any other revision may be missing.
    const lookUp = branch
      ? sh`${askingCheckout(target, "HEAD", [`refs/tags/${branch}`])} | sed 's|refs/tags/||'`
      : sh`:`;
    return inspect({ ...given, rev: "HEAD", remote: "origin", submodules: false }, lookUp, host);
  },
  plan: (given, found) => named(addressOf(given).url, unlessProblem(found.problem, decide(given, found))),
});

/** `tag` is the commit of the tag that has the branch's name, if there is one. */
function decide(given: Arguments, { checkout, goal: tag, isOccupied }: Found): Plan {
  const { target, branch } = given;
  if (!checkout)
    return isOccupied ? refusal(`Target '${target}' exists, and is not a git repository`) : planClone(given);
  const exists = `Repository already exists at ${target}`;
  if (branch === undefined) return unchanged(exists);
  if (checkout.branch ? checkout.branch === branch : tag?.commit === checkout.commit)
    return unchanged(`${exists} and is checked out to branch '${branch}'`);
  const script = sh`cd ${target} && if git rev-parse -q --verify ${branch} >/dev/null; then git checkout -q ${branch} --
    else git checkout -q -b ${branch} ${`origin/${branch}`} --; fi || ! echo ${`Failed to change branch to '${branch}'`} >&2`;
  const changes = Dict.of({ branch: Dict.of({ old: checkout.branch || "HEAD", new: branch }) });
  return planScript(scriptFor(given, script), { comment: `Branch would be changed to '${branch}'`, changes }, () => ({
    comment: `Branch changed to '${branch}'`,
    changes,
  }));
}

function planClone(given: Arguments): Plan {
  const { target, branch } = given;
  const { url } = addressOf(given);
  const script = scriptFor(given, sh`git clone -q ${branch ? ["--branch", branch] : []} -- ${url} ${target}`);
  const place = `to ${target}${branch ? ` with branch '${branch}'` : ""}`;
  const changes = Dict.of({ new: `${url} => ${target}` });
  return planScript(script, { comment: `${url} would be cloned ${place}`, changes }, () => ({
    comment: `${url} cloned ${place}`,
    changes,
  }));
}
