/** The Debian packages of the sandbox image on which other families' package managers and init systems are tested. */
export const SOFTWARE_TOOLS = [
  "dnf",
  "dnf-plugins-core",
  "rpm",
  "createrepo-c",
  "apt-utils",
  "gnupg",
  "python3-venv",
  "openrc",
  "procps",
  "firewalld",
  "netbase",
  "tcsh",
  "fish",
];

/** The image on which the database modules are tested. Neither server is started. */
export const DATABASE_SERVERS = ["mariadb-server", "postgresql"];

/** The image on which local accounts are tested. The second package stands in for a directory service. */
export const ACCOUNT_TOOLS = ["libuser", "libnss-extrausers"];

/** The image on which the file modules and their relatives are tested. */
export const FILE_TOOLS = [
  "acl",
  "attr",
  "busybox",
  "cron",
  "e2fsprogs",
  "git",
  "libcap2-bin",
  "unzip",
  "xz-utils",
  "zip",
];

/** The image on which the smaller modules, such as `rsync` and `augeas`, are tested. */
export const SMALL_TOOLS = ["augeas-tools", "cron", "curl", "logrotate", "procps", "rsync"];

/** The image on which patches, signatures, keys and certificates are tested. */
export const SIGNING_TOOLS = ["curl", "dirmngr", "e2fsprogs", "gpg", "gpg-agent", "openssl", "patch", "unzip", "zip"];

/** The image on which firewalls and SELinux's store are tested. semanage looks up protocols in netbase's list. */
export const ACCESS_TOOLS = ["ipset", "iptables", "nftables", "policycoreutils-python-utils", "netbase"];

/** The image on which Docker, RabbitMQ, Supervisor and the web servers are tested. None of them is started. */
export const OTHER_SERVERS = [
  "apache2",
  "busybox-static",
  "crun",
  "docker-registry",
  "docker.io",
  "iproute2",
  "nginx",
  "rabbitmq-server",
  "supervisor",
];
