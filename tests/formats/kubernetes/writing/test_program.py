"""Each pod gets its own values, through a real shell where it takes one."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gangly._model.errors import JobError
from tests.formats.kubernetes.writing.pods import changes, outputs, start, templates, written

KINDS = ("volcano", "pytorchjob", "tfjob", "jobset", "job")


def job(roles, **keys):
    return json.dumps({"name": "j", "image": "i", **keys, "roles": roles})


@pytest.mark.parametrize("kind", KINDS)
def test_facts_reach_words_scripts_and_variables(kind):
    facts = "%gang.role% %gang.index% %gang.rank% %gang.index*2% %gang.size% %gang.replicas.no+1%"
    roles = {
        "a": {"command": ["echo", facts, "first"]},
        "b": {
            "replicas": 3,
            "env": {"WHO": "leader%gang.others%number %gang.index-1%"},
            "command": f"echo '{facts}' $WHO $GANGLY_INDEX",
        },
    }
    assert outputs(written(job(roles), kind)) == {
        ("a", 0): "a 0 0 0 4 1 first\n",
        ("b", 0): "b 0 1 0 4 1 leader 0\n",
        ("b", 1): "b 1 2 2 4 1 number 0 1\n",
        ("b", 2): "b 2 3 4 4 1 number 1 2\n",
    }


@pytest.mark.parametrize("kind", KINDS)
def test_so_do_quotients_and_remainders(kind):
    facts = "%gang.index/2% %gang.rank_mod2*5% %gang.index-1/2+7%"
    roles = {"a": {"command": ["true"]}, "b": {"replicas": 4, "command": ["echo", facts]}}
    printed = outputs(written(job(roles), kind))
    assert [printed["b", n] for n in range(4)] == ["0 5 7\n", "0 0 7\n", "1 5 7\n", "1 0 8\n"]


def test_in_several_jobs_of_several_pods_the_index_is_put_together_again():
    command = "echo %gang.index/3% %gang.index_mod3% %gang.index% %gang.index*2% $WHO"
    role = {"replicas": 6, "kubernetes": {"jobset": {"replicas": 2}}, "command": command}
    result = written(job({"w": role | {"env": {"WHO": "first%gang.others%other"}}}), "jobset")
    [container] = templates(result.manifests[0])["w"]["spec"]["containers"]
    for index in range(6):
        number, pod = divmod(index, 3)
        printed = start(container, pod, job=number).stdout.split()
        who = "other" if index else "first"
        assert printed == [*map(str, (number, pod, index, index * 2)), who]


AWKWARD = st.lists(
    st.sampled_from([*"$()'\"\\ \n`;#é{}*", "$$", "$(V)", "$(REPLICA_INDEX)", "${V}", "x"]),
    min_size=1,
    max_size=8,
).map("".join)


@settings(max_examples=40)
@given(AWKWARD, st.sampled_from(["%gang.index%", "%gang.index+1%"]), st.booleans())
def test_text_stays_text(text, fact, is_script):
    script = 'printf "%s|%s|%s" "$V" "$1" /%input_path%'
    show = {"command": ["sh", "-c", script, "-", text + fact]}
    if is_script:
        show = {"command": script.replace('"$1"', '"$V"')}
    roles = {"a": {"replicas": 2, "env": {"V": text + fact}, **show}}
    printed = outputs(written(job(roles, input_path=f"x{text}x"), "jobset"))["a", 1]
    value = text + ("2" if "+" in fact else "1")
    assert printed == f"{value}|{value}|/x{text}x"


def test_the_downward_api_spares_a_shell():
    roles = {"a": {"replicas": 2, "args": ["--shard=%gang.index%"], "env": {"I": "%gang.index%"}}}
    result = written(job(roles), "jobset")
    container = templates(result.manifests[0])["a"]["spec"]["containers"][0]
    assert (container["args"], len(container["env"])) == (["--shard=$(I)"], 1)
    assert not changes(result, lost=True)


def test_a_variable_wins_over_the_controllers_as_it_does_in_a_run():
    roles = {"a": {"replicas": 2, "env": {"RANK": "7"}, "command": ["printenv", "RANK"]}}
    worker = templates(written(job(roles, framework="pytorch"), "pytorchjob").manifests[0])[
        "worker"
    ]
    assert start(worker["spec"]["containers"][0], 0, {"RANK": "1"}).stdout == "7\n"


def test_what_needs_a_shell_is_lost_or_refused_without_a_command():
    role = {"replicas": 2, "env": {"N": "%gang.index+1%"}}
    assert changes(written(job({"a": role}), "job"), True) == {("variable-lost", "roles.a.env.N")}
    with pytest.raises(JobError, match="Give the role a `command`"):
        written(job({"a": {"replicas": 2, "args": ["%gang.index+1%"]}}), "job")


def test_only_a_jobset_counts_attempts():
    text = job({"a": {"command": ["echo", "%gang.attempt%"]}}, restarts=1)
    assert "restart-attempt" in repr(written(text, "jobset").manifests)
    assert outputs(written(text, "jobset")) == outputs(written(text, "job")) == {("a", 0): "1\n"}
    assert ("value-fixed", "roles.a") in changes(written(text, "job"), lost=True)


@pytest.mark.parametrize(
    ("setup", "printed", "code"), [("cd /; echo a", "a\nb\n", 0), ("exit 3", "", 3)]
)
def test_setup_runs_first_and_its_failure_counts(setup, printed, code):
    result = written(job({"a": {"command": ["echo", "b"]}}, setup=setup), "job")
    done = start(templates(result.manifests[0])["main"]["spec"]["containers"][0], 0)
    assert (done.stdout, done.returncode) == (printed, code)


def test_spelt_out_hosts_follow_the_pods():
    command = ["echo", "tcp://old-a-1.old:1", "old-a-0.old.ns.svc", "/old-a-1.old/x", "old-a-9.old"]
    roles = {"a": {"replicas": 2, "hostname": "old-a-{index}.old", "command": command}}
    printed = outputs(written(job(roles), "jobset"))["a", 0]
    assert printed == "tcp://j-a-0-1.j:1 j-a-0-0.j /old-a-1.old/x old-a-9.old\n"


def test_a_host_name_that_a_script_puts_together_is_reported():
    roles = {"a": {"replicas": 2, "hostname": "old-a-{index}", "command": "echo old-a-$N"}}
    assert ("host-name", "roles.a.hostname") in changes(written(job(roles), "jobset"), lost=True)


@pytest.mark.parametrize("kind", ["jobset", "job"])
def test_tf_config_is_written_out_where_no_controller_makes_it(kind):
    show = {"command": ["printenv", "TF_CONFIG"]}
    roles = {"main": {"replicas": 2, **show}, "worker": {"replicas": 2, **show}}
    printed = outputs(written(job(roles, framework="tensorflow"), kind))
    configs = [json.loads(text) for text in printed.values()]
    tasks = [(each["task"]["type"], each["task"]["index"]) for each in configs]
    assert tasks == [("chief", 0), ("worker", 0), ("worker", 1), ("worker", 2)]
    assert all(each["cluster"] == configs[0]["cluster"] for each in configs)
    assert len({host for some in configs[0]["cluster"].values() for host in some}) == 4


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("replicas", [1, 3])
def test_a_rule_for_the_first_replica_alone_is_given_to_all_and_that_is_a_loss(kind, replicas):
    policies = [
        {"on": "leader_failed", "action": "fail"},
        {"on": "replica_failed", "action": "ignore"},
    ]
    result = written(job({"w": {"replicas": replicas, "command": "x", "policies": policies}}), kind)
    lost = [each.message for each in result.changes if each.lost and each.code == "failure-rule"]
    said = "after a failure of any but replica 0 the job fails; it was: the others go on"
    assert lost == [said] * (replicas > 1)
