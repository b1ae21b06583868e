# What the lab's scripts share. They are given its $FOLDER, and the $NAME of its networks and cgroup.
set -euo pipefail
HERE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
STATE=$FOLDER/state
NODES=(1 2)
HUB=10.200.0.1

until_ok() {  # SECONDS COMMAND...
    local end=$((SECONDS + $1))
    shift
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || { echo "timed out: $*" >&2; exit 1; }
        sleep 0.2
    done
}

daemon() {  # LOG COMMAND...
    "${@:2}" >"$STATE/log/$1.log" 2>&1 &
}

api_ready() {  # HOST:PORT
    kubectl --kubeconfig "$STATE/inner.kubeconfig" --server "https://$1" --request-timeout 5s \
        get --raw /readyz
}
