import {
  ACTS,
  anyValue,
  applyNow,
  askHost,
  defineFunction,
  defineState,
  Dict,
  failureAmong,
  type FactReader,
  proberOf,
  READS,
  reasonOf,
  refusal,
  sh,
  str,
  unchanged,
  z,
} from "../api.ts";
import { type ConfigFile, readConfigFile, saveLines } from "../shared/config-file.ts";
import { withLine } from "../shared/file/lines.ts";
import { ENFORCE, type Mode, modeFact } from "./facts.ts";

const CONFIG = "/etc/selinux/config";
const SETTING = /^\s*SELINUX=\s*(\w*)/;

const MODES: [Mode, RegExp][] = [
  ["Enforcing", /^(e.*|1|on|true)$/i],
  ["Permissive", /^(p.*|0|off|false)$/i],
  ["Disabled", /^d/i],
];

const modeOf = (written: string): Mode | undefined => MODES.find(([, pattern]) => pattern.test(written))?.[0];

function modeAtBoot({ lines }: ConfigFile): Mode | undefined {
  const [written] = lines.flatMap((line) => SETTING.exec(line)?.[1] ?? []);
  return MODES.find(([name]) => name.toLowerCase() === written?.toLowerCase())?.[0];
}

const readConfig = (host: FactReader): Promise<ConfigFile> => readConfigFile(CONFIG, host);
const wantedMode = anyValue.transform(str).describe("enforcing, permissive or disabled.");

export const mode = defineState("selinux.mode", {
  summary: "Sets the mode of SELinux, now and at boot. Turning it on or off takes a reboot.",
  args: z.object({ name: wantedMode }),
  manages: () => [CONFIG],
  probe: (_args, host) => Promise.all([host.read(modeFact()), readConfig(host)]),
  plan({ name }, [live, config]) {
    const wanted = modeOf(name);
    if (!wanted) return refusal(`${name} is not an accepted mode`);
    // A running kernel cannot turn SELinux on or off. Permissive is as near to off as it gets.
    const reachable = live === "Disabled" ? live : wanted === "Disabled" ? "Permissive" : wanted;
    const [atBoot, failed] = [modeAtBoot(config), `Failed to set SELinux to ${wanted} mode`];
    if (!config.bytes) {
      return live === "Disabled" && wanted === live
        ? unchanged("SELinux is already in Disabled mode")
        : refusal(`${failed}: ${CONFIG} does not exist`);
    }
    const stillOff =
      live === "Disabled" && wanted !== live ? `${failed}: it is disabled until the host is rebooted` : "";
    const actions = [
      ...(live === reachable
        ? []
        : [{ run: sh`printf %s ${reachable === "Enforcing" ? "1" : "0"} | cat >${ENFORCE}` }]),
      ...(atBoot === wanted
        ? []
        : [
            saveLines(
              config,
              withLine(config, (line) => SETTING.test(line), `SELINUX=${wanted.toLowerCase()}`),
            ),
          ]),
    ];
    if (actions.length === 0) {
      if (stillOff) return refusal(stillOff);
      return unchanged(
        live === wanted
          ? `SELinux is already in ${wanted} mode`
          : "SELinux is permissive, and will be disabled at the next boot",
      );
    }
    const old = live === wanted ? (atBoot ?? null) : live;
    return {
      actions,
      preview: () => ({
        result: null,
        comment: `SELinux mode is set to be changed to ${wanted}`,
        changes: Dict.of({ old, new: wanted }),
      }),
      conclude(replies) {
        const failure = failureAmong(replies);
        if (failure) return { result: false, comment: `${failed}: ${reasonOf(failure)}` };
        if (stillOff)
          return { result: false, comment: stillOff, changes: Dict.of({ old: atBoot ?? null, new: wanted }) };
        return {
          result: true,
          comment: `SELinux has been set to ${wanted} mode`,
          changes: Dict.of({ old, new: reachable }),
        };
      },
    };
  },
});

export const modeFunctions = [
  defineFunction("selinux.getenforce", {
    ...READS,
    summary: "The mode of SELinux: Enforcing, Permissive or Disabled.",
    args: z.object({}),
    run: (_args, context) => askHost(context, modeFact()),
  }),
  defineFunction("selinux.getconfig", {
    ...READS,
    summary: "The mode that SELinux will have after a boot, or None.",
    args: z.object({}),
    run: async (_args, context) => modeAtBoot(await readConfig(proberOf(context))) ?? null,
  }),
  defineFunction("selinux.setenforce", {
    ...ACTS,
    summary: "Sets the mode of SELinux, now and at boot, and gives the mode in force.",
    args: z.object({ mode: wantedMode }),
    async run(args, context) {
      await applyNow(mode, { name: args.mode }, context);
      return askHost(context, modeFact());
    },
  }),
];
