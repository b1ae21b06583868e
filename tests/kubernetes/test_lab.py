"""What the other tests take for granted about the lab."""

import json


def start(cluster, name, image, script, node="n1"):
    container = {"name": "main", "image": image, "command": ["sh", "-c", script]}
    container["volumeMounts"] = [{"name": "proj", "mountPath": "/proj"}]
    spec = {"restartPolicy": "Never", "nodeName": node, "containers": [container]}
    spec["volumes"] = [{"name": "proj", "hostPath": {"path": "/proj", "type": "Directory"}}]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    cluster.kubectl("create", "--filename=-", input=json.dumps(pod))


def test_the_user_has_rights_in_one_namespace_only(cluster):
    def may(*what):
        return not cluster.kubectl("auth", "can-i", *what, check=False).returncode

    assert may("create", "jobs")
    assert not may("list", "pods", "--namespace=default")
    assert not may("create", "rolebindings")
    assert not may("list", "nodes")
    cluster.allow("nodes")
    assert may("list", "nodes")


def test_pods_share_proj_and_cannot_leave(cluster):
    note = f"{cluster.proj_in_pods}/note"
    start(cluster, "writer", cluster.python_image, f"python -c 'print(6 * 7, end=\"!\")' >{note}")
    script = f"until grep ! {note}; do sleep 0.1; done 2>/dev/null; command -v python python3; "
    script += "nc -w 5 10.201.0.1 80"  # private, and in none of the lab's networks
    start(cluster, "reader", cluster.bare_image, script, node="n2")
    cluster.until(lambda: cluster.pods("Failed"))
    found, refusal = cluster.kubectl("logs", "reader").splitlines()
    assert found == (cluster.proj / "note").read_text() == "42!"
    assert "unreachable" in refusal
