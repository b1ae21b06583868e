import json
import os

import pytest

from gangly._model.settings import ClusterSettings
from gangly._targets.kubernetes.api import credentials, kubeconfig
from gangly._targets.kubernetes.api.kubeconfig import find_access
from gangly._targets.kubernetes.api.transport import Transport
from gangly._targets.kubernetes.api.yunikorn import root_queues
from gangly._targets.protocol import UnreachableError
from tests.support.api_server import status

V1 = "client.authentication.k8s.io/v1"


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr("httpx.Client.send", lambda *_, **__: pytest.fail("it would connect"))


def plugin(folder, script, **more):
    (folder / "plugin").write_text(f"#!/bin/sh\ncd {folder}\n{script}\n")
    (folder / "plugin").chmod(0o755)
    return {"apiVersion": V1, "command": "./plugin", **more}


def accepting(token):
    return lambda asked: (
        (200, {}, {}) if asked.headers["Authorization"] == f"Bearer {token}" else status(401)
    )


def test_a_plugin_is_asked_again_when_its_token_has_expired(server, connect, tmp_path):
    script = """echo "$KUBERNETES_EXEC_INFO" >>asked
        echo '{"status": {"token": "'$1$SORT$(grep -c . asked)'"}}'"""
    given = {"args": ["a"], "env": [{"name": "SORT", "value": "b"}], "provideClusterInfo": True}
    api = connect(exec=plugin(tmp_path, script, **given))
    for token in ("ab1", "ab1", "ab2"):
        server.answers = [accepting(token)]
        assert api.get("v1", "Pod", "a") == {}
    first, _ = map(json.loads, (tmp_path / "asked").read_text().splitlines())
    assert (first["apiVersion"], first["spec"]["cluster"]) == (V1, {"server": server.url})


def test_a_token_file_is_read_again_when_it_has_been_rotated(server, connect, tmp_path):
    api = connect(tokenFile="token")
    for token in ("one", "two"):
        (tmp_path / "token").write_text(f"{token}\n")
        server.answers = [accepting(token)]
        assert api.get("v1", "Pod", "a") == {}


@pytest.mark.parametrize(
    ("script", "more", "cause"),
    [
        ("echo log in first >&2; exit 3", {}, "exited with 3: log in first"),
        ("echo hello", {}, "printed no ExecCredential"),
        ("", {"command": "./absent", "installHint": "Get\nit."}, "is not installed. Get it."),
    ],
)
def test_a_plugin_that_fails_is_named(server, connect, tmp_path, script, more, cause):
    with pytest.raises(UnreachableError, match=f"credential plugin .* {cause}"):
        connect(exec=plugin(tmp_path, script, **more)).get("v1", "Pod", "a")
    assert not server.requests


def test_a_plugin_has_a_deadline(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "PLUGIN_PATIENCE", 0.1)
    with pytest.raises(UnreachableError, match="gave no answer"):
        connect(exec=plugin(tmp_path, "exec sleep 600", interactiveMode="Never")).get(
            "v1", "Pod", "a"
        )


def test_files_merge_and_a_context_brings_its_own_namespace(server, tmp_path):
    other = {"name": "other", "context": {"cluster": "c", "namespace": "theirs"}}
    shadow = {"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}
    (tmp_path / "b").write_text(
        json.dumps({"current-context": "other", "contexts": [other], "clusters": [shadow]})
    )
    paths = [str(tmp_path / "absent"), server.kubeconfig(tmp_path / "a"), str(tmp_path / "b")]
    environ = {"KUBECONFIG": os.pathsep.join(paths)}
    found = [find_access(ClusterSettings(context=name), environ) for name in (None, "other")]
    assert [(each.server, each.namespace) for each in found] == [
        (server.url, "team"),
        (server.url, "theirs"),
    ]
    with pytest.raises(UnreachableError, match=r"no context .x.\. Its contexts: lab, other"):
        find_access(ClusterSettings(context="x"), environ)


def test_a_pod_uses_its_own_account_and_elsewhere_no_address_is_guessed(tmp_path, monkeypatch):
    environ = {"KUBECONFIG": str(tmp_path / "absent")}
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", str(tmp_path))
    (tmp_path / "token").write_text("t")
    (tmp_path / "namespace").write_text("flows")
    with pytest.raises(UnreachableError, match="there is no kubeconfig at"):
        find_access(ClusterSettings(), environ)
    environ |= {"KUBERNETES_SERVICE_HOST": "::1", "KUBERNETES_SERVICE_PORT": "443"}
    access = find_access(ClusterSettings(), environ)
    assert (access.server, access.namespace, access.context) == ("https://[::1]:443", "flows", None)


@pytest.mark.parametrize(
    "text", [b"token: s3cret: x", b"[s3cret]", b"users: [s3cret]", b"\xff\0", b"[" * 200]
)
def test_a_damaged_kubeconfig_is_named_and_never_quoted(tmp_path, text):
    (tmp_path / "config").write_bytes(text)
    with pytest.raises(UnreachableError, match="not a sound kubeconfig") as caught:
        find_access(ClusterSettings(str(tmp_path / "config")), {})
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("cluster", "user", "environ", "cause"),
    [
        ({"server": "https://127.0.0.1:99999"}, {}, {}, "server .* is not an address"),
        ({"server": "https://[::1"}, {}, {}, "server .* is not an address"),
        ({"proxy-url": 5}, {}, {}, "proxy-url is not an address"),
        ({"proxy-url": "http://a:s3cret@127.0.0.1:65536"}, {}, {}, "proxy-url is not an address"),
        ({}, {}, {"https_proxy": "127.0.0.1:70000"}, "environment's proxy is not an address"),
        ({}, {"as": "é\n"}, {}, "`as` for .* must be a name"),
        ({}, {"as": "a", "as-groups": 5}, {}, "`as-groups` a list"),
    ],
)
def test_a_bad_entry_is_named_before_anything_connects(
    offline, monkeypatch, cluster, user, environ, cause
):
    for name, value in {"no_proxy": "", **environ}.items():
        monkeypatch.setenv(name, value)
    access = kubeconfig.Access({"server": "https://cluster.invalid", **cluster}, user, "n", "c")
    with pytest.raises(UnreachableError, match=cause) as caught:
        Transport(access).call("GET", "/")
    assert "s3cret" not in str(caught.value)


def test_yunikorns_port_is_checked_too(offline):
    with pytest.raises(UnreachableError, match="`yunikorn_url` is not an address"):
        root_queues("http://127.0.0.1:99999")


def test_a_name_to_act_as_need_not_be_ascii(server, connect):
    server.answers = [(200, {}, {})]
    connect(**{"as": "é"}).get("v1", "Pod", "a")
    assert server.requests[0].headers["Impersonate-User"].encode("latin-1").decode() == "é"


def test_a_user_that_is_missing_is_not_taken_for_an_anonymous_one(server, tmp_path):
    path = tmp_path / "config"
    server.kubeconfig(path)
    path.write_text(path.read_text().replace('"user": "u"', '"user": "gone"'))
    with pytest.raises(UnreachableError, match=r"user 'gone', which is not there\. Its users: u"):
        find_access(ClusterSettings(str(path)), {})
