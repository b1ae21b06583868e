import pytest

from gangly import GanglyError
from gangly._gpus import local
from gangly._gpus.local import Survey, links, survey
from gangly._gpus.script import Step
from gangly._gpus.smi import devices
from tests.support.nvidia import without_real_gpus
from tests.support.waiting import alive, pid_in, until


def within(smi, setting):
    return survey({**smi.environ(), "CUDA_VISIBLE_DEVICES": setting})


@pytest.mark.parametrize(
    ("setting", "usable"),
    [
        ("", []),
        ("2, 0", [2, 0]),
        ("0,2,-1,1", [0, 2]),
        ("1,1,2", [1]),
        ("3,4,0", [3]),
        ("GPU-00000001,GPU-0,2", [1]),
        ("MIG-gone,0", []),
        ("9" * 5000, []),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_inherited_list_is_read_as_cuda_reads_it(smi, setting, usable):
    assert within(smi, setting) == Survey(tuple(smi.ids[n] for n in usable), smi.ids, {})


def test_busy_follows_the_processes(smi):
    smi.use(1, 41, 42)
    assert survey(smi.environ()) == Survey(smi.ids, smi.ids, {smi.ids[1]: (41, 42)})
    smi.free(1)
    assert survey(smi.environ()).busy == {}


def test_hidden_pids_count_and_a_desktop_does_not(smi):
    smi.use(0, memory=3000, display=True)
    smi.use(1, 7, memory=1500, program="/usr/libexec/gnome-remote-desktop-daemon")
    smi.use(2, memory=3000)
    smi.use(3, "[N/A]", memory=10)
    assert survey(smi.environ()).busy == {smi.ids[2]: (), smi.ids[3]: ()}
    smi.use(0, memory=15000, display=True)
    assert survey(smi.environ()).busy[smi.ids[0]] == ()


@pytest.mark.parametrize(("capture", "count"), [("mixed", 4), ("single", 7), ("old-uuid", 7)])
def test_mig_devices_replace_their_parent(smi, captures, capture, count):
    smi.replay(listing=captures / f"smi-list-mig-{capture}.txt")
    ids = survey(smi.environ()).ids
    assert len(set(ids)) == count
    assert all(uuid.startswith("MIG-") for uuid in ids)
    assert within(smi, ids[2]).ids == (ids[2],)
    assert within(smi, "0").ids == ids


def test_mig_mode_without_devices_offers_nothing(smi, captures):
    smi.replay(query=captures / "smi-query-h100-mig.txt")
    assert survey(smi.environ()).all_ids == ()


@without_real_gpus
def test_no_driver_is_an_empty_survey(smi):
    (smi.folder / "nvidia-smi").unlink()
    assert survey(smi.environ({})) == Survey()
    assert links(smi.ids, smi.environ({})) == {}


def test_a_broken_driver_is_not_the_same_as_no_gpus(smi):
    smi.fail()
    with pytest.raises(GanglyError, match=r"exit code 18: .*version mismatch"):
        survey(smi.environ())
    smi.fail(6, "No devices were found")
    assert survey(smi.environ()) == Survey()


def test_a_driver_that_hangs_is_given_up_on(smi, monkeypatch):
    monkeypatch.setattr(local, "_DEADLINE", 2)
    hung = smi.hang()
    with pytest.raises(GanglyError, match="nvidia-smi timed out after 2 s"):
        survey(smi.environ())
    until(lambda: not alive(pid_in(hung)))


def test_nvlinks_outrank_any_pcie_path(smi):
    best_first = [(0, 1, "NV12"), (0, 2, "NV1"), (0, 3, "PIX"), (1, 2, "PHB"), (1, 3, "NODE")]
    for link in best_first:
        smi.link(*link)
    found = links(smi.ids, smi.environ())
    pairs = [frozenset((smi.ids[a], smi.ids[b])) for a, b, _ in [*best_first, (2, 3, "SYS")]]
    assert [found[pair] for pair in pairs] == [17, 6, 5, 3, 2, 1]
    assert links(smi.ids[:2], smi.environ()) == {pairs[0]: 17}


def test_real_topologies(smi, captures):
    smi.replay(topology=captures / "smi-topo-4gpu-nics.txt")
    found = links(smi.ids, smi.environ())
    assert len(found) == 6
    near = {pair for pair, score in found.items() if score > min(found.values())}
    assert near == {frozenset(smi.ids[:2]), frozenset(smi.ids[2:])}
    for capture in ("1gpu-escapes", "windows"):
        smi.replay(topology=captures / f"smi-topo-{capture}.txt")
        assert links(smi.ids, smi.environ()) == {}


def test_device_files_without_nvidia_smi_are_not_the_same_as_no_gpus():
    with pytest.raises(GanglyError, match="/dev/nvidia0 exists, but nvidia-smi is not on PATH"):
        devices({"list": Step(127, "not found"), "files": Step(0, "/dev/nvidia0")})
