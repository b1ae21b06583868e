import pytest
from hypothesis import given
from hypothesis import strategies as st

from gangly._formats import override, to_document
from gangly._formats.own.fields import JOB, ROLE
from tests.formats.samples import ADS, OWN, VOLCANO, bare, codes, edited, reading


def changed(text, *changes):
    result = override(reading(text).job, changes)
    assert [str(each) for each in result.findings if each.level == "error"] == []
    return result.job


@pytest.mark.parametrize(
    ("path", "value", "where", "expected"),
    [
        ("restarts", "5", "restarts", 5),
        ("restarts", 5, "restarts", 5),
        ("restarts", "null", "restarts", None),
        ("eviction_restarts", "shared", "eviction_restarts", "shared"),
        ("queue", "[x]", "queue", "[x]"),
        ("env.LR", "null", "env", {"LR": "null"}),
        ("env.LR", None, "env", None),
        ("env.a.b", "{1}", "env", {"LR": "1e-4", "a.b": "{1}"}),
        ("outputs", "[a, b]", "outputs", ["a", "b"]),
        ("outputs+", "a", "outputs", ["a"]),
        ("mounts+", "/x:/y", "mounts", ["/proj", "/data:/in:ro", "/x:/y"]),
        ("mounts.0.read_only", "true", "mounts", ["/proj:/proj:ro", "/data:/in:ro"]),
        ("setup", "[a, 010]", "setup", ["a", "010"]),
        ("setup", "[ -f x ]", "setup", "[ -f x ]"),
        ("setup", "[x] && y", "setup", "[x] && y"),
        ("slurm.a\\.b.c", "3", "slurm", {"a.b": {"c": 3}}),
    ],
)
def test_a_value_is_read_by_its_field(path, value, where, expected):
    assert to_document(changed(OWN, (path, value))).get(where) == expected


def test_a_star_means_every_role():
    assert [role.gpus for role in changed(VOLCANO, ("roles.*.gpus", "2")).roles] == [2, 2]


def test_the_jobs_image_and_variables_beat_the_roles():
    job = changed(ADS, ("roles.main.image", "own"), ("image", "new"), ("env.OCI__MODE", "x"))
    assert [(role.image, role.env) for role in job.roles] == [(None, {}), (None, {})]


@pytest.mark.parametrize(
    ("path", "value", "remedy"),
    [
        ("roles.wroker.gpus", "1", "Did you mean `worker`?"),
        ("restart_", "1", "Did you mean `restarts`?"),
        ("gpus", "1", "It belongs in a role, as roles.NAME.gpus."),
        ("name.first", "1", "End the path there."),
        ("name+", "1", "Remove the +."),
        ("restarts", "many", "Write a whole number, at least 0."),
    ],
)
def test_a_bad_change_is_named_and_not_made(path, value, remedy):
    job = reading(OWN).job
    result = override(job, [(path, value)])
    (finding,) = result.findings
    assert finding.message.startswith(f"--set {path}: ")
    assert (finding.level, finding.remedy, bare(result.job)) == ("error", remedy, bare(job))


@pytest.mark.parametrize(("written", "workers", "expected"), [(3, 5, 6), (2, 5, 2), (2, 0, 1)])
def test_thresholds_follow_the_replicas(written, workers, expected):
    text = edited(VOLCANO, {"spec.minSuccess": written})
    assert changed(text, ("roles.worker.replicas", workers)).rules.min_success == expected


def test_findings_stay_until_they_are_mended():
    job = reading(edited(ADS, {"spec.cluster.spec.image": "@image", "spec.extra": 1})).job
    assert codes(override(job, [])) == ["warning:unresolved-image", "warning:unknown-key"]
    assert codes(override(job, [("image", "real")])) == ["warning:unknown-key"]


keys = st.sampled_from([*JOB.fields, *ROLE.fields, "0", "*", "", "path", "on"])
paths = st.builds(
    lambda start, middle, end: start + ".".join(middle) + end,
    st.sampled_from(["", "roles.*.", "roles.", "policies.0.", "mounts."]),
    st.lists(keys, min_size=1, max_size=2),
    st.sampled_from(["", "+"]),
)
values = st.sampled_from(["", "1", "null", "[", "[1]", "{}", "{a: b}", "\udc80", None, 2, [], {}])


@given(st.lists(st.tuples(paths, values), max_size=4))
def test_any_change_gives_a_job_or_findings(changes):
    result = override(reading(OWN).job, changes)
    assert result.job.origin.findings == result.findings
