import json

from jsonschema import Draft202012Validator, validators


def test_it_prints_the_job_files_schema_by_default(gangly):
    schema = json.loads(gangly("schema").stdout)
    assert schema == gangly.json("schema", "job")
    assert validators.validator_for(schema, default=None) is Draft202012Validator
    assert Draft202012Validator(schema).is_valid({"roles": {"w": {"command": "x"}}})
    assert not Draft202012Validator(schema).is_valid({"roles": {"w": {"comand": "x"}}})


def test_the_settings_have_one_too(gangly):
    assert "targets" in gangly.json("schema", "settings")["properties"]


def test_another_name_is_bad_usage(gangly):
    assert "'job'" in gangly("schema", "volcano", code=2).stderr
