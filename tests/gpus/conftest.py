import pytest

from tests.support.nvidia import NvidiaSmi


@pytest.fixture
def smi(tmp_path):
    return NvidiaSmi(tmp_path / "bin", 4)


@pytest.fixture
def here(smi, monkeypatch):
    """Makes the stand-in this process's own driver."""
    for name in ("PATH", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, smi.environ()[name])
    return smi


@pytest.fixture
def captures(shared):
    return shared / "corpus" / "nvidia-smi"
