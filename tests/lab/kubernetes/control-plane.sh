#!/usr/bin/env bash
# The lab's first process: it starts all the others, and reaps their orphans.
source "$(dirname "$0")/common.sh"
PKI=$STATE/pki

in_hub() {
    # `ip netns exec` would mount /sys afresh, without the cgroups.
    exec nsenter --net="/run/netns/$NAME" "$@"
}

scheduler_settings() {
    local name
    cat <<END
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: $STATE/inner.kubeconfig}
leaderElection: {leaderElect: false}
podMaxBackoffSeconds: 2
profiles:
END
    for name in default-scheduler $STAND_INS; do echo "- schedulerName: $name"; done
}

dns_settings() {
    # With no upstream, any name outside the cluster is refused at once.
    cat <<END
cluster.local:53 in-addr.arpa:53 {
  bind $HUB
  errors
  kubernetes cluster.local in-addr.arpa {
    kubeconfig $STATE/inner.kubeconfig lab
    pods insecure
  }
}
.:53 {
  bind $HUB
  template ANY ANY {
    rcode NXDOMAIN
  }
}
END
}

daemon relay "$PYTHON" "$HERE/relay.py" "/run/netns/$NAME" "$STATE/port"
mkdir "$STATE/etcd"
mount -t tmpfs -o mode=700 tmpfs "$STATE/etcd"
daemon etcd in_hub etcd --data-dir "$STATE/etcd" \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
daemon apiserver in_hub kube-apiserver --etcd-servers=http://127.0.0.1:2379 \
    --advertise-address=$HUB --service-cluster-ip-range=10.96.0.0/16 --authorization-mode=RBAC \
    --tls-cert-file="$PKI/server.crt" --tls-private-key-file="$PKI/server.key" \
    --client-ca-file="$PKI/ca.crt" --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file="$PKI/accounts.key" \
    --service-account-signing-key-file="$PKI/accounts.key" \
    --kubelet-client-certificate="$PKI/admin.crt" --kubelet-client-key="$PKI/admin.key" \
    --kubelet-preferred-address-types=InternalIP
for node in "${NODES[@]}"; do
    daemon "n$node" nsenter --net="/run/netns/$NAME-n$node" unshare --mount --uts \
        "$HERE/node.sh" "$node"
done

until_ok 60 test -s "$STATE/port"
until_ok 240 api_ready "127.0.0.1:$(<"$STATE/port")"
scheduler_settings >"$STATE/scheduler.yaml"
dns_settings >"$STATE/Corefile"
daemon controllers in_hub kube-controller-manager --kubeconfig="$STATE/inner.kubeconfig" \
    --leader-elect=false --secure-port=0 --root-ca-file="$PKI/ca.crt" \
    --service-account-private-key-file="$PKI/accounts.key" --flex-volume-plugin-dir="$STATE/flex" \
    --kube-api-qps=200 --kube-api-burst=400 --node-monitor-grace-period=10m
daemon scheduler in_hub kube-scheduler --config "$STATE/scheduler.yaml" --secure-port=0
daemon coredns in_hub coredns -conf "$STATE/Corefile"
while :; do
    sleep 3600 &
    wait $! || :
done
