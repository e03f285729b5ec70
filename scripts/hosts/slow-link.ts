import { once } from "node:events";
import { type AddressInfo, createConnection, createServer, type Socket } from "node:net";
import { hangUp, withLogin } from "../../functions/ssh/log-in.ts";
import { type DemoHost, type DemoHostOptions, startDemoHost } from "./demo-host.ts";

/** A loopback port in front of a host, which delays what passes and counts round trips. */
export interface SlowLink {
  port: number;
  /** How many the last connection made once it had logged in. */
  roundTrips(): number;
  stop(): Promise<void>;
}

/** A link that counts all of its traffic, with the logins. */
export interface Delay extends Pick<SlowLink, "port" | "stop"> {
  /** How many round trips each connection has made, oldest first. */
  trips(): number[];
}

/** A bare login with `privateKey` says how many of a connection's round trips the login takes. */
export async function startSlowLink(
  host: { address: string; port: number; hostKey: string },
  privateKey: string,
  roundTripMilliseconds: number,
): Promise<SlowLink> {
  const delay = await startDelay(host, roundTripMilliseconds);
  const latest = (): number => delay.trips().at(-1)!;
  const keys = { privateKeys: [{ label: "key", text: privateKey }], hostKeys: [host.hostKey], acceptUnknownKey: false };
  const access = { address: "127.0.0.1", port: delay.port, user: "root", timeoutSeconds: 30, ...keys };
  const loginTrips = await withLogin(access, async (client) => {
    hangUp(client, access);
    return latest();
  });
  return { ...delay, roundTrips: () => latest() - loginTrips };
}

/**
 * The traffic is encrypted, so trips are told by cause: what the client sends is one trip later than the latest reply
 * that it has been given.
 */
async function startDelay(
  host: { address: string; port: number },
  roundTripMilliseconds: number,
  at = { address: "127.0.0.1", port: 0 },
): Promise<Delay> {
  const delayed = (step: () => void): unknown => setTimeout(step, roundTripMilliseconds / 2);
  const connections: { asked: number; answered: number }[] = [];
  const server = createServer({ noDelay: true }, (client) => {
    const trips = { asked: 0, answered: 0 };
    connections.push(trips);
    const remote = createConnection({ host: host.address, port: host.port, noDelay: true });
    const pass = (from: Socket, to: Socket, tripOf: () => number, arrival: keyof typeof trips): void => {
      from.on("error", () => {}).on("close", () => delayed(() => to.end()));
      from.on("data", (data) => {
        const trip = tripOf();
        delayed(() => {
          if (!to.writable) return;
          trips[arrival] = trip;
          to.write(data);
        });
      });
    };
    pass(client, remote, () => trips.answered + 1, "asked");
    pass(remote, client, () => trips.asked, "answered");
  });
  await once(server.listen(at.port, at.address), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    trips: () => connections.map(({ answered }) => answered),
    stop: () => new Promise((resolve) => server.close(() => resolve())),
  };
}

/** Starts a demo host that is reached at its `address` and `port` only through a delay. */
export async function startFarHost(
  { address, port, ...options }: DemoHostOptions & { address: string; port: number },
  roundTripMilliseconds: number,
): Promise<DemoHost & Delay> {
  const host = await startDemoHost(options);
  const delay = await startDelay(host, roundTripMilliseconds, { address, port });
  return { ...host, ...delay, address, stop: () => host.stop().then(() => delay.stop()) };
}
