import pytest

from gangly._model.secrecy import masked, without_secret_objects


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ({"HF_TOKEN": "x", "TOKENIZER": "x"}, {"HF_TOKEN": "***", "TOKENIZER": "x"}),
        (["--api-key", "x", "--max-tokens", "9"], ["--api-key", "***", "--max-tokens", "9"]),
        ("PASSWORD='a b' run --token x y", "PASSWORD=*** run --token *** y"),
        ("postgres://me:x@host/db oci://bucket@ns", "postgres://me:***@host/db oci://bucket@ns"),
        ({"secrets": ["HF_TOKEN", "B"]}, {"secrets": ["HF_TOKEN", "B"]}),
    ],
)
def test_only_what_looks_like_a_secret_is_masked(data, shown):
    assert masked(data) == shown


def test_a_secret_beside_the_job_is_not_kept():
    text = "kind: Secret\ndata: {token: x}\n---\nkind: Job\n"
    assert without_secret_objects(text) == "\n\n---\nkind: Job\n"
