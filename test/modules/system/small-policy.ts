import { readFileSync } from "node:fs";

const POLICY = readFileSync(new URL("small-policy.cil", import.meta.url), "utf8");

/** A script that installs the policy in the host's store. It does not load it into the kernel. */
export const INSTALL_POLICY = `cat >/base.cil <<'END'\n${POLICY}END
  mkdir -p /etc/selinux/small/policy /etc/selinux/small/contexts/files /var/lib/selinux
  printf 'SELINUX=permissive\\nSELINUXTYPE=small\\n' >/etc/selinux/config
  semodule -N -X 100 -i /base.cil`;
