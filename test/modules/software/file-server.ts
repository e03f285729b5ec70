import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { afterAll, beforeAll } from "vitest";

/** Serves a host's /srv on loopback. `port` is there once the tests start. */
export function useFileServer(host) {
  const server = createServer((request, response) => {
    const path = `${host.root}/srv${decodeURIComponent(request.url.replace(/\?.*/, ""))}`;
    readFile(path).then(
      (bytes) => response.end(bytes),
      () => response.writeHead(404).end(),
    );
  });
  const served = {};
  beforeAll(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    served.port = server.address().port;
  });
  afterAll(() => void server.close());
  return served;
}
