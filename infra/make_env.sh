#!/bin/sh
# Give ./.env each secret that docker-compose.yml needs and it lacks, and hide it from other users.
set -eu
umask 077
example=$(dirname "$0")/env.example
[ -e .env ] || grep -v '^[A-Z0-9_]*=$' "$example" >.env
chmod 600 .env
for name in $(sed -n 's/^\([A-Z0-9_]*\)=$/\1/p' "$example"); do
    grep -q "^$name=." .env && continue
    { printf '\n%s=' "$name"; od -An -N20 -tx1 /dev/urandom | tr -d ' \n'; echo; } >>.env
done
