import json

import pytest

from gangly._targets.kubernetes.api.errors import ConflictError, ExpiredError, ForbiddenError
from gangly._targets.protocol import UnreachableError
from tests.support.api_server import DROP, HANG, status

POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}
OK = (200, POD, {})


def page(*names, then=None):
    items = [{"metadata": {"name": name}} for name in names]
    return 200, {"items": items, "metadata": {"continue": then}}, {}


def test_a_listing_is_paged_and_begun_again_when_it_expires(server, connect):
    server.answers = [page("old", then="1"), status(410), page("a", then="2"), page("b")]
    pods = connect().list("v1", "Pod", labels="x=y")
    assert pods == [{**POD, "metadata": {"name": name}} for name in "ab"]
    assert [each.query.get("continue") for each in server.requests] == [None, "1", None, "2"]
    assert {each.query["labelSelector"] for each in server.requests} == {"x=y"}


def test_a_listing_that_always_expires_is_given_up(server, connect):
    server.answers = [status(410, "too old")]
    with pytest.raises(ExpiredError, match="too old"):
        connect().list("v1", "Pod")


def test_being_throttled_is_waited_out_even_for_a_creation(server, connect):
    server.answers = [status(429, Retry_After="0")] * 3 + [OK]
    assert connect().create(POD) == POD


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (status(429, Retry_After="3600"), "is too busy"),
        (status(401), "refuses the credentials, which may have expired"),
        (status(503, "etcd\nis down"), r"is not serving \(503\): etcd is down"),
        ((302, b"", {"Location": "/login"}), "redirects elsewhere"),
        ((200, b"<html>", {}), "does not answer as an API server"),
        (DROP, "cannot reach"),
    ],
)
def test_what_cannot_be_mended_has_a_cause_of_one_line(server, connect, answer, cause):
    server.answers = [answer]
    with pytest.raises(UnreachableError, match=cause) as caught:
        connect().get("v1", "Pod", "a")
    assert server.url in str(caught.value)
    assert "\n" not in str(caught.value)
    assert {each.path for each in server.requests} == {"/api/v1/namespaces/team/pods/a"}


def test_a_silent_server_and_a_dead_one_are_unreachable(server, connect):
    server.answers, api = [HANG], connect(patience=0.2)
    with pytest.raises(UnreachableError, match="no answer in time"):
        api.get("v1", "Pod", "a")
    server.close()
    with pytest.raises(UnreachableError, match="Connection refused"):
        connect().get("v1", "Pod", "a")


def test_a_lost_reply_repeats_a_question_but_never_a_creation(server, connect):
    server.answers = [DROP, status(500), OK, DROP, OK]
    assert connect().get("v1", "Pod", "a") == POD
    with pytest.raises(UnreachableError):
        connect().create(POD)
    assert [each.method for each in server.requests] == ["GET"] * 3 + ["POST"]


def test_a_refusal_is_the_servers_own_words_and_is_not_repeated(server, connect):
    server.answers = [status(403, 'User "ann" cannot get resource "pods"')]
    with pytest.raises(ForbiddenError, match='"ann" cannot get'):
        connect().get("v1", "Pod", "a")
    assert len(server.requests) == 1


def test_a_passing_conflict_is_retried_and_a_taken_name_is_not(server, connect):
    busy, taken = status(409, reason="Conflict"), status(409, "it exists", "AlreadyExists")
    server.answers = [busy, OK, busy, OK, taken, OK]
    assert connect().create(POD) == connect().patch("v1", "Pod", "a", {}) == POD
    with pytest.raises(ConflictError, match="it exists"):
        connect().create(POD)


def test_creation_is_strict_and_passes_warnings_on(server, connect):
    server.answers, said = [(201, POD, {"Warning": r'299 - "no \"x\", no y", 299 - "old"'})], []
    connect().create(POD, dry_run=True, warnings=said)
    assert (
        server.requests[0].query.items() >= {"fieldValidation": "Strict", "dryRun": "All"}.items()
    )
    assert said == ['no "x", no y', "old"]


def test_deletion_spares_another_object_of_the_same_name(server, connect):
    server.answers = [status(409)]
    assert not connect().delete("v1", "Pod", "a", uid="u1")
    assert json.loads(server.requests[0].body)["preconditions"] == {"uid": "u1"}


def test_a_name_stays_a_name(server, connect):
    assert connect().get("v1", "Pod", "../secrets/a") is None
    connect().get("v1", "Pod", "a?watch=1")
    assert [(each.path.rpartition("/")[2], each.query) for each in server.requests] == [
        ("a%3Fwatch%3D1", {})
    ]
