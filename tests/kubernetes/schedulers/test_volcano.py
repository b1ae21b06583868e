"""A Volcano Job as a shared GPU cluster's guide has it, with limits where Volcano has none."""

import json

from tests.kubernetes.schedulers.jobs import holding, only, release, starts

pytestmark = only("volcano")


def from_the_guide(cluster, queue, script, **limits):
    amounts = {"cpu": "100m", "memory": "128Mi", "nvidia.com/gpu": 1}
    container = {
        "name": "trainer",
        "image": cluster.python_image,
        "resources": {"requests": amounts, "limits": amounts},
        "volumeMounts": [{"name": "proj", "mountPath": "/proj", "readOnly": False}],
        "command": ["/bin/bash", "-c", f"cd {cluster.proj_in_pods} && {script}\n"],
    }
    pod = {
        "restartPolicy": "OnFailure",
        "imagePullSecrets": [{"name": "registry"}],
        "volumes": [{"name": "proj", "hostPath": {"path": "/proj", "type": "Directory"}}],
        "containers": [container],
    }
    task = {
        "replicas": 1,
        "name": "train",
        "policies": [{"event": "TaskCompleted", "action": "CompleteJob"}],
        "backoffLimit": 5,
        "activeDeadlineSeconds": 600,
        **limits,
        "template": {"metadata": {"name": "pod", "labels": {"group": "vision"}}, "spec": pod},
    }
    spec = {"minAvailable": 1, "schedulerName": "volcano", "queue": queue, "tasks": [task]}
    spec["policies"] = [{"event": "PodEvicted", "action": "RestartJob"}]
    job = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "thesis"}}
    return cluster.gangly.write("job.yaml", json.dumps({**job, "spec": spec}))


def phase(cluster, run):
    return cluster.get("jobs.batch.volcano.sh", run)["status"]["state"]["phase"]


def test_it_runs_twice_under_one_name_and_is_cleared(site, cluster, gangly):
    cluster.settings()  # Volcano is found
    (cluster.proj / "input").write_text("data\n")
    job = from_the_guide(cluster, site.queue(gpus=2), "tee -a output <input")
    for _ in range(2):
        assert "data" in gangly("run", job).stdout
    assert (cluster.proj / "output").read_text() == "data\ndata\n"
    runs = gangly.json("ls")
    assert [(run["state"], run["mode"]) for run in runs] == [("succeeded", "native")] * 2
    cluster.until(lambda: {phase(cluster, run["id"]) for run in runs} == {"Completed"})
    gangly("rm", *(run["id"] for run in runs))
    cluster.until(lambda: not cluster.get("jobs.batch.volcano.sh,pods"))


def test_volcano_enforces_its_deadline(site, cluster, gangly):
    run = gangly.detached(
        from_the_guide(cluster, site.queue(gpus=2), holding(cluster), activeDeadlineSeconds=5)
    )
    cluster.until(lambda: cluster.pods("Failed"))
    cluster.until(lambda: phase(cluster, run) in ("Failed", "Terminated"))
    gangly("wait", run, code=124)


def test_volcano_enforces_its_retry_limit(site, cluster, gangly):
    script = "mktemp start-XXXXXX; exit 3"
    run = gangly.detached(from_the_guide(cluster, site.queue(gpus=2), script, backoffLimit=1))
    cluster.until(lambda: starts(cluster))
    cluster.until(lambda: phase(cluster, run) in ("Failed", "Terminated"))
    assert starts(cluster) in (2, 3)  # Volcano learns of the last failure from the next start
    assert gangly.status(run)["state"] == "failed"


def test_volcano_restarts_it_after_an_eviction(site, cluster, gangly):
    run = gangly.detached(from_the_guide(cluster, site.queue(gpus=2), holding(cluster)))
    cluster.until(lambda: starts(cluster) == 1)
    cluster.evict(f"{run}-train-0")
    cluster.until(lambda: starts(cluster) == 2)
    release(cluster)
    gangly("wait", run)
    assert gangly.status(run)["attempt"] == 2
