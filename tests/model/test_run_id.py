import re

from hypothesis import given
from hypothesis import strategies as st

from gangly._model.run_id import new_run_id


@given(st.text())
def test_any_name_gives_a_short_dns_label(name):
    assert re.fullmatch(r"[a-z][a-z0-9-]{0,21}(?<!-)-[a-z0-9]{7}", new_run_id(name))


def test_the_name_stays_recognisable():
    assert new_run_id("Résumé_Model v2").startswith("resume-model-v2-")
