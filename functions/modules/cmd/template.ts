import { renderTemplate } from "../../language/sls/render.ts";
import { type CallContext, Dict, templateEngine } from "../api.ts";

export const commandTemplate = templateEngine
  .refine((engine) => engine !== "py", 'must be "jinja", since a command in py is not supported')
  .optional()
  .describe("Render the command and cwd with jinja.");

export async function rendered(
  command: string | string[],
  cwd: string | null | undefined,
  context: CallContext,
  environment?: string,
): Promise<{ command: string | string[]; cwd?: string | null }> {
  const inputs = await context.renderInputs();
  const render = (text: string): Promise<string> =>
    renderTemplate(inputs, { environment, text, origin: "the command" }, new Dict(), "jinja");
  const words: string[] = [];
  for (const word of [command].flat()) words.push(await render(word));
  return { command: Array.isArray(command) ? words : words[0]!, cwd: cwd && (await render(cwd)) };
}
