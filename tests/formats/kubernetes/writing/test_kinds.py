import copy
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gangly._formats import from_document
from gangly._formats.kubernetes.writing import KINDS, waiting, write
from gangly._formats.text.emit import emit
from gangly._model.errors import JobError
from tests.formats.kubernetes.writing.pods import changes, start, templates, written
from tests.formats.samples import job_of

MPI = "{name: j, image: i, framework: mpi, roles: {w: {replicas: 2, command: [solve]}}}"
SERVED = """
name: j
image: i
restarts: 2
roles:
  server: {service: true, command: [serve]}
  trainer: {replicas: 2, command: [train]}
"""


def spec_of(text, kind):
    return written(text, kind).manifests[0]["spec"]


def test_restarts_and_the_success_rule_are_kept_where_the_kind_has_them():
    for kind in ("volcano", "jobset"):
        assert not changes(written(SERVED, kind), lost=True)
    volcano, jobset = spec_of(SERVED, "volcano"), spec_of(SERVED, "jobset")
    assert (volcano["maxRetry"], jobset["failurePolicy"]) == (3, {"maxRestarts": 2})
    assert volcano["tasks"][1]["policies"] == [{"event": "TaskCompleted", "action": "CompleteJob"}]
    assert jobset["successPolicy"]["targetReplicatedJobs"] == ["trainer"]
    assert spec_of(SERVED, "job")["successPolicy"] == {"rules": [{"succeededIndexes": "0-1"}]}
    assert ("success-rule", "policies") not in changes(written(SERVED, "job"), lost=True)
    assert spec_of(SERVED, "tfjob")["successPolicy"] == "AllWorkers"


def test_a_rule_that_the_kind_lacks_is_told_in_words():
    [loss] = (c for c in written(SERVED, "tfjob").changes if c.path == "roles.trainer.restart")
    assert (loss.code, loss.lost, loss.line) == ("failure-rule", True, 7)
    assert loss.message == (
        "after a failure the replica restarts, up to 2 times; "
        "it was: every replica restarts, up to 2 times"
    )


def test_one_roles_parallelism_does_not_hold_up_those_that_share_its_job():
    text = "{image: i, roles: {a: {}, b: {replicas: 2, parallelism: 1}}}"
    assert spec_of(text, "job")["parallelism"] == 3
    assert ("start-order", "roles.b.parallelism") in changes(written(text, "job"), lost=True)


def test_a_time_limit_becomes_each_pods_in_volcano():
    result = written("{image: i, time_limit: 1h, roles: {a: {}}}", "volcano")
    assert templates(result.manifests[0])["a"]["spec"]["activeDeadlineSeconds"] == 3600
    assert ("time-limit", "time_limit") in changes(result)


def test_a_volcano_gang_does_not_count_pods_that_wait_for_it():
    text = "{image: i, roles: {a: {replicas: 2}, b: {after_ready: [a]}}}"
    assert (spec_of(text, "volcano")["minAvailable"], spec_of(text, "volcano")["minSuccess"]) == (
        2,
        3,
    )


@pytest.mark.parametrize("kind", KINDS)
def test_only_a_jobset_has_stages(kind):
    text = "{image: i, roles: {b: {after_success: [a]}, a: {}}}"
    if kind == "jobset":
        assert [each["name"] for each in spec_of(text, kind)["replicatedJobs"]] == ["a", "b"]
    else:
        with pytest.raises(JobError, match="starts when another has succeeded"):
            written(text, kind)


def test_ranks_are_counted_without_a_shell_where_the_image_has_the_command():
    text = "{image: i, framework: pytorch, roles: {master: {}, worker: {replicas: 2}}}"
    result = written(text, "jobset")
    env = templates(result.manifests[0])["worker"]["spec"]["containers"][0]["env"]
    assert "job-global-index" in repr(next(each for each in env if each["name"] == "RANK"))
    assert not changes(result, lost=True)


@pytest.mark.parametrize("kind", KINDS)
def test_an_mpi_launcher_waits_for_a_late_worker_and_names_one_that_never_comes(
    kind, tmp_path, monkeypatch
):
    def launch():
        pods = templates(written(MPI, kind).manifests[0])
        pod = next(each["spec"] for each in pods.values() if "mpirun" in repr(each))
        return start([*pod.get("initContainers", ()), *pod["containers"]][0], 0)

    # Stand-ins for a cluster's DNS and sshd, in which a worker answers when asked a second time.
    answer = f"#!/bin/sh\n[ -e {tmp_path}/asked ] || {{ touch {tmp_path}/asked; exit 1; }}\n"
    for name, text in {"ssh": answer, "getent": answer, "mpirun": "", "sleep": ""}.items():
        (tmp_path / name).write_text(text or "#!/bin/sh\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert launch().returncode == 0
    (tmp_path / "asked").unlink()
    monkeypatch.setattr(waiting, "PATIENCE", 0)
    late = launch()
    assert late.returncode == 1
    assert late.stderr.startswith("j-")
    assert late.stderr.endswith("did not answer within 0 seconds\n")


def test_an_mpijobs_launcher_is_made_once_its_workers_are_ready():
    assert spec_of(MPI, "mpijob")["launcherCreationPolicy"] == "WaitForWorkersReady"
    queued = spec_of(MPI.replace("image", "queue: q, image"), "mpijob")
    assert queued["runPolicy"]["schedulingPolicy"] == {"minAvailable": 2, "queue": "q"}


def test_storage_and_secrets():
    result = written(
        """
        name: j
        image: i
        secrets: [TOKEN]
        mounts: ["/proj:/in:ro", "hdfs://nn/x:/x", {path: /dev/shm, kind: memory, source: 1Gi}]
        roles: {a: {memory: 4GB, cpu: 0.5, files: {/etc/peers: "%gang.hosts.a%"}}}
        """,
        "jobset",
    )
    pod = templates(result.manifests[0])["a"]["spec"]
    assert pod["volumes"] == [
        {"name": "in", "hostPath": {"path": "/proj"}},
        {"name": "dev-shm", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}},
        {"name": "files", "configMap": {"name": "j-a-files"}},
    ]
    assert pod["containers"][0]["resources"] == {"requests": {"cpu": "500m", "memory": "4G"}}
    assert pod["containers"][0]["env"][0]["valueFrom"]["secretKeyRef"]["name"] == "j-secrets"
    assert result.manifests[1]["data"] == {"peers": "j-a-0-0.j"}
    assert changes(result, lost=True) == {("field-lost", "mounts"), ("needs-object", "secrets")}


def test_any_pod_field_can_be_set_for_all_roles_or_one():
    text = """
        image: i
        kubernetes: {labels: {v: 1}, pod: {nodeSelector: {a: b}}, odd: 1}
        roles:
          a:
            kubernetes:
              pod: {nodeSelector: {c: d}, containers: [{name: proxy, image: p}]}
              container: {env: [{name: X, value: y}]}
        """
    result = written(text, "job")
    pod = templates(result.manifests[0])["main"]["spec"]
    assert result.manifests[0]["metadata"]["labels"] == {"v": "1"}
    assert pod["nodeSelector"] == {"a": "b", "c": "d"}
    assert pod["containers"][0]["env"] == [{"name": "X", "value": "y"}]
    assert pod["containers"][1] == {"name": "proxy", "image": "p"}
    assert changes(result, lost=True) == {("field-lost", "kubernetes.odd")}


@pytest.mark.parametrize("kind", KINDS)
def test_a_name_leaves_room_for_those_made_from_it(kind):
    result = written(MPI.replace("name: j", f"name: 1 Long {'x' * 80}"), kind)
    assert ("renamed", "name") in changes(result)
    job = job_of(emit(result.manifests))
    hosts = [role.hostname.format(index=role.replicas - 1) for role in job.roles]
    assert all(host[0].isalpha() and len(host.partition(".")[0]) <= 63 for host in hosts)


def optional(**keys):
    return st.fixed_dictionaries({}, optional={k: st.sampled_from(v) for k, v in keys.items()})


POLICIES = [
    [{"on": event, "action": action}]
    for event in ("any", "replica_failed", "leader_succeeded", "replica_succeeded", "role_failed")
    for action in ("succeed", "restart_role", "ignore", "fail")
] + [[{"exit_codes": [codes], "action": "fail"}] for codes in (3, "1-127")]
ROLES = optional(
    replicas=[0, 1, 2, 3],
    command=["echo %gang.rank%", ["mpirun", "x"], ["python", "%gang.host.ps.0%"]],
    env=[{"A": "%gang.attempt%%gang.others%%gang.host%"}],
    gpus=[1, 2],
    processes=[1, 2],
    service=[True],
    part=["none", "master", "worker", "odd"],
    restart=["on_failure", "always", "replace"],
    failure_limit=[1, 2],
    min_available=[0, 1],
    parallelism=[1],
    partition_size=[2],
    time_limit=["1m"],
    after_ready=[["ps"]],
    policies=POLICIES,
    sidecars=[[{"name": "s", "command": "echo %gang.index+1%"}]],
    kubernetes=[{"pod": 3}, {"container": {"name": "c"}}, {"container": {"env": [None]}}, {}],
)
JOBS = st.builds(
    lambda keys, roles: {"name": "j", "image": "i", **keys, "roles": roles},
    optional(
        framework=["pytorch", "tensorflow", "horovod", "dask", "jax", "ray", "mpi"],
        restarts=[2],
        fail_fast=[False],
        min_success=[1],
        failure_limit=[3],
        policies=POLICIES,
        setup=["true"],
        queue=["q", "Not a name"],
    ),
    st.dictionaries(st.sampled_from(["master", "worker", "ps", "x"]), ROLES, min_size=1),
)


@settings(max_examples=int(os.environ.get("GANGLY_EXAMPLES", "150")))
@given(JOBS, st.sampled_from(list(KINDS)))
def test_any_sound_job_is_written_alike_each_time_or_refused(document, kind):
    job, _, findings = from_document(document)
    if any(each.level == "error" for each in findings):
        return
    before = copy.deepcopy(job)
    try:
        result = write(job, kind)
    except JobError as error:
        assert "would be faulty" not in str(error)  # noqa: PT017
        return
    assert (write(job, kind), job) == (result, before)
    assert "\\u0000" not in json.dumps(result.manifests)
    assert sum(map(len, result.seats.values())) >= sum(role.replicas for role in job.roles)


def test_what_is_limited_is_also_requested_or_volcanos_queues_would_not_count_it():
    role = {"gpus": 2, "memory": "1Gi", "command": ["x"]}
    role["kubernetes"] = {"container": {"resources": {"limits": {"memory": "1Gi"}}}}
    text = json.dumps({"name": "j", "image": "i", "roles": {"w": role}})
    [container] = spec_of(text, "volcano")["tasks"][0]["template"]["spec"]["containers"]
    amounts = {"memory": "1Gi", "nvidia.com/gpu": 2}
    assert container["resources"] == {"requests": amounts, "limits": amounts}
