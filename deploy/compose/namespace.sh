#!/bin/sh
# Creates the Temporal namespace unless it is there. The worker registers its own search attributes.
set -eu

namespace=${TEMPORAL_NAMESPACE:-default}
# The server's port opens some seconds before it answers.
for _ in $(seq 60); do
  if temporal operator namespace describe --namespace "$namespace" >/dev/null 2>&1; then
    echo "The namespace $namespace is ready"
    exit 0
  fi
  temporal operator namespace create --namespace "$namespace" --retention 168h || sleep 2
done
exit 1
