"""Submitting to a real API server, as a user with rights in one namespace."""

import pytest

EVERYTHING = "jobs,pods,services,configmaps,secrets"


def objects_of(cluster, run=None):
    return cluster.get(EVERYTHING, selector=f"gangly/run={run}" if run else "gangly/run")


def on(cluster, image=None):
    return ("--on", "kubernetes", "--image", image or cluster.python_image)


@pytest.mark.parametrize("mode", ["agent", "native"])
def test_a_command_runs_and_all_of_it_goes_with_its_owner(cluster, gangly, mode):
    flag = "--agent" if mode == "agent" else "--no-agent"
    script = 'echo "$GANGLY_ROLE $GANGLY_INDEX has ${#HF_TOKEN}"'
    gangly.env["HF_TOKEN"] = "hush-hush"
    done = gangly(
        "run", *on(cluster), flag, "-n2", "--set", "secrets=HF_TOKEN", "--", "sh", "-c", script
    )
    assert "worker 0 has 9" in done.stdout and "worker 1 has 9" in done.stdout
    assert f"{mode} mode" in done.stderr and "no gang scheduler" in done.stderr
    run = gangly.status()
    assert (run["state"], run["mode"]) == ("succeeded", mode)
    assert b"hush-hush" not in (gangly.home / "history.db").read_bytes()
    assert "hush-hush" not in repr(cluster.get("jobs,pods,configmaps"))
    [owner] = cluster.get("jobs")
    cluster.kubectl("delete", "job", owner["metadata"]["name"])
    cluster.until(lambda: not objects_of(cluster))
