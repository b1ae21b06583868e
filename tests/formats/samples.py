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

TFJOB = """\
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: train
spec:
  runPolicy:
    cleanPodPolicy: Running
  tfReplicaSpecs:
    PS:
      replicas: 1
      template:
        spec:
          containers:
            - name: tensorflow
              image: example.org/train:1
              command: [python, train.py]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: tensorflow
              image: example.org/train:1
              command: [python, train.py, "--rate", "0.1"]
              resources:
                limits:
                  memory: 4Gi
                  nvidia.com/gpu: 1
"""

PYTORCHJOB = (
    TFJOB.replace("TFJob", "PyTorchJob")
    .replace("tfReplica", "pytorchReplica")
    .replace("PS:", "Master:")
    .replace("tensorflow", "pytorch")
    .replace("  runPolicy:\n", "  runPolicy:\n    backoffLimit: 3\n")
)

MPIJOB = """\
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: train
spec:
  slotsPerWorker: 2
  runPolicy:
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: main
              image: example.org/train:1
              command: [mpirun, python, train.py]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: main
              image: example.org/train:1
"""

JOB = """\
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 6
  parallelism: 3
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.org/train:1
          command:
            - sh
            - -c
            - |
              echo "part $JOB_COMPLETION_INDEX"
              python train.py
          env:
            - name: RATE
              value: "0.10"
"""

JOBSET = """\
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
spec:
  replicatedJobs:
    - name: worker
      template:
        spec:
          completions: 3
          parallelism: 3
          template:
            spec:
              containers:
                - name: main
                  image: example.org/train:1
                  command: [python, train.py]
"""

SUBMARINE = """\
spec:
  name: train
  framework: tensorflow
configs:
  docker_image: example.org/train:1
  input_path: hdfs://default/data
  checkpoint_path: hdfs://default/work
roles:
  worker:
    replicas: 2
    resources: memory=4G,vcores=2
    launch_cmd: "python train.py --out %checkpoint_path%"
"""

SUBMARINE_COMMAND = """\
yarn jar submarine.jar job run --name train \\
  --framework tensorflow --docker_image example.org/train:1 \\
  --input_path hdfs://default/data --checkpoint_path hdfs://default/work \\
  --num_workers 2 --worker_resources memory=4G,vcores=2 \\
  --worker_launch_cmd "python train.py --out %checkpoint_path%"
"""

MANIFESTS = {
    "volcano": VOLCANO,
    "tfjob": TFJOB,
    "pytorchjob": PYTORCHJOB,
    "mpijob": MPIJOB,
    "job": JOB,
    "jobset": JOBSET,
}
DOCUMENTS = {"gangly": OWN, "ads": ADS, "submarine": SUBMARINE, **MANIFESTS}
SAMPLES = {**DOCUMENTS, "submarine-command": SUBMARINE_COMMAND}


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
