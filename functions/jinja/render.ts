import type { Dict } from "../values/value.ts";
import type { Environment, Rendered, TemplateSource } from "./environment.ts";

/** Rejects with a DiagnosticError for any mistake in a template. `variables` reach imports only `with context`. */
export declare function render(template: TemplateSource, variables: Dict, environment?: Environment): Promise<Rendered>;
