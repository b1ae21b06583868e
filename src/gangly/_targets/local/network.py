"""Moves a job from hosts of its own to one that it shares: its host names and its fixed ports."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from gangly._gang.arithmetic import INDEX_IN_HOST
from gangly._gang.layout import LOOPBACK
from gangly._model.job import Command, Job, Role
from gangly._targets.report import Report
from gangly._targets.rewriting import commands_of, rewrite_role

# Only ports that the job itself listens on may move. DB_PORT=5432 is somebody else's.
_PORT_VARIABLES = ("MASTER_PORT", "PET_MASTER_PORT", "DMLC_PS_ROOT_PORT")
_ADDRESS_VARIABLES = ("PET_RDZV_ENDPOINT", "JAX_COORDINATOR_ADDRESS")
_RENDEZVOUS = re.compile(
    r"(?:--(?:master|main_process)[_-]port[= ]+|MASTER_PORT=|--rdzv[_-]endpoint[= ]+\S*:)"
    r"""["']?(\d{2,5})\b"""
)
_PORT_NAME = r"(?i:(?<![a-z])port)"
_ENDPOINT = r"--rdzv[_-]endpoint[= ]+\S*"
# The job's own host names are loopback by now. With no name, it is a placeholder or left out.
_OWN_HOST = rf"(?:(?<![\w.-])(?:localhost|127\.0\.0\.1|0\.0\.0\.0)?|\$\w+|{_ENDPOINT})"
SSH = 22


def on_loopback(job: Job, report: Report) -> tuple[Job, tuple[int, ...]]:
    """The job, and the fixed ports that it no longer needs."""
    fixed = {job.port} if job.port else set()
    for role in job.roles:
        fixed |= _rendezvous_ports(role)
    for role in job.roles:
        fixed |= _movable(role, set(role.ports) - fixed - {SSH}, report)
    for port in sorted(fixed):
        report.note("port-remapped", f"port {port} is replaced by a free one; `status` shows which")
    roles = (_move_ports(_rename_hosts(role, job, report), fixed, set()) for role in job.roles)
    links = {label: _link_here(url, job, fixed) for label, url in job.links.items()}
    return job._replace(roles=tuple(roles), links=links), tuple(sorted(fixed))


def linked_ports(job: Job, role: Role) -> set[int]:
    """Those of the role's replicas to which the job's links lead."""
    hosts = [rf"%gang\.host\.{re.escape(role.name)}\.\d+%", rf"{re.escape(role.name)}-\d+"]
    hosts += [host_pattern([role.hostname])] if role.hostname else []
    found = re.findall(rf"//(?:{'|'.join(hosts)}):(\d{{1,5}})\b", "\n".join(job.links.values()))
    return {int(port) for port in found if 0 < int(port) < 2**16}


def _link_here(url: str, job: Job, fixed: set[int]) -> str:
    hosts = [r"%gang\.host\.[^%]+%", "localhost", re.escape(LOOPBACK)]
    hosts += (rf"{re.escape(role.name)}-\d+" for role in job.roles)
    hosts += (host_pattern([role.hostname]) for role in job.roles if role.hostname)

    def here(found: re.Match[str]) -> str:
        port = f"%gang.port.{found[1]}%" if int(found[1]) in fixed else found[1]
        return f"//{LOOPBACK}:{port}"

    return re.sub(rf"//(?:{'|'.join(hosts)}):(\d{{1,5}})\b", here, url, count=1)


def _rendezvous_ports(role: Role) -> set[int]:
    texts = [role.env.get(name, "") for name in _PORT_VARIABLES]
    texts += (role.env.get(name, "").rpartition(":")[2] for name in _ADDRESS_VARIABLES)
    texts += _RENDEZVOUS.findall("\n".join(commands_of(role)))
    return {int(text) for text in texts if re.fullmatch(r"[1-9]\d{1,4}", text)}


def _movable(role: Role, ports: set[int], report: Report) -> set[int]:
    """A listener can only be moved if the job tells it its port."""
    named: set[int] = set()
    _move_ports(role, ports, named)
    for port in sorted(ports - named):
        reason = f"no command or variable of {role.name} names it"
        report.note("port-kept", f"port {port} cannot be replaced by a free one: {reason}")
    if named and role.replicas > 1:
        report.warning(
            "port-shared",
            f"roles.{role.name}.ports",
            f"the replicas of {role.name} share this machine, so only one of them can listen on "
            f"port {min(named)}",
            "Let `framework` wire them, which gives each a port of its own.",
        )
    return named


def _move_ports(role: Role, fixed: set[int], moved: set[int]) -> Role:
    if not fixed:
        return role
    numbers = "|".join(map(str, fixed))

    def moving(number: str) -> str:
        if not re.fullmatch(numbers, number):
            return number
        moved.add(int(number))
        return f"%gang.port.{number}%"

    def in_text(text: str) -> str:
        moved.update(map(int, re.findall(rf"%gang\.port\.({numbers})%", text)))
        pattern = rf"""({_OWN_HOST}:|{_PORT_NAME}[= ]+["']?)({numbers})(?![\w.])"""
        return re.sub(pattern, lambda found: found[1] + moving(found[2]), text)

    def after_flags(command: Command | None) -> Command | None:
        if not isinstance(command, tuple):
            return command
        pairs = zip(("", *command), command, strict=False)
        return tuple(moving(w) if re.search(rf"{_PORT_NAME}$", flag) else w for flag, w in pairs)

    def in_variables(env: Mapping[str, str]) -> dict[str, str]:
        ports = {k: moving(v) for k, v in env.items() if re.search(rf"{_PORT_NAME}$", k)}
        addresses = {k: env[k].rpartition(":") for k in _ADDRESS_VARIABLES if k in env}
        return {**env, **ports, **{k: a + b + moving(c) for k, (a, b, c) in addresses.items()}}

    role = role._replace(command=after_flags(role.command), env=in_variables(role.env))
    return rewrite_role(role, in_text)


def _rename_hosts(role: Role, job: Job, report: Report) -> Role:
    def rename(found: re.Match[str]) -> str:
        report.note("host-renamed", f"the host {found[0]} is {LOOPBACK} here")
        return LOOPBACK

    pattern = host_pattern(other.hostname for other in job.roles if other.hostname)
    if pattern:
        role = rewrite_role(role, lambda text: re.sub(pattern, rename, text))
    # It may name a Service or a machine of the cluster's, but it always means rank 0.
    master = role.env.get("MASTER_ADDR", LOOPBACK)
    if (role.image or job.image) and "%" not in master and master not in (LOOPBACK, "localhost"):
        report.note("host-renamed", f"the host {master} is {LOOPBACK} here")
        role = role._replace(env={**role.env, "MASTER_ADDR": LOOPBACK})
    return role


def host_pattern(templates: Iterable[str]) -> str:
    """Each name with as much of its cluster domain as is written, but not as part of a path."""
    names = []
    for template in templates:
        pod, _, domain = template.partition(".")
        service = re.escape(domain.partition(".")[0]) or "(?!)"
        in_cluster = r"(?:\.[a-z0-9-]+)?\.svc(?:\.cluster\.local)?"
        endings = rf"(?:\.{service})?{in_cluster}|\.{service}(?:\.[a-z0-9-]+)?"
        parts = list(map(re.escape, re.split(INDEX_IN_HOST, pod)))
        # With a placeholder for a number and no domain, it is a pod's own name.
        names.append(r"(?:\d+|%gang\.index[^%]{0,60}%)".join(parts) + f"(?:{endings})")
        names.append(r"\d+".join(parts))
    name = "|".join(names)
    return name and rf"(?<=//)(?:{name})(?![\w.-])|(?<![\w./-])(?:{name})(?![\w./-])"
