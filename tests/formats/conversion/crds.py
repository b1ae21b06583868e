"""Validates manifests as a server does with strict field validation, against the real CRDs."""

from functools import cache

import jsonschema
import yaml

FILES = {
    ("batch.volcano.sh/v1alpha1", "Job"): "volcano-job",
    ("kubeflow.org/v1", "PyTorchJob"): "kubeflow-pytorchjob",
    ("kubeflow.org/v1", "TFJob"): "kubeflow-tfjob",
    ("kubeflow.org/v2beta1", "MPIJob"): "kubeflow-mpijob-v2beta1",
    ("jobset.x-k8s.io/v1alpha2", "JobSet"): "jobset",
    ("batch/v1", "Job"): "jobset",  # which has no CRD, but JobSet's holds its whole schema
}
TEXTS = {"type": "object", "additionalProperties": {"type": "string"}}
METADATA = {
    "properties": {
        "name": {"type": "string", "pattern": "^[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?$"},
        "namespace": {"type": "string"},
        "labels": TEXTS,
        "annotations": TEXTS,
    }
}


def _strict(schema):
    if isinstance(schema, list):
        return [_strict(each) for each in schema]
    result = {key: value for key, value in schema.items() if key != "description"}
    for key in ("items", "additionalProperties", "anyOf", "allOf"):
        if isinstance(schema.get(key), dict | list):
            result[key] = _strict(schema[key])
    if "properties" in schema:
        result["properties"] = {name: _strict(each) for name, each in schema["properties"].items()}
        result.setdefault("additionalProperties", "x-kubernetes-preserve-unknown-fields" in schema)
    return result


@cache
def _validator(folder, api_version, kind):
    text = (folder / f"{FILES[api_version, kind]}.yaml").read_text()
    [crd] = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    version = "v1alpha2" if api_version == "batch/v1" else api_version.partition("/")[2]
    [served] = (each for each in crd["spec"]["versions"] if each["name"] == version)
    schema = served["schema"]["openAPIV3Schema"]
    if api_version == "batch/v1":
        member = schema["properties"]["spec"]["properties"]["replicatedJobs"]["items"]
        schema["properties"]["spec"] = member["properties"]["template"]["properties"]["spec"]
    schema["properties"]["metadata"] = METADATA
    return jsonschema.Draft4Validator(_strict(schema))


def faults(shared, manifest):
    validator = _validator(shared / "crds", manifest["apiVersion"], manifest["kind"])
    return [
        f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(manifest)
    ]
