import type { Catalog } from "../../engine/catalog.ts";
import type { CallContext, HostSession, Revision } from "../../engine/context.ts";
import { DiagnosticError } from "../../errors/diagnostic.ts";
import { nodegroupsOf } from "../../hosts/select-hosts.ts";
import { compileTarget } from "../../language/match/target.ts";
import type { Selection } from "../../language/sls/high.ts";
import type { RenderInputs, SaltFunctions } from "../../language/sls/inputs.ts";
import { Problems } from "../../language/sls/problems.ts";
import { Dict } from "../../language/values/value.ts";
import { createContext, HostCall } from "../../modules/loader/host-context.ts";
import { EMPTY_TREE } from "../../ports/file-tree.ts";
import { checkMine } from "./calls.ts";
import { asMistake, asWarning, INTRINSIC, type Remark } from "./findings.ts";
import { readOn } from "./guesses.ts";
import { NEEDS_HOST } from "./hosts.ts";
import { checkPillarSchedule } from "./schedules.ts";
import { type Examination, examineStates } from "./states.ts";
import { lackingIn } from "./unread-files.ts";

/** One host's grains and pillar, ready for states to be examined against. */
export class HostCheck {
  readonly inputs: RenderInputs;

  private constructor(
    inputs: RenderInputs,
    private readonly modules: Catalog,
    readonly remarks: Remark[],
    readonly pillarRenders: boolean,
  ) {
    this.inputs = { ...inputs, salt: namingHostCalls(inputs.salt), warn: (found) => remarks.push(asWarning(found)) };
  }

  /** `isPillarWhole` is false if a setting that we do not support would have added to the pillar. */
  static async of(session: HostSession, modules: Catalog, isPillarWhole: boolean): Promise<HostCheck> {
    const contextOf = (revision: Revision): CallContext =>
      createContext(new HostCall({ ...session, revision }, modules));
    const problems = new Problems();
    const inputs = await problems.attempt(() => contextOf(session.revision).renderInputs());
    if (inputs) {
      const remarks = [...checkPillarSchedule(inputs, modules), ...(await checkMine(inputs)).map(asWarning)];
      return new HostCheck(inputs, modules, remarks, isPillarWhole);
    }

    const bare = await contextOf(withoutPillar(session.revision)).renderInputs();
    return new HostCheck(bare, modules, problems.found.map(asMistake), false);
  }

  /** Tests the host against a compound target. It counts as a match if the target needs pillar that does not render. */
  matches(target: string): boolean {
    const nodegroups = nodegroupsOf(this.inputs.options);
    const { needs, matches } = compileTarget(target, "compound", { nodegroups });
    return (needs.pillar && !this.pillarRenders) || matches(this.inputs);
  }

  async examine(selection: Selection): Promise<Examination> {
    const first = await examineStates(this.inputs, selection, this.modules);
    const { unread, ...examination } = await readOn(first, this.inputs.salt, (salt) =>
      examineStates({ ...this.inputs, salt, warn() {} }, selection, this.modules),
    );
    examination.remarks.push(...(await lackingIn(unread, examination.remarks, this.inputs.files, this.modules)));
    if (this.pillarRenders) return examination;
    return {
      ...examination,
      ready: 0,
      remarks: examination.remarks.filter(({ code }) => INTRINSIC.test(code)),
    };
  }
}

export function withoutPillar(revision: Revision): Revision {
  return { ...revision, pillar: EMPTY_TREE, options: new Dict(revision.options).set("ext_pillar", []) };
}

function namingHostCalls(salt: SaltFunctions): SaltFunctions {
  return {
    ...salt,
    async call(name, ...rest) {
      try {
        return await salt.call(name, ...rest);
      } catch (error) {
        if (!(error instanceof DiagnosticError) || error.diagnostics[0]?.code !== NEEDS_HOST) throw error;
        throw new DiagnosticError({
          code: NEEDS_HOST,
          cause: `${name} needs the host, so the rest of this file is checked only for what Seaspray lacks.`,
        });
      }
    },
  };
}
