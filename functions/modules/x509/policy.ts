/** Signing policies, and the signing of a certificate by another host. */
import { join } from "node:path/posix";
import { pick } from "es-toolkit";
import { compileTarget } from "../../language/match/target.ts";
import { configValue, mappingAt } from "../../language/sls/options.ts";
import { loadYaml } from "../../language/sls/yaml/load.ts";
import { whenLoaded } from "../../language/values/lazy-dict.ts";
import {
  type Action,
  bindArguments,
  type CallContext,
  Dict,
  fail,
  partsOf,
  proberOf,
  runNow,
  runOrFail,
  sh,
  str,
  type Value,
} from "../api.ts";
import { held } from "../shared/file/content.ts";
import { writeFile } from "../shared/file/write.ts";
import { algorithmFor, CERTIFICATE, type Certificate } from "./format/documents.ts";
import { nameParts } from "./format/names.ts";
import { load } from "./inputs.ts";
import { type Signer, signerOf } from "./keys.ts";
import { fileBytes } from "./managed-document.ts";
import { type Signing, signingArguments } from "./signing.ts";
import { partsOfSubject } from "./subject.ts";

const POLICIES = "x509_signing_policies";

/** The settings that name the CA's own files and secrets. Only its policy may give them, and they stay on the CA. */
const OF_THE_CA = ["signing_private_key", "signing_private_key_passphrase", "copypath", "prepend_cn"];
/** The settings that name the files of the host that asks, which another host's policy must not choose. */
const OF_THE_ASKER = ["ca_server", "private_key", "public_key", "csr", "append_certs"];

/** Prints the minion's settings that hold policies. Many trees have a state put them there. */
const READ_MINION_FILES = sh`for file in /etc/salt/minion /etc/salt/minion.d/*.conf; do
    if grep -qs ${`^${POLICIES}`} "$file"; then cat "$file" || exit; printf '\0'; fi
  done`;

/** Finds a policy in pillar, or else in the settings, or else in the host's own files of settings. */
async function policyOf(name: string, context: CallContext): Promise<Dict> {
  const { options, pillar } = await context.renderInputs();
  const named = (policies: Value | undefined): Value | undefined =>
    policies instanceof Dict ? policies.get(name) : undefined;
  const inFiles = async (): Promise<Value | undefined> => {
    const last = partsOf(Buffer.from(await runNow(READ_MINION_FILES, context))).at(-1);
    const settings = last && loadYaml(last, { file: "the settings in /etc/salt" }).value;
    return settings instanceof Dict ? mappingAt(settings, POLICIES).get(name) : undefined;
  };
  const written = named(pillar.get(POLICIES)) ?? named(configValue(POLICIES, options, pillar)) ?? (await inFiles());
  if (!written) fail(`There is no ${POLICIES}:${name} in pillar, in the settings or in /etc/salt.`);
  return new Dict([written].flat().flatMap((part) => (part instanceof Dict ? [...part] : [])));
}

function parsed(name: string, policy: Dict): Partial<Signing> {
  const settings = new Dict([...policy].filter(([key]) => key !== "minions"));
  const { bound } = bindArguments(`The signing policy ${name}`, { args: signingArguments }, [], settings);
  return pick(bound, settings.keys().map(str) as (keyof Signing)[]);
}

/** Gives the ID of the host that signs, if that is another. */
export const remoteCaOf = ({ ca_server: id }: Signing, { session }: CallContext): string | undefined =>
  id && id !== session.id ? id : undefined;

function onCa(
  id: string,
  question: Value,
  work: (ca: CallContext) => Promise<Value>,
  { session }: CallContext,
): Promise<Value> {
  return (session.onPeer ?? fail(`ca_server needs the host ${id}, which this command does not reach.`))(
    id,
    question,
    work,
  );
}

/** Gives what another host may know of a policy, with the CA's certificate in place of its path. */
async function publicPolicy(name: string, ca: CallContext): Promise<Dict> {
  const policy = await policyOf(name, ca);
  const foreign = OF_THE_ASKER.find((key) => policy.has(key));
  if (foreign) fail(`A policy for other hosts cannot have ${foreign}.`);
  const written = parsed(name, policy).signing_cert ?? fail(`The signing policy ${name} has no signing_cert.`);
  const pem = fileBytes(CERTIFICATE, [(await load(CERTIFICATE, written, proberOf(ca))).whole], "pem").toString();
  return new Dict([...policy].filter(([key]) => !OF_THE_CA.includes(str(key)))).set("signing_cert", pem);
}

/** As in Salt, `minions` is a compound target if it has an `@`, and otherwise a glob. */
async function isPermitted(minions: Value | undefined, context: CallContext): Promise<boolean> {
  if (minions === undefined) return true;
  const matcher = compileTarget(str(minions), str(minions).includes("@") ? "compound" : "glob", {});
  const host = { id: context.session.id, grains: await context.trustedGrains(), pillar: await context.pillar() };
  return whenLoaded(() => matcher.matches(host));
}

/** Lays the signing policy, if one is named, over the arguments. */
export async function withPolicy<Given extends Signing>(given: Given, context: CallContext): Promise<Given> {
  const { signing_policy: name, ca_server: server } = given;
  if (!name) return server ? fail("With ca_server, give a signing_policy.") : given;
  const remote = remoteCaOf(given, context);
  const written = remote
    ? ((await onCa(remote, ["policy", name], (ca) => publicPolicy(name, ca), context)) as Dict)
    : await policyOf(name, context);
  if (server && !(await isPermitted(written.get("minions"), context)))
    fail(`The signing policy ${name} of ${server} is not for this host.`);
  const policy = parsed(name, written);
  return { ...given, ...(remote && { copypath: undefined }), ...policy, subject: policySubject(given, policy) };
}

function policySubject(given: Signing, policy: Partial<Signing>): Signing["subject"] {
  const [own, fixed, parts] = [given.subject, policy.subject, partsOfSubject(policy)];
  if (fixed === undefined) return parts.size > 0 ? new Dict([...partsOfSubject(given), ...parts]) : own;
  if (own instanceof Dict && fixed instanceof Dict) return new Dict([...own, ...fixed]);
  return Array.isArray(own) && Array.isArray(fixed) ? [...fixed, ...own] : fixed;
}

/** Makes a signer whose key is on another host, and never leaves it. */
export function remoteSigner(
  id: string,
  name: string,
  issuer: Certificate,
  digest: string,
  context: CallContext,
): Signer {
  const signOn = async (ca: CallContext, body: Buffer): Promise<string> => {
    const policy = parsed(name, await policyOf(name, ca));
    const written = policy.signing_private_key ?? fail(`The signing policy ${name} has no signing_private_key.`);
    const signer = await signerOf({ written, passphrase: policy.signing_private_key_passphrase }, digest, ca);
    const certificate = signer.publicKey.equals(issuer.publicKey) && CERTIFICATE.parse(await signer.sign(body));
    if (!certificate) fail("Signing private key does not match the certificate's public key");
    const copy = copying(policy, certificate);
    if (copy) await runOrFail(ca, copy, `Could not write a copy in ${policy.copypath}`);
    return certificate.whole.toString("base64");
  };
  return {
    publicKey: issuer.publicKey,
    algorithm: algorithmFor(issuer.publicKey, digest),
    sign: async (body) =>
      Buffer.from(
        str(await onCa(id, ["sign", name, body.toString("base64")], (ca) => signOn(ca, body), context)),
        "base64",
      ),
  };
}

export function copying(
  { copypath, prepend_cn: prepends }: Partial<Signing>,
  { subject, serial, whole }: Certificate,
): Action | undefined {
  const common = prepends && nameParts(subject).get("CN");
  const name = `${common ? `${str(common).replaceAll("/", "_")}-` : ""}${serial.toString(16)}.crt`;
  return copypath
    ? writeFile({ path: join(copypath, name), content: held(fileBytes(CERTIFICATE, [whole], "pem")) })
    : undefined;
}
