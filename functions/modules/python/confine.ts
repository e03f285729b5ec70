/**
 * What Python on a host may have us do. The host may be hostile, so everything that its Python asks for, and every state
 * that its Python declares, gets a context that reaches that host alone and holds no credential.
 */
import { memoize, pick } from "es-toolkit";
import { type Catalog, LazyRegistry } from "../../engine/catalog.ts";
import type { HostSession } from "../../engine/context.ts";
import { EMPTY_TREE } from "../../ports/file-tree.ts";
import { type CallContext, DiagnosticError, Dict, str } from "../api.ts";
import { catalog as builtIn } from "../loader/registry.ts";
import { isPython } from "./definitions.ts";

const words = (text: string): Set<string> => new Set(text.split(/\s+/));

/** Whole modules and single functions. A new built-in module is out of reach until it is listed here. */
const ALLOWED = {
  functions: words(`acl aliases alternatives apache augeas chroot cmd config cp cron defaults dig disk dnsutil docker
    environ file filter firewalld git gpg group hashutil hosts http ini ipset iptables kmod log logrotate lvm match mount
    mysql netaddress network nftables nginx npm pip pkg postgres rabbitmq random selinux service shadow slsutil ssh status
    supervisord sys sysctl sysfs system test timezone user webutil x509
    grains.equals grains.filter_by grains.get grains.has_value grains.item grains.items grains.ls
    pillar.data pillar.fetch pillar.filter_by pillar.get pillar.item pillar.items pillar.keys pillar.ls pillar.obfuscate
    pillar.raw saltutil.refresh_grains saltutil.refresh_modules saltutil.refresh_pillar saltutil.sync_all
    state.apply state.high state.id_exists state.show_low_sls state.show_sls state.single state.sls state.sls_exists
    state.sls_id state.template state.template_str`),
  states: words(`acl alias alternatives apache apache_conf apache_module apache_site archive augeas blockdev cmd cron
    debconf docker_container docker_image docker_network docker_volume environ file firewalld git gpg group host http ini
    ipset iptables kmod locale logrotate loop lvm module mount mysql_database mysql_grants mysql_user nftables npm pip pkg
    pkgrepo postgres_cluster postgres_database postgres_extension postgres_group postgres_initdb postgres_language
    postgres_privileges postgres_schema postgres_tablespace postgres_user rabbitmq_plugin rabbitmq_policy rabbitmq_user
    rabbitmq_vhost rsync saltutil selinux service ssh_auth ssh_known_hosts supervisord sysctl sysfs test timezone user
    virtualenv webutil x509`),
};

/** The settings of `master` that shape a render or a state, and hold no secret. The host's own settings are all shown. */
const SHOWN_SETTINGS =
  /^(jinja_\w+|state_\w+|renderer\w*|pillar_(merge_lists|source_merging_strategy|raise_on_missing)|saltenv|pillarenv|lock_saltenv|test|failhard|hash_type|backup_mode|allow_undefined|nodegroups)$/;

function barred(what: string): DiagnosticError {
  return new DiagnosticError({
    code: "barred-to-host",
    cause: `Python on a host may not ${what}, because it may use only what acts on that host alone.`,
    fix: "Do that in a Jinja SLS file or in pillar, and pass the result in.",
  });
}

const catalogs = new WeakSet<Catalog>();

/** Keeps every name, so that a test for a function finds it and its call is then refused by name. */
const confinedCatalog = memoize(
  (catalog: Catalog): Catalog => {
    const limited = <Definition>(
      kind: "states" | "functions",
      all: LazyRegistry<Definition>,
      refusing: (definition: Definition, refuse: () => never) => Definition,
    ): LazyRegistry<Definition> => {
      const load = async (name: string): Promise<Definition> => {
        const definition = (await all.load(name))!;
        const isListed = ALLOWED[kind].has(name) || ALLOWED[kind].has(name.replace(/\..*/s, ""));
        // The tree's TypeScript runs with our own rights, so a host must not choose its arguments.
        if (isPython(definition) || (isListed && definition === (await builtIn[kind].load(name)))) return definition;
        return refusing(definition, () => {
          throw barred(`use ${name}`);
        });
      };
      return new LazyRegistry(all.names.map((name) => [name, () => load(name)] as const));
    };
    const confined = {
      ...catalog,
      functions: limited("functions", catalog.functions, (one, call) => ({ ...one, call })),
      states: limited("states", catalog.states, (one, probe) => ({ ...one, probe, onWatch: undefined })),
    };
    catalogs.add(confined);
    return confined;
  },
  { cache: new WeakMap() as Map<Catalog, Catalog> },
);

/** A session is copied field by field, so that whatever is added to sessions is out of reach until it is listed here. */
function confinedSession(session: HostSession, shown: (options: Dict) => Dict): HostSession {
  return {
    ...pick(session, ["id", "jobId", "attempt", "assignedGrains", "assignedPillar", "isRequested", "hostOptions"]),
    ...pick(session, ["stateDir", "journal", "signal", "log", "shell", "login", "secrets"]),
    revision: {
      states: session.revision.states,
      pillar: EMPTY_TREE,
      sources: EMPTY_TREE,
      options: shown(session.revision.options),
    },
    gpgKey: () => Promise.reject(barred("have text decrypted")),
    onPeer: () => Promise.reject(barred("have another host do work")),
  };
}

export function confine(context: CallContext, pillar = (): Promise<Dict> => context.pillar()): CallContext {
  const { session, catalog, options } = context;
  if (catalogs.has(catalog)) return context;
  const shown = (all: Dict): Dict =>
    new Dict([...all].filter(([key]) => SHOWN_SETTINGS.test(str(key)) || session.hostOptions?.has(key)));
  return context.restricted({
    session: confinedSession(session, shown),
    catalog: confinedCatalog(catalog),
    options: shown(options),
    pillar,
    setGrain: () => Promise.reject(barred("set a grain")),
    emit(event) {
      if (!event.tag.startsWith("salt/state_result/")) throw barred("send an event");
      context.emit(event);
    },
    withOverrides(overrides) {
      // Pillar's top file may choose by these, and would then give the host the secrets of another.
      if (overrides.pillar?.size || (overrides.pillarenv ?? undefined) !== undefined)
        throw barred("have pillar rendered with pillar= or pillarenv=");
      return confine(context.withOverrides(overrides), pillar);
    },
  });
}

/** Throws unless a state that Python on the host has declared is one that it may use. */
export async function requireAllowedState(name: string, catalog: Catalog): Promise<void> {
  if ((await confinedCatalog(catalog).states.load(name)) !== (await catalog.states.load(name)))
    throw barred(`declare ${name}`);
}
