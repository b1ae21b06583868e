import pytest

from gangly import GanglyError
from gangly._targets.local.queueing.supply import offered

DETECTED = ("GPU-aa", "GPU-ab", "GPU-c")


@pytest.mark.parametrize(
    ("wanted", "detected", "expected"),
    [
        (None, DETECTED, DETECTED),
        (0, DETECTED, ()),
        (2, DETECTED, DETECTED[:2]),
        (8, DETECTED, DETECTED),
        (["GPU-c", "0", "GPU-aa"], DETECTED, ("GPU-aa", "GPU-c")),
        (2, (), ("0", "1")),
        (["3", "3"], (), ("3",)),
    ],
)
def test_a_capacity_chooses_among_what_is_detected(wanted, detected, expected):
    assert offered(wanted, detected) == expected


@pytest.mark.parametrize("name", ["GPU-a", "7"])
def test_a_name_must_mean_one_gpu(name):
    with pytest.raises(GanglyError, match="gangly gpus"):
        offered([name], DETECTED)
