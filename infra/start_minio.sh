#!/bin/sh
# Run MinIO on loopback, in the foreground: start_minio.sh FOLDER [PORT]
# It takes its keys from the variables that classmill reads, so one pair serves both.
set -eu
folder=${1:?Usage: start_minio.sh FOLDER [PORT]}
export MINIO_ROOT_USER="${CLASSMILL_S3_ACCESS_KEY:?Choose an access key}"
export MINIO_ROOT_PASSWORD="${CLASSMILL_S3_SECRET_KEY:?Choose a secret key of 8 or more characters}"
export MINIO_UPDATE=off MINIO_BROWSER=off
exec minio server "$folder" --address "127.0.0.1:${2:-9000}" --config-dir "$folder.config" --quiet
