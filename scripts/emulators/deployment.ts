import { fileURLToPath } from "node:url";
import { PubSub } from "@google-cloud/pubsub";
import getPort from "get-port";
import { TOPICS } from "../../functions/ports/bus.ts";
import { FUNCTION_TOPICS } from "../../functions/triggers/deployment.ts";
import { startKept } from "./kept-process.ts";
import { startPushRelay } from "./push-relay.ts";

export interface DeploymentOptions {
  project: string;
  /** For the functions, beyond this process's own, which must already name the emulators. */
  env?: NodeJS.ProcessEnv;
  onLog: (line: string) => void;
}

export interface Deployment {
  pubsub: PubSub;
  /** Resolves when any function's process ends. */
  ended: Promise<unknown>;
  /** What Cloud Scheduler does once a minute. */
  tick(periodSeconds: number): Promise<unknown>;
  stop(): Promise<void>;
}

const FUNCTION_SERVER = fileURLToPath(new URL("function-server.js", import.meta.url));

/** The cloud wiring on the emulators: the topics, each bundled function in its own process, and their subscriptions. */
export async function deployOnEmulators({ project, env, onLog }: DeploymentOptions): Promise<Deployment> {
  const pubsub = new PubSub({ projectId: project });
  await Promise.all(Object.values(TOPICS).map((topic) => pubsub.createTopic(topic)));
  const functions = await Promise.all(
    Object.entries(FUNCTION_TOPICS).map(async ([name, topics]) => {
      const port = await getPort({ host: "127.0.0.1" });
      const server = await startKept([FUNCTION_SERVER, name, String(port)], {
        name: `The ${name} function`,
        ready: /^Serving/,
        env: { ...process.env, ...env, SEASPRAY_PROJECT: project },
        onLine: (line) => onLog(`${name}: ${line}`),
      });
      const relays = await Promise.all(
        topics.map((topic) => startPushRelay(pubsub, topic, `http://127.0.0.1:${port}/${topic}`)),
      );
      return { server, relays };
    }),
  );
  return {
    pubsub,
    ended: Promise.race(functions.map(({ server }) => server.ended)),
    tick: (periodSeconds) => pubsub.topic(TOPICS.tick).publishMessage({ json: { periodSeconds } }),
    async stop() {
      await Promise.all(functions.flatMap(({ relays }) => relays.map((stopRelay) => stopRelay())));
      await Promise.all([pubsub.close(), ...functions.map(({ server }) => server.stop())]);
    },
  };
}
