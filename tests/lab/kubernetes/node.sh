#!/usr/bin/env bash
# One node, in network, mount and host name namespaces of its own.
source "$(dirname "$0")/common.sh"
NUMBER=$1
NODE=$STATE/n$NUMBER

own_root() {
    # The host's folders, and a /proj that both nodes share and the host does not get.
    local path root=$NODE/root
    mount -t tmpfs -o mode=755 --make-unbindable tmpfs "$root"
    for path in /*; do
        if [[ -L $path ]]; then
            cp --no-dereference "$path" "$root"
        elif [[ -d $path && $path != /proj ]]; then
            mkdir "$root$path"
            mount --rbind "$path" "$root$path"
        fi
    done
    mkdir "$root"/{proj,.host}
    mount --bind "$STATE/proj" "$root/proj"
    cd "$root"
    pivot_root . .host
    umount --lazy /.host
    mount -t tmpfs tmpfs /run
    mount --bind "$NODE/lib" /var/lib
    mount --bind "$NODE/log" /var/log
}

spare_the_host() {
    # The kubelet would set these for the whole machine, so it gets files that need no change.
    local setting file
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1; do
        file=$NODE/sysctl/$(basename "${setting%=*}")
        echo "${setting#*=}" >"$file"
        mount --bind "$file" "/proc/sys/${setting%=*}"
    done
}

mkdir -p "$NODE"/{root,lib,log,cni,sysctl}
hostname "n$NUMBER"
own_root
spare_the_host
mount --make-rshared /

cat >"$NODE/cni/10-lab.conflist" <<END
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true, "ipMasq": false,
  "ipam": {"type": "host-local", "subnet": "10.244.$NUMBER.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
}]}
END
cat >"$NODE/containerd.toml" <<END
version = 2
[plugins."io.containerd.internal.v1.opt"]
  path = "/var/lib/containerd-opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:1"
  restrict_oom_score_adj = true  # root may lack CAP_SYS_RESOURCE
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"
    conf_dir = "$NODE/cni"
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    base_runtime_spec = "$STATE/images/base-spec.json"
END
cat >"$NODE/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $STATE/pki/ca.crt}}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
cgroupRoot: /$NAME/n$NUMBER
failSwapOn: false
oomScoreAdj: 0
clusterDNS: [$HUB]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volumeplugins
imageGCHighThresholdPercent: 100  # an image that is collected cannot be pulled again
evictionHard: {memory.available: 100Mi}  # and none for the disk, which is the host's
nodeStatusUpdateFrequency: 2s
syncFrequency: 10s
END
cat >"$NODE/proxy.yaml" <<END
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: $STATE/inner.kubeconfig}
mode: iptables
clusterCIDR: 10.244.0.0/16
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
END

daemon "containerd-n$NUMBER" containerd --config "$NODE/containerd.toml"
until_ok 120 ctr version
for image in "$STATE"/images/*.tar; do ctr --namespace k8s.io images import "$image"; done
until_ok 240 api_ready "$HUB:6443"
daemon "kubelet-n$NUMBER" kubelet --config "$NODE/kubelet.yaml" \
    --kubeconfig "$STATE/inner.kubeconfig" --node-ip "10.200.0.1$NUMBER"
daemon "proxy-n$NUMBER" kube-proxy --config "$NODE/proxy.yaml"
wait
