import pytest

from gangly._gang.wiring.commands import calls

LAUNCHERS = r"torchrun|torch\.distributed\.run|accelerate\slaunch"


@pytest.mark.parametrize(
    "command",
    [
        "torchrun train.py",
        ("/opt/conda/bin/torchrun", "train.py"),
        "python -m torch.distributed.run train.py",
        "accelerate launch train.py",
        "echo time # it's time\ncd x && A='b c' exec \\\n torchrun train.py",
        "python prepare.py; conda run -n x torchrun train.py",
        ("bash", "-lc", "echo ${#A}; if true; then torchrun train.py; fi"),
        'sh -c "cd x; torchrun train.py"',
    ],
)
def test_a_launcher_is_seen_behind_whatever_starts_it(command):
    assert calls(command, LAUNCHERS)


@pytest.mark.parametrize(
    "command",
    [
        None,
        "# was: torchrun train.py\npython train.py",
        "python train.py  # no torchrun needed",
        "echo no torchrun here; python train.py",
        "command -v torchrun || which torchrun; python train.py",
        ("python", "train.py", "--launcher", "torchrun"),
        "NOTE='without torchrun' python -m train",
        ("sh", "-c", "# torchrun\npython train.py"),
    ],
)
def test_and_not_where_it_is_only_mentioned(command):
    assert not calls(command, LAUNCHERS)
