"""Jobs that hold their places until the test lets them go."""

import json

import pytest


def only(*names):
    return pytest.mark.parametrize("site", names, indirect=True)


def holding(cluster):
    """A command that notes its start, and ends once `release` is called."""
    folder = cluster.proj_in_pods
    return (
        f'trap "exit 143" TERM; mktemp {folder}/start-XXXXXX >/dev/null; '
        f"until test -e {folder}/go; do sleep 0.2; done; echo released"
    )


def starts(cluster):
    return len(list(cluster.proj.glob("start-*")))


def release(cluster):
    (cluster.proj / "go").touch()


def gang(cluster, queue, replicas, gpus, **keys):
    role = {"replicas": replicas, "gpus": gpus, "command": holding(cluster)}
    job = {"name": "gang", "image": cluster.python_image, "queue": queue, "mounts": ["/proj"]}
    return cluster.gangly.write("job.yaml", json.dumps({**job, "roles": {"worker": role}, **keys}))
