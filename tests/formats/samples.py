"""One correct file of each dialect, and short ways to read files."""

import yaml

from gangly._formats import Context, read

OWN = """\
name: resnet
framework: pytorch
mounts: [/proj, "/data:/in:ro"]
env:
  LR: 1e-4
restarts: 3
time_limit: 12h
policies:
  - {exit_codes: [1, 3-127], action: fail}
roles:
  worker:
    replicas: 2
    gpus: 8
    memory: 512Gi
    command: python train.py --out %checkpoint_dir%
"""

ADS = """\
kind: distributed
apiVersion: v1.0
spec:
  infrastructure:
    kind: infrastructure
    type: dataScienceJob
    spec:
      displayName: shown
      shapeName: VM.GPU3.2
      blockStorageSize: 50
  cluster:
    kind: PYTORCH
    spec:
      image: example.org/train:1
      workDir: oci://bucket@space/work/
      main:
        replicas: 1
      worker:
        replicas: 3
  runtime:
    spec:
      entryPoint: train.py
      args: [--epochs, 5]
"""

VOLCANO = """\
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: train
spec:
  minAvailable: 3
  queue: research
  tasks:
    - name: master
      replicas: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: example.org/train:1
              command: [python, train.py]
    - name: worker
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: example.org/train:1
              command: [python, train.py]
"""


def reading(text, **context):
    (only,) = read(text.encode() if isinstance(text, str) else text, Context(**context))
    return only


def job_of(text, **context):
    """The job of a file that must have no errors, without its origin."""
    result = reading(text, **context)
    assert [str(each) for each in result.findings if each.level == "error"] == []
    return bare(result.job)


def bare(job):
    return job._replace(origin=type(job.origin)())


def codes(result):
    """`level:code` of each finding, of a reading or of text."""
    findings = (reading(result) if isinstance(result, str | bytes) else result).findings
    return [f"{finding.level}:{finding.code}" for finding in findings]


def edited(text, changes):
    """`text` with a value put at each dotted path; None removes the key."""
    document = yaml.safe_load(text)
    for path, value in changes.items():
        *parents, last = path.split(".")
        holder = document
        for key in parents:
            holder = holder[int(key)] if isinstance(holder, list) else holder.setdefault(key, {})
        if value is None:
            del holder[last]
        else:
            holder[last] = value
    return yaml.safe_dump(document, sort_keys=False)
