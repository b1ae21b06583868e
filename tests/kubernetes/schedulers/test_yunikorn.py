"""A TFJob whose file has one fixed application id, as a workflow would run it again and again."""

import json

from tests.kubernetes.schedulers.jobs import gang, holding, only, release, starts

pytestmark = only("yunikorn")


def tfjob(cluster, queue):
    group = {"name": "all", "minMember": 3, "minResource": {"cpu": "100m", "memory": "50M"}}
    group.update(nodeSelector={}, tolerations=[], affinity={}, topologySpreadConstraints=[])
    metadata = {
        "labels": {"applicationId": "tf-job-001", "queue": queue},
        "annotations": {
            "yunikorn.apache.org/task-group-name": "all",
            "yunikorn.apache.org/task-groups": json.dumps([group]),
        },
    }
    container = {"name": "tensorflow", "image": cluster.python_image}
    container["command"] = ["sh", "-c", holding(cluster)]
    container["volumeMounts"] = [{"name": "proj", "mountPath": "/proj"}]
    pod = {"schedulerName": "yunikorn", "containers": [container]}
    pod["volumes"] = [{"name": "proj", "hostPath": {"path": "/proj"}}]
    role = {"restartPolicy": "Never", "template": {"metadata": metadata, "spec": pod}}
    roles = {"PS": {"replicas": 1, **role}, "Worker": {"replicas": 2, **role}}
    job = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "spec": {"tfReplicaSpecs": roles}}
    job["metadata"] = {"name": "mnist", "labels": {"applicationId": "app-01"}}
    return cluster.gangly.write("job.yaml", json.dumps(job))


def test_each_run_is_an_application_with_a_gang_of_its_own(site, cluster, gangly):
    job = tfjob(cluster, site.queue(gpus=8, name="sandbox"))
    runs = [gangly.detached(job) for _ in range(2)]
    cluster.until(lambda: starts(cluster) == 6)
    applications = site.applications()
    assert "tf-job-001" not in applications
    for application in (applications[run] for run in runs):
        assert application["queueName"] == "root.sandbox"
        groups = application["placeholderData"]
        assert sum(group["count"] for group in groups) == 3
        assert sum(group["replaced"] for group in groups) == 3
    release(cluster)
    for run in runs:
        gangly("wait", run)
    cluster.until(lambda: not cluster.pods("Running"))


def test_a_gang_beyond_its_queues_maximum_fails_with_yunikorns_reason(site, cluster, gangly):
    queue = site.queue(gpus=4)
    cluster.settings(scheduler="yunikorn")  # with its URL, gangly would refuse the job first
    said = gangly("run", gang(cluster, queue, replicas=3, gpus=2), code=1, timeout=240).stderr
    assert f"queue {queue} cannot fit application" in said
    assert not starts(cluster)
