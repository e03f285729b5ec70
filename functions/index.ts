import { http } from "@google-cloud/functions-framework";
import { once } from "es-toolkit";
import { cloudPorts } from "./adapters/cloud-ports.ts";
import { Fleet, type Services } from "./fleet/fleet.ts";
import { FUNCTION_TOPICS } from "./triggers/deployment.ts";
import { pushFunction, structuredLog } from "./triggers/push-function.ts";

const project = process.env.SEASPRAY_PROJECT;
if (!project) throw new Error("Set SEASPRAY_PROJECT to the ID of the Google Cloud project.");

const services = once((): Services => {
  const ports = cloudPorts(project, structuredLog);
  return { ...ports, fleet: new Fleet(ports) };
});

for (const [name, topics] of Object.entries(FUNCTION_TOPICS)) http(name, pushFunction(topics, services));
