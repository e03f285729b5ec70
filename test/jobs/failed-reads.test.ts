import { expect, test, vi } from "vitest";
import { Mine } from "../../functions/hosts/mine.ts";
import { sliceContext } from "../../functions/jobs/run/slice-context.ts";
import { mentions } from "../../functions/language/sls/tree.ts";
import { catalogOf } from "../../functions/modules/loader/registry.ts";
import { TreePython } from "../../functions/modules/python/tree-python.ts";
import { newWorld } from "../support/world.ts";

const FILES = { "states/_modules/own.ts": "export {};", "states/_grains/own.py": "", "secrets/token": "hunter2" };
const EVERY_HOST = { target: "*", targetType: "glob" };

const cases = [
  ["the unfinished runs", ({ store }) => [store, "query"], ({ slice }) => slice.unfinishedRuns()],
  ["the current revision", ({ store }) => [store, "get"], ({ slice }) => slice.isRevisionCurrent()],
  ["the mine's hosts", ({ store }) => [store, "query"], ({ mine }) => mine.read(EVERY_HOST, "test.ping")],
  ["a secret", ({ secrets }) => [secrets, "read"], ({ secretCache }) => secretCache.read("token")],
  ["a secret that is absent", ({ secrets }) => [secrets, "read"], ({ secretCache }) => secretCache.read("other")],
  ["a tree's own modules", ({ states }) => [states, "file"], ({ states }) => catalogOf(states)],
  ["a tree's Python", ({ states }) => [states, "file"], ({ states }) => TreePython.of(states)],
  ["a tree's text", ({ states }) => [states, "file"], ({ states }) => mentions(states, "schedule")],
];

test.for(cases)("a failed read of %s is made again, and a good one is kept", async ([, portOf, read]) => {
  const { services } = await newWorld({ files: FILES });
  const revision = await services.revisions.current();
  const parts = {
    ...services,
    states: { ...revision.states },
    slice: sliceContext({ revision: revision.id }, services),
    mine: new Mine(revision, {}, undefined, services),
  };
  const port = vi.spyOn(...portOf(parts)).mockImplementationOnce(() => {
    throw new Error("UNAVAILABLE");
  });
  await expect(read(parts)).rejects.toThrow("UNAVAILABLE");
  const answer = await read(parts);
  port.mockClear();
  expect(await read(parts)).toEqual(answer);
  expect(port).not.toHaveBeenCalled();
});
