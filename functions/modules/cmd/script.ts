import { basename } from "node:path/posix";
import { renderTemplate, variablesFrom } from "../../language/sls/render.ts";
import { type Action, type CallContext, type Command, Dict, dict, sh, templateEngine, text, z } from "../api.ts";
import { requireSaltUrl } from "../cp/tree-functions.ts";
import { type Launch, launch } from "./launch.ts";

export const scriptSource = text.pipe(
  z.string().regex(/^salt:\/\//, "must start with salt://, since other sources are not supported"),
);

export const scriptOptions = z.object({
  args: text.nullish().describe("The script's arguments, as a shell reads them."),
  template: templateEngine.optional().describe("Render the script with jinja or py."),
  context: dict.nullish().describe("Variables for the template."),
  defaults: dict.nullish().describe("Variables for the template, which context overrides."),
});

export interface Script {
  bytes: Buffer;
  /** A folder that does not exist yet, for the script's time on the host. */
  folder: string;
  name: string;
  /** The program that reads it, in place of the one that its first line names. */
  interpreter?: string;
}

export const scriptFolder = (context: CallContext): string => `/tmp/seaspray-${context.draw().toString("hex", 0, 16)}`;

/** What Salt reports for a script that is not in the tree. */
export const notCached = (): Dict => Dict.of({ pid: 0n, retcode: 1n, stdout: "", stderr: "", cache_error: true });

/** Reads a script from the tree, or returns undefined if it has no such file. `extras` are more template variables. */
export async function loadScript(
  source: string,
  options: z.output<typeof scriptOptions>,
  { context, environment, extras }: { context: CallContext; environment: string; extras: Dict },
): Promise<Script | undefined> {
  const place = requireSaltUrl(source, environment);
  const file = context.session.revision.states.file(place.environment, place.path);
  if (!file) return undefined;
  const given = new Dict([...(options.defaults ?? []), ...(options.context ?? [])]);
  const variables = new Dict([...extras, ...variablesFrom(given, options.template)]);
  const content = options.template
    ? await renderTemplate(await context.renderInputs(), place, variables, options.template)
    : await file.read();
  return {
    bytes: Buffer.from(content),
    folder: scriptFolder(context),
    name: basename(place.path),
  };
}

/**
 * Builds one request that writes the script, runs it and removes it. `args` is a line for a shell, or a list of words.
 */
export function launchScript(
  script: Script,
  args: string | string[],
  options: Omit<Launch, "command">,
): { request: Launch; action: Action } {
  const { bytes, folder } = script;
  const path = `${folder}/${script.name}`;
  const interpreter = script.interpreter ? sh`${script.interpreter}` : interpreterOf(bytes);
  const command = `${sh`${interpreter ?? []} ${path}`.text} ${typeof args === "string" ? args : sh`${args}`.text}`;
  const request = { ...options, command, isBareScript: !interpreter };
  const { run, stdin = Buffer.alloc(0) } = launch(request);
  const staged = sh`mkdir -m 711 ${folder} || exit
    (umask 077; dd bs=1 count=${String(bytes.length)} 2>/dev/null >${path}) && chmod 500 ${path} && {
      ${options.runas ? sh`chown -- ${options.runas} ${path} 2>/dev/null` : []}
      (${run})
    }
    code=$?; rm -rf ${folder}; exit $code`;
  return { request, action: { run: staged, stdin: Buffer.concat([bytes, stdin]) } };
}

/**
 * Reads a script's interpreter from its `#!` line. Naming it lets the script run where /tmp is mounted noexec. A binary
 * needs none and gets an empty command. Text with no such line gets undefined.
 */
function interpreterOf(bytes: Buffer): Command | undefined {
  const head = bytes.subarray(0, 256).toString();
  const [, program, argument] = /^#![ \t]*([^ \t\n]+)[ \t]*([^\n]*?)[ \t]*(?:\n|$)/.exec(head) ?? [];
  if (program) return sh`${program} ${argument || []}`;
  return head.includes("\0") ? sh`` : undefined;
}
