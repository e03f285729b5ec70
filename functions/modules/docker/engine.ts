/**
 * The `docker` functions and the `docker_*` states. This file reaches the Engine, always through the host's `docker`
 * command. `settings.ts` turns a container's arguments into the Engine's terms, `drift.ts` compares those with a
 * container, and `endpoints.ts` does both for its networks.
 */
import { attempt } from "es-toolkit";
import { loadJson } from "../../language/values/json.ts";
import {
  type Action,
  type CallContext,
  type Command,
  Dict,
  type FactReader,
  fail,
  failureAmong,
  isTruthy,
  type Plan,
  type Prober,
  reasonOf,
  sh,
  str,
  type Value,
  type z,
} from "../api.ts";
import { type Fault, needing, orFault, outputOf } from "../shared/programs.ts";

/**
 * Sends its input to the Engine's API, and prints the reply. The Engine cancels a request whose connection is closed
 * for writing, so the input is held open until the reply has ended.
 */
const exchange = (docker: Command): Command => sh`folder=$(mktemp -d) && mkfifo "$folder/in" || exit
  ${docker} system dial-stdio <"$folder/in" &
  exec 7>"$folder/in"; rm -r "$folder"; cat >&7; wait $!`;

export const pathOf = (kind: string, name: string): string =>
  `/${kind}/${encodeURIComponent(name).replaceAll("%2F", "/")}`;

export class Engine {
  readonly #docker: Command;
  readonly #since: Date;

  constructor(
    url: string,
    private readonly context: CallContext,
  ) {
    this.#docker = url ? sh`docker --host ${url}` : sh`docker`;
    this.#since = context.now();
  }

  /** The seconds since the state or the function began. */
  elapsed(): number {
    return (this.context.now().getTime() - this.#since.getTime()) / 1000;
  }

  /** The `docker` command, with these arguments. */
  command(...words: string[]): Command {
    return sh`${this.#docker} ${words}`;
  }

  action(...words: string[]): Action {
    return { run: this.command(...words) };
  }

  /** Makes a request whose body, with any secrets in it, travels on stdin. It prints the body of the reply. */
  post(path: string, body: object): Action {
    const json = JSON.stringify(body);
    const head = `POST ${path} HTTP/1.0\r\nHost: docker\r\nContent-Type: application/json\r\n`;
    const stdin = Buffer.from(`${head}Content-Length: ${Buffer.byteLength(json)}\r\n\r\n${json}`);
    return { run: this.#request(sh``), stdin };
  }

  /** Reads from the API. Gives null if there is no such object. */
  async get(path: string, host: FactReader): Promise<Value> {
    return loadJson(await this.#getText(path, host));
  }

  /** Reads the parts of an object that a schema names. Gives undefined if there is no such object. */
  async read<Schema extends z.ZodType>(
    path: string,
    schema: Schema,
    host: FactReader,
  ): Promise<z.output<Schema> | undefined> {
    const text = await this.#getText(path, host);
    // The reply may hold secrets, so no error quotes it.
    const [error, found] = attempt(() => schema.nullable().parse(JSON.parse(text)));
    return error ? fail(`Docker's answer to ${path} is not understood.`) : (found ?? undefined);
  }

  #getText(path: string, host: FactReader): Promise<string> {
    const asking = this.#request(
      sh`'HTTP/1.'?' 404'*'"message":"'*[Nn]'o such '* | 'HTTP/1.'?' 404'*'"message":"network '*) echo null ;;`,
    );
    return outputOf("ask Docker", sh`printf %s ${`GET ${path} HTTP/1.0\r\nHost: docker\r\n\r\n`} | ${asking}`, host);
  }

  #request(otherCases: Command): Command {
    return sh`(${needing("docker")}; reply=$(${exchange(this.#docker)}) || exit
      body() { printf '%s\n' "$reply" | tr -d '\r' | sed '1,/^$/d'; }
      case $reply in
        'HTTP/1.'?' 2'*) body ;;
        ${otherCases}
        *) body | sed 's/^{"message":"\(.*\)"}$/\1/' >&2; exit 1 ;;
      esac)`;
  }
}

export async function settingOf(name: string, context: CallContext, kwargs = new Dict()): Promise<Value> {
  return (await context.call({ function: "config.option", args: [name], kwargs }, { environment: "base" })).value;
}

export async function engineOf(context: CallContext): Promise<Engine> {
  if (isTruthy(await settingOf("docker.machine", context)))
    fail("The setting docker.machine is not supported.", "Set docker.url.");
  const url = str((await settingOf("docker.url", context)) ?? "");
  // Salt's library also takes these forms, which the command does not.
  return new Engine(url.replace(/^(?:http\+)?unix:\/+/, "unix:///").replace(/^http:/, "tcp:"), context);
}

/** Makes a state's probe, which gives the Engine with what `look` found, or why the Engine could not be asked. */
export async function surveying<Found extends object>(
  host: Prober,
  look: (engine: Engine) => Promise<Found>,
): Promise<(Found & { engine: Engine }) | Fault> {
  const engine = await engineOf((await host.turn()).context);
  return orFault(look(engine).then((found) => ({ ...found, engine })));
}

/** Makes a plan whose `conclude` is reached only if all its actions succeed. */
export function planOf(actions: Action[], failure: string, rest: Pick<Plan, "preview" | "conclude" | "next">): Plan {
  return {
    ...rest,
    actions,
    conclude(replies, host) {
      const failed = failureAmong(replies);
      return failed ? { result: false, comment: `${failure}: ${reasonOf(failed)}` } : rest.conclude(replies, host);
    },
  };
}
