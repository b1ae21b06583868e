"""How each of Submarine's frameworks connects a job's roles."""

from __future__ import annotations

from gangly._formats.submarine.options import ROLES, Options
from gangly._model.job import Job, Role

FRAMEWORKS = {name: name for name in ("tensorflow", "pytorch", "mxnet")}

_ROLES_OF = {"tensorflow": ("worker", "ps"), "pytorch": ("worker",), "mxnet": tuple(ROLES)}
_MXNET_PARTS = {"worker": "worker", "ps": "server", "scheduler": "scheduler"}
_MXNET_PORT = 9091


def connect(job: Job, framework: str, options: Options) -> Job:
    replicas = {role.name: role.replicas for role in job.roles}
    for role, flag in ROLES.items():
        is_foreign = role in replicas and role not in _ROLES_OF[framework]
        if is_foreign and not any(map(options.is_blank, ("framework", flag))):
            message = f"{options[flag].path}: a {framework} job has no {role}"
            options[flag].error("role-unsupported", message, "Remove it, or change the framework.")
    if "tensorboard" in replicas and framework != "tensorflow":
        message = f"Submarine has no TensorBoard for {framework}; here it runs"
        options["tensorboard"].note("submarine-refuses", message)
    if framework == "mxnet":
        return _mxnet(job, replicas, options)
    parts = (_tensorflow if framework == "tensorflow" else _pytorch)(replicas, options)
    # Submarine starts a command once in each container, however many GPUs that has.
    processes = 1 if framework == "pytorch" else None
    roles = (r._replace(part=parts.get(r.name, "none"), processes=processes) for r in job.roles)
    return job._replace(framework=framework, roles=tuple(roles))


def _tensorflow(replicas: dict[str, int], options: Options) -> dict[str, str | None]:
    several = replicas.get("worker", 0) > 1
    if several and "ps" in replicas:
        return {"worker": "master", "ps": None}
    if "ps" in replicas and options.known("num_ps") and not options.is_blank("framework"):
        message = "parameter servers need two or more workers, counting the master"
        options["num_ps"].error("ps-needs-workers", message, "Add a worker, or remove the servers.")
    elif several and options.known("num_workers"):
        options["num_workers"].warn(
            "workers-unconnected",
            "without a parameter server the workers get no TF_CONFIG by default, as in Submarine",
            "To connect them, run it with --set roles.worker.part=worker.",
        )
    return {}


def _pytorch(replicas: dict[str, int], options: Options) -> dict[str, str | None]:
    if replicas.get("worker", 0) > 1:
        message = (
            "Submarine's YARN service leaves PyTorch workers unconnected; here they get RANK, "
            "WORLD_SIZE, MASTER_ADDR and MASTER_PORT"
        )
        options["num_workers"].note("workers-connected", message)
    return {"worker": None}


def _mxnet(job: Job, replicas: dict[str, int], options: Options) -> Job:
    """MXNet's parameter server needs only variables, so the job names no framework."""
    is_distributed = "ps" in replicas or "scheduler" in replicas
    schedulers = replicas.get("scheduler", 0)
    if is_distributed and schedulers != 1 and not options.is_blank("num_schedulers"):
        message = f"distributed MXNet needs exactly one scheduler, and the job has {schedulers}"
        options["num_schedulers"].error("needs-scheduler", message, "Ask for one.")

    def wired(role: Role) -> Role:
        if not is_distributed or role.name not in _MXNET_PARTS:
            return role
        variables = {
            "DMLC_ROLE": _MXNET_PARTS[role.name],
            "DMLC_PS_ROOT_URI": "%gang.host.scheduler.0%",
            "DMLC_PS_ROOT_PORT": str(_MXNET_PORT),
            "DMLC_NUM_SERVER": "%gang.replicas.ps%",
            "DMLC_NUM_WORKER": "%gang.replicas.worker%",
        }
        ours = {name: value for name, value in variables.items() if name not in job.env}
        return role._replace(env={**ours, **role.env})

    return job._replace(roles=tuple(map(wired, job.roles)))
