import { expect, test } from "vitest";
import { fixesIn } from "../../../functions/modules/pkg/advisories.ts";
import { listingIn } from "../../../functions/modules/pkg/groups.ts";

test.each([
  [
    "dnf 5",
    "Id                   : a\nMandatory packages   : one\n                     : two\nDefault packages     : three\n",
  ],
  ["yum", "\nGroup: A\n Group-Id: a\n Mandatory Packages:\n   =one\n    two\n Default Packages:\n   +three\n"],
])("a group is read as %s lists it", (_title, output) => {
  expect(Object.fromEntries(listingIn(output))).toEqual({
    "mandatory packages": ["one", "two"],
    "default packages": ["three"],
  });
});

test.each([
  ["dnf 4", "i SA-2024:1 Important/Sec. lib-a-2:1.5-1.el9_4.x86_64\n"],
  [
    "dnf 5",
    "Name      Type Severity Package Issued\nSA-2024:1 security None lib-a-2:1.5-1.el9_4.x86_64 2024-04-19 21:20:20\n",
  ],
])("an advisory is read as %s lists it", (_title, output) => {
  expect(fixesIn(output)).toEqual([{ advisory: "SA-2024:1", name: "lib-a", version: "2:1.5-1.el9_4" }]);
});
