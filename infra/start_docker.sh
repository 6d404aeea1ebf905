#!/usr/bin/env bash
# A Docker engine for the tests, with no network and all its files in one folder. It needs root.
#   infra/start_docker.sh FOLDER         then: export DOCKER_HOST=unix://FOLDER/docker.sock
#   infra/start_docker.sh FOLDER stop
set -euo pipefail
folder=${1:?Name a folder}

if [ "${2:-}" = stop ]; then
    [ -f "$folder/pid" ] || exit 0
    pid=$(cat "$folder/pid")
    kill "$pid"
    for _ in $(seq 100); do [ -f "$folder/pid" ] || break; sleep 0.2; done
    exit 0
fi

mkdir -p "$folder"
setsid dockerd --iptables=false --ip-forward=false --ip-masq=false --bridge=none \
    --data-root "$folder/data" --exec-root "$folder/exec" --pidfile "$folder/pid" \
    --group "${SUDO_GID:-0}" --host "unix://$folder/docker.sock" < /dev/null > "$folder/log" 2>&1 &
for _ in $(seq 300); do
    if grep -q "API listen on" "$folder/log"; then exit 0; fi
    kill -0 $! 2> /dev/null || break
    sleep 0.2
done
tail "$folder/log" >&2
echo "The Docker engine did not start." >&2
exit 1
