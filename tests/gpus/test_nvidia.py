import pytest

from gangly import GanglyError
from gangly._gpus.nvidia import usable_gpus, visible

ALL = ("GPU-aa", "GPU-ab", "GPU-c")


@pytest.mark.parametrize(
    ("setting", "usable"),
    [
        (None, ALL),
        ("", ()),
        ("2, 0", ("GPU-c", "GPU-aa")),
        ("0,2,-1,1", ("GPU-aa", "GPU-c")),
        ("GPU-ab,GPU-a,2", ("GPU-ab",)),
        ("MIG-x,9", ("MIG-x",)),
    ],
)
def test_an_inherited_list_is_read_as_cuda_reads_it(setting, usable):
    assert visible(ALL, setting) == usable


def test_a_broken_driver_is_not_the_same_as_no_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert usable_gpus(None) == ()
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho version mismatch; exit 18")
    (tmp_path / "nvidia-smi").chmod(0o755)
    with pytest.raises(GanglyError, match="exit code 18: version mismatch"):
        usable_gpus(None)
