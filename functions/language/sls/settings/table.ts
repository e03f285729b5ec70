/**
 * This folder says which of Salt's settings are honoured, refused or of no bearing. Start here, with every setting of
 * Salt's master and minion, and every key that its modules read as one. The readers in `../options.ts` take only
 * honoured names, `refusals.ts` enforces the refused ones, and docs/settings.md is generated from all three lists. A
 * key that is in none of them is the user's own data, for `config.get`.
 */

const words = (text: string): string[] => text.split(/\s+/);

export const HONOURED = [
  {
    names: ["file_roots", "pillar_roots"],
    note: "The trees. A root may be a glob. The environment `__env__` is refused.",
  },
  {
    names: ["extension_modules"],
    note: "The Python in its `pillar/`, `modules/` and `utils/` folders is part of each revision, for pillar to use.",
  },
  {
    names: ["fileserver_backend"],
    note: "Where states come from, with the one that wins first: `roots`, and `gitfs` or `git`. Any other is refused.",
  },
  {
    names: [
      "gitfs_remotes",
      "gitfs_base",
      "gitfs_root",
      "gitfs_mountpoint",
      "gitfs_fallback",
      "gitfs_saltenv",
      "gitfs_saltenv_whitelist",
      "gitfs_saltenv_blacklist",
      "gitfs_disable_saltenv_mapping",
      "gitfs_ref_types",
      "gitfs_ssl_verify",
      "gitfs_update_interval",
    ],
    note: "[States from git](git.md#states).",
  },
  {
    names: [
      "git_pillar_base",
      "git_pillar_branch",
      "git_pillar_env",
      "git_pillar_root",
      "git_pillar_fallback",
      "git_pillar_includes",
      "git_pillar_ssl_verify",
      "git_pillar_update_interval",
    ],
    note: "[Pillar from git](git.md#pillar).",
  },
  {
    names: ["file_ignore_glob", "file_ignore_regex"],
    note: "Keep files out of the state tree. As in Salt, each is tried on a file's path in its root and on its whole path.",
  },
  {
    names: ["fileserver_followsymlinks", "fileserver_ignoresymlinks"],
    note: "Whether links to folders are followed, and whether links to files are in the state tree.",
  },
  {
    names: ["saltenv", "environment", "lock_saltenv"],
    note: "The state environment, its older name, and whether a call may choose another.",
  },
  { names: ["pillarenv", "pillarenv_from_saltenv"], note: "The pillar environment." },
  {
    names: ["state_top", "state_top_saltenv", "default_top", "env_order", "top_file_merging_strategy"],
    note: "Which top files are read, and how they merge.",
  },
  { names: ["nodegroups", "ssh_list_nodegroups"], note: "Named targets." },
  {
    names: [
      "pillar_source_merging_strategy",
      "pillar_merge_lists",
      "pillar_includes_override_sls",
      "pillar_raise_on_missing",
    ],
    note: "How pillar merges, and what `pillar.get` does with a missing key. The strategy `aggregate` is refused.",
  },
  {
    names: ["ext_pillar", "ext_pillar_first", "exclude_ext_pillar"],
    note: "The [external pillar](pillar.md), whether it comes before the pillar tree, and the sources to leave out.",
  },
  { names: ["vault"], note: "How pillar reaches [HashiCorp's Vault](pillar.md#vault)." },
  {
    names: ["renderer", "renderer_blacklist", "renderer_whitelist"],
    note: "The renderers of a file with no `#!` line, and those that any file may use.",
  },
  {
    names: ["jinja_env", "jinja_sls_env", "jinja_trim_blocks", "jinja_lstrip_blocks", "allow_undefined"],
    note: "Jinja's options.",
  },
  {
    names: ["test"],
    note: "Makes every state run a dry run, unless the call says `test=False`. So does `test: True` in grains or pillar.",
  },
  {
    names: ["failhard", "state_auto_order", "state_queue"],
    note: "Whether a failure ends the run, whether states keep their written order, and whether a job waits for a busy host.",
  },
  {
    names: ["backup_mode"],
    note: "With `minion` or `both`, `file.managed`, `file.recurse` and `file.serialize` keep each file that they replace, under `/var/cache/salt/minion/file_backup`.",
  },
  {
    names: ["cmd_blacklist_glob", "cmd_whitelist_glob"],
    note: "The commands that a call of a `cmd` function may run. Also read from assigned grains and pillar. As in Salt, they do not bind states, guards or templates.",
  },
  {
    names: ["grains", "ssh_grains", "grains_deep_merge"],
    note: "Assigned grains, and whether they merge into detected ones or replace them. Over SSH, `grains` counts only in a minion's settings.",
  },
  {
    names: ["enable_fqdns_grains", "enable_gpu_grains", "enable_lspci", "master"],
    note: "Whether `fqdns` and `gpus` are looked for, and the grain `master`.",
  },
  {
    names: ["id", "append_domain", "minion_id_lowercase", "minion_id_remove_domain"],
    note: "The ID under `seaspray call`. `append_domain` is also a grain.",
  },
  { names: ["mine_functions"], note: "What [the mine](hosts.md#the-mine) holds. Also read from pillar." },
  {
    names: [
      "mysql.host",
      "mysql.port",
      "mysql.user",
      "mysql.pass",
      "mysql.db",
      "mysql.unix_socket",
      "mysql.default_file",
    ],
    note: "How to reach MySQL. Also read from grains and pillar.",
  },
  {
    names: [
      "postgres.host",
      "postgres.port",
      "postgres.user",
      "postgres.pass",
      "postgres.maintenance_db",
      "postgres.bins_dir",
    ],
    note: "How to reach PostgreSQL. Also read from grains and pillar.",
  },
  {
    names: ["roster", "roster_file", "roster_defaults", "ssh_config_file", "ssh_minion_opts"],
    note: "The [roster](hosts.md#rosters), and the minion settings of every host.",
  },
  {
    names: [
      "ssh_user",
      "ssh_port",
      "ssh_passwd",
      "ssh_priv",
      "ssh_priv_passwd",
      "ssh_sudo",
      "ssh_sudo_user",
      "ssh_timeout",
      "ssh_identities_only",
      "ssh_options",
      "ssh_remote_port_forwards",
      "ssh_run_pre_flight",
    ],
    note: "Defaults for the roster's keys, and for `--pre-flight`.",
  },
  { names: ["pki_dir", "root_dir"], note: "Where salt-ssh's own key is looked for." },
  { names: ["reactor"], note: "The [reactor](events.md#the-reactor)." },
  { names: ["keep_jobs_seconds", "keep_jobs"], note: "How long [jobs are kept](jobs.md#retention)." },
  {
    names: [
      "state_output",
      "state_verbose",
      "state_output_diff",
      "state_output_terse",
      "state_output_exclude",
      "state_output_profile",
      "state_output_pct",
      "state_tabular",
    ],
    note: "How results are printed.",
  },
] as const;

export type HonouredSetting = (typeof HONOURED)[number]["names"][number];

export interface Refusal {
  names: readonly string[];
  fix: string;
  /** Salt's defaults, which are no error. When omitted, they are the values that Python takes for false. */
  usual?: readonly unknown[];
  /** Salt does not pass the setting from `master` to a host, so in `master` it has no bearing. */
  ofMinions?: true;
  /**
   * The state modules for which Salt reads the setting from grains and pillar too. It fails only the runs that use one.
   */
  bearsOn?: readonly string[];
}

/** These follow `gitfs_` or `git_pillar_`, or stand alone among the settings of one remote. */
export const GIT_CREDENTIALS = words("user password insecure_auth privkey pubkey passphrase");

const ofGit = (names: readonly string[]): string[] => names.flatMap((name) => [`gitfs_${name}`, `git_pillar_${name}`]);

export const REFUSED: readonly Refusal[] = [
  { names: ["pillar"], fix: "Move that data into pillar_roots." },
  { names: ["pillar_opts"], fix: "Read the settings with config.get." },
  { names: ["decrypt_pillar"], fix: 'Start each encrypted pillar file with "#!yaml|gpg".' },
  { names: ["master_tops"], fix: "List those states in top.sls." },
  {
    names: ofGit(GIT_CREDENTIALS),
    fix: "Your own git fetches, so give it the login: a key in ~/.ssh/config or the SSH agent, or a credential helper.",
  },
  {
    names: ofGit(["refspecs"]),
    fix: "All branches and tags are fetched, and nothing else. Push that ref as a branch.",
    usual: [["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"]],
  },
  { names: ["include"], fix: "Move the included files into master.d/." },
  {
    names: ["default_include"],
    fix: "Move the included files into master.d/.",
    usual: ["master.d/*.conf", "minion.d/*.conf"],
  },
  {
    names: ["schedule"],
    fix: "Add each job with schedule.add, or put it in pillar. In master, it starts runners.",
    ofMinions: true,
  },
  { names: ["mine_get"], fix: "Remove it, and keep out of the mine what some hosts must not read." },
  {
    names: ["module_dirs", "states_dirs", "grains_dirs", "render_dirs"],
    fix: "Rewrite that Python as TypeScript under _modules/ or _states/, and remove the setting.",
  },
  { names: ["use_yamlloader_old"], fix: "Remove it, and run seaspray check." },
  { names: ["disabled_requisites"], fix: "Take those requisites out of the states.", ofMinions: true },
  {
    names: ["global_state_conditions"],
    fix: "Write the conditions as targets in top.sls, or as onlyif.",
    ofMinions: true,
  },
  { names: ["providers"], fix: "Remove it. The package manager and the init system are detected.", ofMinions: true },
  {
    names: ["disable_modules", "disable_states", "disable_grains", "whitelist_modules", "enable_whitelist_modules"],
    fix: "Remove it, and limit who may send jobs instead.",
    ofMinions: true,
  },
  { names: ["module_executors", "sudo_user"], fix: "Set sudo and sudo_user in the roster.", ofMinions: true },
  { names: ["id_function"], fix: "Set id, or give --id.", ofMinions: true },
  {
    names: ["cmd_safe"],
    fix: "Remove it, and give python_shell=True to the calls that need a shell.",
    usual: [true],
    ofMinions: true,
  },
  {
    names: ["snapper_states"],
    fix: "Take the snapshots with cmd.run states, ordered first and last.",
    ofMinions: true,
  },
  {
    names: ["proxy_host"],
    fix: "Set http_proxy and https_proxy on the host, as with the roster's ssh_pre_hook.",
    ofMinions: true,
  },
  { names: ["ca_bundle"], fix: "Add the certificates to the host's own trust store.", ofMinions: true },
  {
    names: ["grains_blacklist", "skip_grains"],
    fix: "Remove it. A grain that is slow to find is looked for only when it is read.",
    ofMinions: true,
  },
  { names: ["grain_opts"], fix: "Read the settings from opts.", ofMinions: true },
  {
    names: ["metadata_server_grains", "iscsi_grains", "fibre_channel_grains", "nvme_grains"],
    fix: "Assign those grains in the roster.",
    ofMinions: true,
  },
  {
    names: "delete dryrun exclude excludefrom force passwordfile rsh update".split(" ").map((name) => `rsync.${name}`),
    fix: "Give it to the state, as an argument or in additional_opts.",
    bearsOn: ["rsync"],
  },
  {
    names: ["hosts.file"],
    fix: "Manage that file with file.line or file.managed.",
    usual: ["/etc/hosts"],
    bearsOn: ["host"],
  },
  {
    names: ["venv_bin"],
    fix: "Give venv_bin to each virtualenv state.",
    usual: ["virtualenv"],
    bearsOn: ["virtualenv"],
  },
  {
    names: ["obfuscate_templates"],
    fix: "Give show_changes: False to the states whose diffs are secret.",
    bearsOn: ["file"],
  },
  {
    names: ["mysql.default_group", "mysql.conv"],
    fix: "Remove it, and put the options under [client] in the option file.",
    bearsOn: ["mysql_database", "mysql_user", "mysql_grants"],
  },
];

export const OF_NO_BEARING: readonly { names: readonly string[]; note: string }[] = [
  {
    names: words(`batch_safe_limit batch_safe_size cli_summary color color_theme gather_job_timeout ignore_host_keys
      known_hosts_file no_host_keys output output_file outputter_dirs show_jid show_timeout ssh_key_deploy
      ssh_max_procs state_compress_ids timeout yaml_utf8`),
    note: "They tune Salt's own commands. Ours take [flags, or a Saltfile](commands.md).",
  },
  {
    names: words(`api_logfile key_logfile log_datefmt log_datefmt_logfile log_file log_fmt_console log_fmt_jid
      log_fmt_logfile log_granular_levels log_level log_level_logfile log_rotate_backup_count
      log_rotate_max_bytes ssh_log_file syndic_log_file`),
    note: "Logs go to stderr, or to Cloud Logging.",
  },
  {
    names: words(`archive_jobs auth_events cache_jobs disable_returners enable_legacy_startup_events event_match_type
      event_publisher_niceness event_return event_return_blacklist event_return_niceness event_return_queue
      event_return_queue_max_seconds event_return_whitelist ext_job_cache fileserver_events job_cache
      job_cache_store_endtime master_job_cache master_stats master_stats_event_iter max_event_size
      mine_return_job minion_data_cache_events presence_events pub_ret return returner_dirs runner_returns
      start_event_grains state_events unique_jid`),
    note: "Results are kept in Seaspray's [store](jobs.md), and announced as its [events](events.md). No returner is called.",
  },
  {
    names: words(`decrypt_pillar_default decrypt_pillar_delimiter decrypt_pillar_renderers hgfs_base
      hgfs_branch_method hgfs_mountpoint hgfs_remotes hgfs_root hgfs_saltenv_blacklist
      hgfs_saltenv_whitelist hgfs_update_interval master_tops_first minionfs_blacklist minionfs_env
      minionfs_mountpoint minionfs_update_interval minionfs_whitelist no_proxy on_demand_ext_pillar
      pass_dir pass_gnupghome pass_strict_fetch pass_to_ext_pillars pass_variable_prefix
      pillar_gitfs_ssl_verify proxy_password proxy_port proxy_username range_server roster_dir
      roster_domain roster_order rosters s3fs_update_interval snapper_states_config ssh_known_hosts_file
      ssh_scan_ports ssh_scan_timeout ssh_update_roster svnfs_branches svnfs_mountpoint svnfs_remotes
      svnfs_root svnfs_saltenv_blacklist svnfs_saltenv_whitelist svnfs_tags svnfs_trunk
      svnfs_update_interval`),
    note: "They tune a backend, roster or other feature that is refused where it is turned on.",
  },
  {
    names: words(
      `git_pillar_global_lock git_pillar_provider git_pillar_verify_config gitfs_global_lock gitfs_provider`,
    ),
    note: "Your own `git` fetches the [remotes](git.md), and takes no lock.",
  },
  {
    names: words(`add_proxymodule_to_opts docker.compare_container_networks docker.update_mine proxy_always_alive
      proxy_deep_merge_pillar_in_opts proxy_keep_alive proxy_keep_alive_interval proxy_merge_grains_in_module
      proxy_merge_pillar_in_opts proxy_merge_pillar_in_opts_strategy proxy_mines_pillar
      update_restart_services update_url userdata_template win_gitrepos win_repo win_repo_cachefile
      win_repo_mastercachefile winrepo_branch winrepo_cache_expire_max winrepo_cache_expire_min
      winrepo_cachefile winrepo_dir winrepo_dir_ng winrepo_fallback winrepo_insecure_auth
      winrepo_mastercachefile winrepo_passphrase winrepo_password winrepo_privkey winrepo_provider
      winrepo_pubkey winrepo_refspecs winrepo_remotes winrepo_remotes_ng winrepo_source_dir winrepo_ssl_verify
      winrepo_user yum_provider`),
    note: "They are for Windows, proxy minions, or modules that Seaspray does not have.",
  },
  {
    names: words(`beacons beacons_before_connect engines grains_refresh_every grains_refresh_pre_exec loop_interval
      mine_enabled mine_interval queue_dirs reactor_niceness reactor_refresh_interval reactor_worker_hwm
      reactor_worker_threads runner_dirs scheduler_before_connect sls_list sqlite_queue_dir startup_states
      thorium_interval thorium_roots thorium_top thoriumenv top_file`),
    note: "As under salt-ssh, no daemon runs these. Use [schedules](schedules.md) and [events](events.md).",
  },
  {
    names: words(`client_acl_verify django_auth_path django_auth_settings eauth_acl_module eauth_tokens external_auth
      file_recv file_recv_max_size keep_acl_in_token netapi_allow_raw_shell netapi_disable_clients
      netapi_enable_clients password peer peer_run permissive_acl publisher_acl publisher_acl_blacklist
      rest_cherrypy rest_timeout rest_tornado sudo_acl token_expire token_expire_user_override username`),
    note: "They say who may use a master. Here, that is whoever holds the SSH key or may publish a job: see the [threat model](threat-model.md).",
  },
  {
    names: words(`autoload_dynamic_modules clean_dynamic_modules cython_enable enable_zip_modules
      extmod_blacklist extmod_whitelist extra_filerefs features min_extra_mods modules_max_memory
      optimization_order rand_thin_dir regen_thin ssh_ext_alternatives ssh_wipe thin_dir thin_extra_mods
      use_superseded utils_dirs virtual_timer`),
    note: "They are about Salt's loader and bundle. Nothing is installed on a host. The two `extmod` lists are refused in a run that uses [Python](python.md).",
  },
  {
    names:
      words(`cache cache_life cache_sreqs cachedir con_cache enforce_mine_cache file_buffer_size fileserver_interval
      fileserver_list_cache_time fileserver_update_niceness fileserver_verify_config gpg_cache
      gpg_cache_backend gpg_cache_ttl grains_cache grains_cache_expiration hash_type key_cache memcache_debug
      memcache_expire_seconds memcache_full_cleanup memcache_max_items minion_data_cache minion_pillar_cache
      pillar_cache pillar_cache_backend pillar_cache_ttl preserve_minion_cache refresh_grains_cache
      roots_update_interval salt_cp_chunk_size syndic_jid_forward_cache_hwm`),
    note: "They tune caches and transfers. Every run reads the tree, pillar and grains afresh.",
  },
  {
    names: words(`gpg_decrypt_must_succeed gpg_keydir`),
    note: "The key is [a secret](secrets.md), and text that cannot be decrypted is always an error.",
  },
  {
    names: words(`backend ca_bundle_url cert http_connect_timeout http_max_body http_request_timeout verify_ssl`),
    note: "They tune Salt's HTTP client. The host's own tools download, and a state's arguments say what is verified.",
  },
  {
    names: words(`file_client fips_mode local local_state master_roots mysql.charset pillar_safe_render_error
      pillar_version postgres.timeout ssh_merge_pillar ssh_use_home_key state_aggregate systemd.scope
      use_master_when_local`),
    note: "They choose how Salt does its work, and not what it does to a host.",
  },
  {
    names: words(`acceptance_wait_time acceptance_wait_time_max allow_minion_key_revoke always_verify_signature
      api_pidfile append_minionid_config_dirs auth_mode auth_safemode auth_timeout auth_tries auto_accept
      autoreject_file autosign_file autosign_grains autosign_grains_dir autosign_timeout bootstrap_delay
      cluster_id cluster_key_pass cluster_mode cluster_peers cluster_pki_dir conf_file detect_remote_minions
      discovery drop_messages_signature_fail dummy_pub enable_ssh_minions interface ipc_mode ipc_write_buffer
      ipv6 key_pass keysize maintenance_interval maintenance_niceness master_alive_interval master_failback
      master_failback_interval master_finger master_id master_port master_pubkey_signature master_shuffle
      master_sign_key_name master_sign_pubkey master_tries master_type master_uri_format
      master_use_pubkey_signature max_minions max_open_files minion_id_caching minion_jid_queue_hwm
      minion_restart_command minion_sign_messages multifunc_ordered multiprocessing mworker_niceness
      mworker_queue_niceness open_mode order_masters permissive_pki_access pidfile ping_interval
      ping_on_rotate process_count_max pub_hwm pub_server_niceness publish_port publish_session random_master
      random_reauth_delay random_startup_delay recon_default recon_max recon_randomize rejected_retry
      remote_minions_port req_server_niceness request_channel_timeout request_channel_tries
      require_minion_sign_messages resolve_dns_fallback restart_on_error ret_port retry_dns retry_dns_count
      return_retry_timer return_retry_timer_max return_retry_tries rotate_aes_key search serial
      sign_pub_messages signing_key_pass sock_dir sock_pool_size source_address source_interface_name
      source_publish_port source_ret_port ssl syndic_event_forward_timeout syndic_failover syndic_finger
      syndic_forward_all_events syndic_master syndic_master_port syndic_pidfile syndic_wait
      tcp_authentication_retries tcp_keepalive tcp_keepalive_cnt tcp_keepalive_idle tcp_keepalive_intvl
      tcp_master_pub_port tcp_master_publish_pull tcp_master_pull_port tcp_master_workers tcp_pub_port
      tcp_pull_port tcp_reconnect_backoff transport transport_opts user verify_env verify_master_pubkey_sign
      worker_threads zmq_backlog zmq_filtering zmq_monitor`),
    note: "They set up the daemons, their keys and the transport between them, and there are none.",
  },
];

/** The keys at the top of pillar that mean something to Salt, besides the settings that are read from there. */
export const PILLAR_KEYS: readonly { name: string; verdict: "honoured" | "of no bearing"; note: string }[] = [
  {
    name: "test",
    verdict: "honoured",
    note: "`True` makes every state run a dry run, unless the call says `test=False`.",
  },
  { name: "master", verdict: "honoured", note: "The last place where `config.get` looks." },
  { name: "schedule", verdict: "honoured", note: "The host's [schedules](schedules.md#pillar)." },
  { name: "whens", verdict: "honoured", note: "Named times for those schedules. Also read from grains." },
  { name: "mine_functions", verdict: "honoured", note: "What [the mine](hosts.md#the-mine) holds." },
  { name: "_errors", verdict: "honoured", note: "Fails pillar with these messages." },
  { name: "beacons", verdict: "of no bearing", note: "As under salt-ssh, no daemon runs them." },
  { name: "engines", verdict: "of no bearing", note: "The same." },
  { name: "proxy", verdict: "of no bearing", note: "It sets up a proxy minion." },
  { name: "s3", verdict: "of no bearing", note: "An `s3://` source is refused." },
];
