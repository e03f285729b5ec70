import { posix } from "node:path";
import type { TemplateSource } from "../../jinja/environment.ts";
import { deepCopy } from "../../values/copy.ts";
import { LazyDict } from "../../values/lazy-dict.ts";
import { Dict } from "../../values/value.ts";
import type { RenderInputs } from "../inputs.ts";

/** Salt's defaults for the settings that templates read from `opts`. */
export const DEFAULT_OPTIONS = Dict.of({
  // Formulas read these to learn what they may call, and we offer what a masterless salt-call does.
  __cli: "salt-call",
  __role: "minion",
  file_client: "local",
  test: false,
  saltenv: null,
  pillarenv: null,
  renderer: "jinja|yaml",
  state_top: "top.sls",
  hash_type: "sha256",
  master: "salt",
  user: "root",
  config_dir: "/etc/salt",
  conf_file: "/etc/salt/minion",
  cachedir: "/var/cache/salt/minion",
  pki_dir: "/etc/salt/pki/minion",
});

/** Builds `opts` as a copy, because a template that changes it must not change how the next host is run. */
export function optsOf({ id, grains, pillar, options }: RenderInputs): Dict {
  return new LazyDict([...DEFAULT_OPTIONS, ...deepCopy(options), ...Dict.of({ id, grains, pillar })], (key) => {
    if (key === undefined && grains instanceof LazyDict) grains.requireWhole();
  });
}

export function hostVariables(inputs: RenderInputs, environment: string): Dict {
  return Dict.of({ grains: inputs.grains, pillar: inputs.pillar, opts: optsOf(inputs), saltenv: environment });
}

/**
 * Returns `sls` and the variables about the file's path. With no SLS name, as for a top file, Salt gives only the last
 * part of the path.
 */
export function slsVariables({ name, origin }: TemplateSource, sls: string): Dict {
  const path = sls ? name : posix.basename(name);
  const folder = folderOf(path);
  return Dict.of({
    sls,
    tplpath: origin,
    ...pathVariables(path, folder),
    slspath: folder,
    slsdotpath: folder.replaceAll("/", "."),
    slscolonpath: folder.replaceAll("/", ":"),
    sls_path: folder.replaceAll("/", "_"),
  });
}

export function pathVariables(tplfile: string, folder: string): Record<string, string> {
  return { tplfile, tpldir: folder || ".", tpldot: folder.replaceAll("/", ".") };
}

export function folderOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}
