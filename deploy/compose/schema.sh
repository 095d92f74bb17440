#!/bin/sh
# Creates Temporal's two databases, or brings their schemas up to date. Runs at every `docker compose up`.
set -eu

sql() {
  temporal-sql-tool --plugin postgres12 --ep postgresql -p 5432 -u temporal --db "$@"
}

migrate() {
  versions=/etc/temporal/schema/postgresql/v12/$2/versioned
  # Only a new database has no version table, and only a new one may be marked as version 0.
  if ! sql "$1" update-schema -d "$versions"; then
    echo "Creating the database $1"
    sql "$1" create
    sql "$1" setup-schema -v 0.0
    sql "$1" update-schema -d "$versions"
  fi
}

migrate temporal temporal
migrate temporal_visibility visibility
