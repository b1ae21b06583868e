"""Kueue evicts a whole job, by suspending it."""

import json

from tests.kubernetes.schedulers.jobs import gang, only, release, starts

pytestmark = only("kueue")


def stop_policy(cluster, policy):
    patch = json.dumps({"spec": {"stopPolicy": policy}})
    cluster.admin("patch", "clusterqueue", cluster.namespace, "--type=merge", "--patch", patch)


def test_the_only_queue_is_found_and_a_run_outlives_its_draining(site, cluster, gangly):
    queue = site.queue(gpus=8)
    cluster.settings()
    job = gang(cluster, queue, replicas=2, gpus=3)
    job.write_text(json.dumps({k: v for k, v in json.loads(job.read_text()).items() if v != queue}))
    run = gangly.detached(job)
    cluster.until(lambda: starts(cluster) == 2)
    stop_policy(cluster, "HoldAndDrain")
    cluster.until(lambda: not site.pods(run))
    status = gangly.status(run)
    assert (status["state"], status["queue"]) == ("pending", queue)
    stop_policy(cluster, "None")
    cluster.until(lambda: starts(cluster) == 4)
    release(cluster)
    gangly("wait", run, "--timeout", "4m")
