from gangly._targets.local.queueing.patience import RETRY, TURN, Patience


def test_a_runner_that_lets_its_turn_pass_is_overdue():
    patience = Patience()
    patience.note_offers({"stuck": frozenset({"a"}), "busy": frozenset({"b"})}, 0)
    patience.note_offers({"stuck": frozenset({"a"}), "busy": frozenset({"c"})}, TURN / 2)
    assert patience.overdue(TURN - 1) == set()
    assert patience.overdue(TURN) == {"stuck"}


def test_a_try_is_forgotten():
    patience = Patience()
    patience.note_try("a", 7, 0)
    assert (patience.tried(RETRY - 1), patience.tried(RETRY)) == ({"a": 7}, {})
