import { extracted } from "../archive/extracted.ts";
import { cronStates } from "../cron/states.ts";
import { setenv } from "../environ/setenv.ts";
import { absent } from "../file/absent.ts";
import { append, prepend } from "../file/append.ts";
import { blockreplace } from "../file/blockreplace.ts";
import { comment, uncomment } from "../file/comment.ts";
import { directory } from "../file/directory.ts";
import { find } from "../file/find.ts";
import { keyvalue } from "../file/keyvalue.ts";
import { line } from "../file/line.ts";
import { managed } from "../file/managed.ts";
import { copy, rename } from "../file/move.ts";
import { pathFunctions } from "../file/path-functions.ts";
import { exists, missing, touch } from "../file/presence.ts";
import { readFunctions } from "../file/read-functions.ts";
import { recurse } from "../file/recurse.ts";
import { replace } from "../file/replace.ts";
import { serialize } from "../file/serialize.ts";
import { symlink } from "../file/symlink.ts";
import { writeFunctions } from "../file/write-functions.ts";
import { configSet } from "../git/config.ts";
import { latest } from "../git/latest.ts";
import { hostStates } from "../host/states.ts";
import { iniStates } from "../ini/states.ts";
import { authStates } from "../ssh/auth.ts";
import { knownHostsStates } from "../ssh/known-hosts.ts";
import type { Section } from "./section.ts";

const wholeFiles = [absent, copy, directory, exists, managed, missing, recurse, rename, serialize, symlink, touch];
const edits = [append, blockreplace, comment, keyvalue, line, prepend, replace, uncomment];
const formats = [...authStates, ...cronStates, ...hostStates, ...iniStates, ...knownHostsStates];

export const files: Section = {
  states: [...wholeFiles, ...edits, ...formats, extracted, configSet, latest, setenv],
  functions: [...pathFunctions, ...readFunctions, ...writeFunctions, find],
};
