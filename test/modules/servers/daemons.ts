/** Scripts that start the servers on a sandbox host. */

const untilAnswers = (command, log) =>
  `tries=0; until ${command} >/dev/null 2>&1; do tries=$((tries + 1)); [ $tries -lt 600 ] || { cat ${log} >&2; exit 1; }; sleep 0.2; done`;

/**
 * Docker and a registry, in a network namespace of their own. The cgroups are this machine's, so the daemon sees them
 * read-only and crun makes none. A sandbox is a chroot, in which a container cannot use pivot_root.
 */
export const START_DOCKER = `mkdir -p /etc/docker /srv/image/bin /srv/registry
  cat >/usr/local/bin/runtime <<'END'
#!/bin/sh
exec crun --cgroup-manager=disabled "$@"
END
  chmod +x /usr/local/bin/runtime
  cat >/etc/docker/daemon.json <<'END'
{ "storage-driver": "vfs", "iptables": false, "ip-forward": false, "ip-masq": false,
  "runtimes": { "plain": { "path": "/usr/local/bin/runtime" } }, "default-runtime": "plain",
  "log-opts": { "max-size": "1m" }, "default-ulimits": { "nproc": { "Name": "nproc", "Soft": 900, "Hard": 900 } } }
END
  htpasswd -Bbc /srv/accounts ann 'open $esame' 2>/dev/null
  cat >/srv/registry.yml <<'END'
{ version: 0.1, storage: { filesystem: { rootdirectory: /srv/registry } }, http: { addr: "127.0.0.1:5000" },
  auth: { htpasswd: { realm: test, path: /srv/accounts } } }
END
  setsid unshare --net --mount sh -ec '
    ip link set lo up
    mount -t sysfs -o ro sysfs /sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup; mount -o remount,bind,ro /sys/fs/cgroup
    mount --bind /proc/sys/net /proc/sys/net; mount -o remount,bind,rw /proc/sys/net
    echo 1 >/proc/sys/net/ipv4/ip_forward
    docker-registry serve /srv/registry.yml &
    DOCKER_RAMDISK=1 exec dockerd' >/var/log/docker.log 2>&1 </dev/null &
  ${untilAnswers("docker version", "/var/log/docker.log")}
  cp /bin/busybox /srv/image/bin/; for tool in sh sleep echo; do ln -s busybox /srv/image/bin/$tool; done
  cat >/srv/image/Dockerfile <<'END'
FROM scratch
ARG FLAVOUR=plain
COPY bin /bin
ENV FLAVOUR=$FLAVOUR
LABEL maker=test
EXPOSE 9000
CMD ["sh", "-c", "trap exit TERM; trap 'echo hangup' HUP; while :; do sleep 1000 & wait; done"]
END
  docker build -q -t box:1 /srv/image`;

/** The broker has no listener for clients, and its other two ports are on the loopback address. */
export const startRabbitmq = (mapperPort, nodePort) => `cat >/etc/rabbitmq/rabbitmq-env.conf <<'END'
export ERL_EPMD_PORT=${mapperPort} ERL_EPMD_ADDRESS=127.0.0.1
NODENAME=rabbit@localhost
DIST_PORT=${nodePort}
END
  printf '%s\\n' 'listeners.tcp = none' 'distribution.listener.interface = 127.0.0.1' >/etc/rabbitmq/rabbitmq.conf
  setsid rabbitmq-server >/var/log/broker.log 2>&1 </dev/null &
  ${untilAnswers("grep -rq 'Server startup complete' /var/log/rabbitmq", "/var/log/broker.log")}`;

export const program = (name, command, more = "") =>
  `printf '[program:${name}]\\ncommand=${command}\\nstartsecs=0\\n${more}\\n' >/etc/supervisor/conf.d/${name}.conf`;

export const START_SUPERVISOR = `${program("web", "sleep 1000")}
  ${program("pool", "sleep 1000", "numprocs=2\\nprocess_name=%%(process_num)s")}
  supervisord -c /etc/supervisor/supervisord.conf >/dev/null 2>&1
  ${untilAnswers("supervisorctl status", "/var/log/supervisor/supervisord.log")}`;
