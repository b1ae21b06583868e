"""Converts small jobs, and starts their containers as a kubelet would."""

import os
import re
import subprocess

from gangly._formats.kubernetes.writing import write
from tests.formats.samples import reading


def written(text, kind):
    result = reading(text)
    assert [str(each) for each in result.findings if each.level == "error"] == []
    return write(result.job, kind)


def changes(result, lost=None):
    return {(each.code, each.path) for each in result.changes if lost in (None, each.lost)}


def templates(manifest):
    spec = manifest["spec"]
    found = {"main": spec["template"]} if "template" in spec else {}
    found |= {each["name"]: each["template"] for each in spec.get("tasks", ())}
    found |= {e["name"]: e["template"]["spec"]["template"] for e in spec.get("replicatedJobs", ())}
    for key in (key for key in spec if key.endswith("ReplicaSpecs")):
        found |= {name.lower(): each["template"] for name, each in spec[key].items()}
    return found


def expand(text, env):
    """Kubernetes' own rule, in which a reference runs to the first closing bracket."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", text)


def start(container, index, added=(), job=None, **options):
    """`added` is what the controller puts after the template's variables."""
    env = {}
    for each in container.get("env", ()):
        field = each.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath", "")
        known = str(index) if "index" in field else "10.0.0.7" if "IP" in field else "0"
        known = str(job) if job is not None and "/job-index" in field else known
        env[each["name"]] = known if field else expand(each["value"], env)
    env.update(added)
    argv = [expand(word, env) for word in container["command"]]
    env = {"PATH": os.environ["PATH"], **env}
    return subprocess.run(argv, env=env, capture_output=True, text=True, **options)


def outputs(result):
    """What each replica of the source prints, by its role and index."""
    pods = templates(result.manifests[0])
    return {
        seat: start(pods[name]["spec"]["containers"][0], index, check=True).stdout
        for name, seats in result.seats.items()
        for index, seat in enumerate(seats)
    }
