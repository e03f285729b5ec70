import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TOPICS } from "../../../functions/ports/bus.ts";
import { newCloudWorld } from "./cloud-world.ts";

const STATE = "acme\nevil:\n  cmd.run: [name: touch $HOME/evil]";

async function worldWith(files) {
  const world = await newCloudWorld();
  await world.push({ "states/vm.sls": "ok: test.nop", ...files });
  return Object.assign(world, {
    async order(name, pillar) {
      await world.send(TOPICS.provision, { ...world.message(name, "create", [name]), pillar });
      return world.answers(name)[0];
    },
    pathOn: (name, file) => join(world.homeOf(name), file),
  });
}

test("an order's pillar that is printed unquoted does not become a state", async () => {
  const world = await worldWith({ "states/vm.sls": "a:\n  test.nop:\n  - name: {{ pillar.customer }}" });
  const answer = await world.order("web-a", { customer: STATE });
  expect(answer).toMatchObject({ status: "failed", cause: expect.stringContaining("did not compile") });
  expect(existsSync(world.pathOn("web-a", "evil"))).toBe(false);
});

test("a peer's pillar that comes through the mine does not become a state", async () => {
  const world = await worldWith({
    "pillar/top.sls": "base: {web-a: [mine]}",
    "pillar/mine.sls": "mine_functions: {owner: {mine_function: pillar.get, key: customer}}",
    "states/peers.sls": "a:\n  test.nop:\n  - name: {{ salt['mine.get']('web-a', 'owner')['web-a'] }}",
  });
  await world.order("web-a", { customer: STATE });
  await world.order("web-b");
  expect(await world.job("web-b", "state.apply", ["peers"])).toEqual({
    "web-b": [expect.stringMatching(/peers\.sls:3.*request-injection/)],
  });
  expect(existsSync(world.pathOn("web-b", "evil"))).toBe(false);
});

test.each([
  ["contents: {{ ('Hello ' ~ pillar.customer) | json }}", undefined],
  ["contents: [Hello, {{ pillar.customer | json }}]", undefined],
  ["contents_pillar: [customer, customer]", undefined],
  ["contents: {{ 'Hello {{ who }}' | json }}, context: {who: {{ pillar.customer | json }} }", "Hello {{ 6 * 7 }}\n"],
])("an order's pillar is not run as Jinja: %s", async (args, written) => {
  const world = await worldWith({});
  const path = world.pathOn("web-a", "motd");
  await world.order("web-a", { customer: "{{ 6 * 7 }}" });
  await world.push({ "states/motd.sls": `${path}: {file.managed: [template: jinja, ${args}]}` });
  const returned = await world.job("web-a", "state.apply", ["motd"]);
  expect(existsSync(path) ? readFileSync(path, "utf8") : undefined).toBe(written);
  expect(JSON.stringify(returned).includes("would be read as Jinja")).toBe(!written);
});
