import { once } from "node:events";
import { type AddressInfo, createConnection, createServer, type Socket } from "node:net";
import { hangUp, withLogin } from "../../functions/ssh/log-in.ts";

/** A loopback port in front of a host, which delays what passes and counts round trips. */
export interface SlowLink {
  port: number;
  /** How many the last connection made once it had logged in. */
  roundTrips(): number;
  stop(): Promise<void>;
}

/**
 * The traffic is encrypted, so trips are told by cause: what the client sends is one trip later than the latest reply
 * that it has been given. A bare login with `privateKey` says how many of them the login takes.
 */
export async function startSlowLink(
  host: { address: string; port: number; hostKey: string },
  privateKey: string,
  roundTripMilliseconds: number,
): Promise<SlowLink> {
  const delayed = (step: () => void): unknown => setTimeout(step, roundTripMilliseconds / 2);
  let latest = { asked: 0, answered: 0 };
  const server = createServer({ noDelay: true }, (client) => {
    const trips = (latest = { asked: 0, answered: 0 });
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
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;

  const keys = { privateKeys: [{ label: "key", text: privateKey }], hostKeys: [host.hostKey], acceptUnknownKey: false };
  const access = { address: "127.0.0.1", port, user: "root", timeoutSeconds: 30, ...keys };
  const loginTrips = await withLogin(access, async (client) => {
    hangUp(client, access);
    return latest.answered;
  });
  return {
    port,
    roundTrips: () => latest.answered - loginTrips,
    stop: () => new Promise((resolve) => server.close(() => resolve())),
  };
}
