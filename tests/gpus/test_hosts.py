import pytest

from gangly import GanglyError
from gangly._gpus import hosts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_host_file_may_be_mpis(tmp_path, encoding):
    text = "# the rack\r\nb slots=4 max-slots=8\r\n\r\n  me@a  # new\r\nfe80::1, ssh://c:2222\r\nb"
    (tmp_path / "hosts").write_bytes(text.encode(encoding))
    found = hosts.checked(hosts.read(str(tmp_path / "hosts")))
    assert found == ["b", "me@a", "fe80::1", "ssh://c:2222"]
    assert list(map(hosts.hostname, found)) == ["b", "a", "fe80::1", "c:2222"]


@pytest.mark.parametrize("host", ["-oProxyCommand=true", "me@-x", "a;b", "$(b)", "a b", "a\nb"])
def test_a_host_cannot_be_an_option_or_a_command(host):
    with pytest.raises(GanglyError, match="is not a host"):
        hosts.checked([host])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\nb:4\n", "hosts:2: the number in 'b:4' could be a port"),
        (b"# none\n", "names no host"),
        (b"caf\xe9", "not UTF-8"),
        (b"a\n" * 2**20, "over 1 MiB"),
    ],
    ids=["port", "empty", "encoding", "size"],
)
def test_a_bad_host_file_is_refused_with_its_place(tmp_path, data, cause):
    (tmp_path / "hosts").write_bytes(data)
    with pytest.raises(GanglyError, match=cause):
        hosts.read(str(tmp_path / "hosts"))
