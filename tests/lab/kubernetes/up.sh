#!/usr/bin/env bash
# Starts a throw-away Kubernetes of two nodes, as root. `python -m tests.lab.kubernetes` calls it.
#
#   network NAME      10.200.0.1: etcd, the API server, its controllers, the scheduler and CoreDNS
#   network NAME-nI   node I: 10.200.0.1I, with its pods in 10.244.I.0/24
#   the host          a relay from a free port on 127.0.0.1 to the API server
#
# No network has a link to the host's, so nothing can leave. Every process is in one PID namespace:
# when its first is killed, the kernel ends the rest and drops their mounts.
source "$(dirname "$0")/common.sh"

certificates() (
    cd "$STATE/pki"
    key() { openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"; }
    signed() {
        key "$1"
        openssl req -x509 -new -key "$1.key" -subj "$2" -days 30 -CA ca.crt -CAkey ca.key \
            -addext basicConstraints=CA:FALSE -addext "$3" -out "$1.crt"
    }
    key accounts
    key ca
    openssl req -x509 -new -key ca.key -subj /CN=lab -days 30 -addext keyUsage=keyCertSign -out ca.crt
    signed server /CN=apiserver \
        "subjectAltName=IP:127.0.0.1,IP:$HUB,IP:10.96.0.1,DNS:kubernetes.default.svc"
    signed admin /CN=admin/O=system:masters extendedKeyUsage=clientAuth
)

kubeconfig() {  # HOST:PORT
    cat <<END
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: admin}}]
clusters: [{name: lab, cluster: {server: "https://$1", certificate-authority: $STATE/pki/ca.crt}}]
users:
- name: admin
  user: {client-certificate: $STATE/pki/admin.crt, client-key: $STATE/pki/admin.key}
END
}

hub_network() {
    ip netns add "$NAME"
    ip -n "$NAME" -batch - <<END
link set lo up
link add lab0 type bridge
address add $HUB/24 dev lab0
link set lab0 up
END
}

node_network() {
    local network=$NAME-n$1 other
    ip netns add "$network"
    ip -n "$NAME" -batch - <<END
link add n$1 type veth peer name eth0 netns $network
link set n$1 master lab0 up
route add 10.244.$1.0/24 via 10.200.0.1$1
END
    ip -n "$network" -batch - <<END
link set lo up
address add 10.200.0.1$1/24 dev eth0
link set eth0 up
route add 10.96.0.0/16 dev eth0
END
    for other in "${NODES[@]}"; do
        ((other == $1)) || ip -n "$network" route add "10.244.$other.0/24" via "10.200.0.1$other"
    done
    ip netns exec "$network" sysctl -qw net.ipv4.ip_forward=1
}

node_cgroups() {
    # The kubelet wants its root in every hierarchy, and a new cpuset is empty.
    local hierarchy file group
    for hierarchy in /sys/fs/cgroup/*/; do mkdir -p "$hierarchy$NAME/n$1"; done
    for file in cpuset.cpus cpuset.mems; do
        for group in "$NAME" "$NAME/n$1"; do
            cat "/sys/fs/cgroup/cpuset/$file" >"/sys/fs/cgroup/cpuset/$group/$file"
        done
    done
}

untainted() {
    local taints
    taints=$(kubectl get nodes -o 'jsonpath={.items[*].spec.taints}') && [[ -z $taints ]]
}

rights_are_gathered() {
    [[ $(kubectl get clusterrole edit -o yaml) == *kubeflow.org* ]]
}

mkdir -p "$STATE"/{log,proj}
mkdir -m 700 "$STATE/pki"
certificates
kubeconfig "$HUB:6443" >"$STATE/inner.kubeconfig"
hub_network
for node in "${NODES[@]}"; do
    node_network "$node"
    node_cgroups "$node"
done

setsid unshare --pid --mount --mount-proc --kill-child "$HERE/control-plane.sh" \
    </dev/null >"$STATE/log/control-plane.log" 2>&1 &
until_ok 60 pgrep -P $!
first=$(pgrep -P $!)
echo "$first $(readlink "/proc/$first/ns/pid")" >"$STATE/first"  # a pid alone may be reused

until_ok 60 test -s "$STATE/port"
export KUBECONFIG=$STATE/admin.kubeconfig KUBECACHEDIR=$STATE/cache
kubeconfig "127.0.0.1:$(<"$STATE/port")" >"$KUBECONFIG"
until_ok 240 api_ready "127.0.0.1:$(<"$STATE/port")"
kubectl create --filename "$HERE/objects.yaml" >/dev/null
for node in "${NODES[@]}"; do
    until_ok 240 kubectl wait "node/n$node" --for=condition=Ready --timeout=5s
done
until_ok 120 untainted
until_ok 120 rights_are_gathered
