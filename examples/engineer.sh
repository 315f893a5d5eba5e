#!/usr/bin/env bash
# Plan a headline test, run it over HTTP through a restart, and conclude it. Needs the server extra.
set -euo pipefail
port=${PORT:-8000}

# How many visits will a verdict take, if the rates are what we guess?
multiarm simulate --means plain=0.1,bold=0.8 --policy top-two --floor auto --steps 400 --looks 40

MULTIARM_TOKEN=$(head -c 24 /dev/urandom | base64 | tr -dc '[:alnum:]')
export MULTIARM_TOKEN
api() { curl -sS --fail-with-body -H "Authorization: Bearer $MULTIARM_TOKEN" "http://127.0.0.1:$port/v1/experiments$1" "${@:2}"; }

start() {
    multiarm serve --db headlines.db --port "$port" &
    server=$!
    curl -sf --retry 120 --retry-connrefused --retry-delay 1 "http://127.0.0.1:$port/healthz"
}

visits() {
    for user in $(seq "$1" "$2"); do
        decision=$(api /headline/decisions -d "{\"unit\": $user, \"id\": \"visit-$user\"}")
        [[ $decision == *bold* ]] && rate=80 || rate=10
        api /headline/rewards -o /dev/null -d "{\"id\": \"visit-$user\", \"reward\": $((RANDOM % 100 < rate))}"
    done
}

trap 'kill $server' EXIT
RANDOM=1
start
api "" -d '{"name": "headline", "arms": ["plain", "bold"], "policy": "top-two", "window": 2, "seed": 1}'
visits 1 60
kill -9 $server && wait $server || true  # nothing that was acknowledged is lost
start
visits 61 120

sleep 2  # until the last window has closed
multiarm experiment show headline --db headlines.db
api /headline -X PATCH -d '{"status": "concluded", "arm": "bold"}'
api /headline/export -o headline.csv
