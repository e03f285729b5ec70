import { posix } from "node:path";
import type { TemplateSource } from "../../jinja/environment.ts";
import { Dict } from "../../values/value.ts";
import type { RenderInputs } from "../inputs.ts";
import { copyData } from "../ordered-dict.ts";

/** Salt's defaults for the settings that templates read from `opts`. */
const DEFAULT_OPTIONS = { test: false, saltenv: null, pillarenv: null, renderer: "jinja|yaml" };

/** `opts` is a copy: a template that changes it must not change how the next host is run. */
export function hostVariables({ id, grains, pillar, options }: RenderInputs, environment: string): Dict {
  const opts = new Dict([...Dict.of(DEFAULT_OPTIONS), ...copyData(options), ...Dict.of({ id, grains, pillar })]);
  return Dict.of({ grains, pillar, opts, saltenv: environment });
}

/** With no SLS name, as for a top file, Salt gives only the last part of the path. */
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
