#!/bin/bash
# Takes the steps that it is given, in a guest that has no network card, from the folder that has the package and tarballs.
# shellcheck disable=SC2317
set -eux
export HOME=/root PATH=/usr/sbin:/usr/bin:/opt/outgate/bin

ip address add 192.0.2.10/32 dev lo
echo '192.0.2.10 api.test' >>/etc/hosts
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
mkdir /srv/www && echo ok >/srv/www/ok
busybox httpd -p 192.0.2.10:80 -h /srv/www
echo 'allow: [{host: "http://api.test", paths: /ok, addresses: 192.0.2.0/24}]' >/srv/policy.yaml
until_true() { for _ in $(seq 300); do "$@" && return || sleep 0.2; done && false; }

the_unit() {
  rm -rf /opt/outgate
  dpkg -i ./outgate_*.deb
  systemctl start outgate
  outgate run --control /run/outgate/control.sock --session job --policy /srv/policy.yaml --quiet -- \
    sh -c 'while :; do curl -fsm5 http://api.test/ok || echo failed; done' >/srv/seen &
  more_pass() { local before && before=$(grep -c ok /srv/seen || true) && sleep 1 && (($(grep -c ok /srv/seen) > before)); }
  is_replaced() { [[ $(systemctl show -P MainPID outgate) != "$1" ]] && outgate session show job >/dev/null; }
  until_true more_pass
  for verb in reload 'kill --kill-who=main --signal=KILL'; do
    daemon=$(systemctl show -P MainPID outgate)
    # shellcheck disable=SC2086
    systemctl $verb outgate
    until_true is_replaced "$daemon"
    until_true more_pass
  done
  [[ $(sort -u /srv/seen) == ok && $(ps -o user= -C outgate-session) == outgate ]]
  systemctl stop outgate
  until_true grep -q failed /srv/seen
  kill %%
  outgate audit verify /var/log/outgate/audit.jsonl
  apt-mark auto '~slibs' >/dev/null
  apt-get purge -yqq --autoremove outgate >/dev/null
}

unpack() {
  rm -rf /opt/outgate
  mkdir /opt/outgate
  tar -xf "$1" -C /opt/outgate --strip-components=1
}

the_profile() {
  unpack outgate-*.tar.gz
  apparmor_parser -r /opt/outgate/share/outgate/apparmor-profile
  outgate run --quiet -- cat /proc/self/attr/current | grep ^outgate
}

# Spoils the machine in three ways, and does as `doctor` says until it is content.
the_remedies() {
  unpack outgate-*.tar.gz
  useradd patient
  sysctl kernel.modprobe=/bin/false kernel.unprivileged_userns_clone=0 user.max_user_namespaces=0
  local said remedies=0
  until said=$(su patient -c '/opt/outgate/bin/outgate doctor'); do
    ((++remedies <= 3))
    # modprobe's status also tells of a module that this kernel does not need. The next `doctor` is the judge.
    grep -o 'run: [^)]*' <<<"$said" | tail -n 1 | cut -d ' ' -f 2- | sh -x || true
  done
  ((remedies == 3))
  sysctl kernel.modprobe=/sbin/modprobe
}

# As an ordinary user, with a script for the agent.
first_command() {
  [[ ! -e /usr/lib/x86_64-linux-gnu/libnftables.so.1 && ! -e /usr/bin/g++ ]]
  unpack "$1"
  useradd -m "$2"
  printf '#!/bin/sh\ncurl -s http://api.test/ok; curl -s http://api.test/no\n' >/usr/bin/claude
  chmod +x /usr/bin/claude
  su "$2" -c 'PATH=/usr/bin:/opt/outgate/bin && cd && git init -q app && cd app && outgate doctor && outgate init &&
    ANTHROPIC_API_KEY=sk-ant-api03-made-up outgate run --policy outgate.yaml --policy /srv/policy.yaml --profile claude -- claude' >/srv/said
  grep -x ok /srv/said
  grep request_not_allowed /srv/said
}

the_tarball() { first_command outgate-*.tar.gz tester; }
the_clone() { first_command from-a-clone.tar.gz builder; }

for step in "$@"; do
  "the_$step"
  echo "PASSED the $step"
done
