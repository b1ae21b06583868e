"""One job as a saved command and as YAML, and short ways to vary the command."""

from tests.formats.samples import job_of, reading

COMMAND = """\
yarn jar submarine.jar job run --name digits \\
  --docker_image example.org/train:1 --queue research \\
  --input_path hdfs://nn:9000/digits --checkpoint_path /ckpt \\
  --env LR=1e-4 --localization lib:. --quicklink Book=http://master-0:7070 \\
  --num_workers 3 --worker_resources memory=4G,vcores=2,gpu=1 \\
  --worker_launch_cmd "python train.py --data %input_path%" \\
  --num_ps 2 --ps_resources memory=512M,vcores=1 \\
  --ps_launch_cmd 'python serve.py --quiet' \\
  --tensorboard --tensorboard_docker_image example.org/board:1
"""

YAML = """\
spec:
  name: digits
  framework: tensorflow
configs:
  docker_image: example.org/train:1
  input_path: hdfs://nn:9000/digits
  checkpoint_path: /ckpt
  envs:
    LR: 1e-4
  localizations:
    - lib:.
  quicklinks:
    - Book=http://master-0:7070
scheduling:
  queue: research
roles:
  worker:
    replicas: 3
    resources: memory=4G,vcores=2,gpu=1
    launch_cmd: python train.py --data %input_path%
  ps:
    replicas: 2
    resources: memory=512M,vcores=1
    launch_cmd: python serve.py --quiet
tensorBoard:
  docker_image: example.org/board:1
"""

PS = "--num_ps 1 --ps_launch_cmd serve --ps_resources memory=1G"
_NEEDED = {
    "name": "n",
    "input_path": "/in",
    "worker_resources": "memory=1G",
    "worker_launch_cmd": "train",
}


def command(flags=""):
    """With the flags that Submarine needs, unless `flags` has them."""
    needed = (f"--{name} {value}" for name, value in _NEEDED.items() if f"-{name}" not in flags)
    return f"submarine job run {' '.join(needed)} {flags}"


def job_with(flags, **context):
    return job_of(command(flags), **context)


def findings_with(flags, **context):
    return reading(command(flags), **context).findings
