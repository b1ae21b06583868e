"""One correct file of each kind. Every role has a pod of its own, so that one can be edited."""

import yaml

from tests.formats.samples import edited


def pod(container, command=("python", "train.py"), **spec):
    main = {"name": container, "image": "example.org/train:1"}
    main |= {"command": list(command)} if command else {}
    return {"spec": {**spec, "containers": [main]}}


def _manifest(version, kind, spec):
    document = {"apiVersion": version, "kind": kind, "metadata": {"name": "train"}, "spec": spec}
    return yaml.safe_dump(document, sort_keys=False)


def _kubeflow(version, kind, key, roles):
    specs = {name: {"replicas": n, "template": template} for name, (n, template) in roles.items()}
    spec = {"runPolicy": {"cleanPodPolicy": "Running", "backoffLimit": 3}, key: specs}
    return _manifest(f"kubeflow.org/{version}", kind, spec)


def _indexed(pods, **pod_spec):
    return {"completions": pods, "parallelism": pods, "template": pod("main", **pod_spec)}


TFJOB = _kubeflow(
    "v1",
    "TFJob",
    "tfReplicaSpecs",
    {"PS": (1, pod("tensorflow")), "Worker": (2, pod("tensorflow"))},
)
PYTORCHJOB = _kubeflow(
    "v1",
    "PyTorchJob",
    "pytorchReplicaSpecs",
    {"Master": (1, pod("pytorch")), "Worker": (2, pod("pytorch"))},
)
MPIJOB = _kubeflow(
    "v2beta1",
    "MPIJob",
    "mpiReplicaSpecs",
    {"Launcher": (1, pod("mpi", ["mpirun", "train"])), "Worker": (2, pod("mpi", None))},
)
JOB = _manifest(
    "batch/v1", "Job", {"completionMode": "Indexed", **_indexed(3, restartPolicy="Never")}
)
JOBSET = _manifest(
    "jobset.x-k8s.io/v1alpha2",
    "JobSet",
    {
        "replicatedJobs": [
            {"name": "driver", "template": {"spec": _indexed(1)}},
            {"name": "workers", "template": {"spec": _indexed(2)}},
        ]
    },
)
QUEUE = """\
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: research}
spec: {capability: {cpu: "8", memory: 16Gi, nvidia.com/gpu: 8}}
"""


def with_spec(text, changes):
    """As `edited`, with paths that count from `spec` unless they start with a slash."""
    return edited(
        text, {path[1:] if path[0] == "/" else f"spec.{path}": v for path, v in changes.items()}
    )


def field_ref(name, path):
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}
