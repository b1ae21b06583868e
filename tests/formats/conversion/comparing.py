"""Every way in which a converted job differs from its source, by the path that should report it."""

import json
import re
from itertools import pairwise

from gangly._gang.arithmetic import host_name
from gangly._gang.rules import RoleShape
from tests.formats.conversion.replicas import layout_of, past_prelude, program_of
from tests.gang.lifecycle.world import World

CRASHES = 9


def differences(source, result, seats):
    """`seats` gives, for each role of `result`, the replica of `source` that each pod is."""
    homes = {seat: (role, n) for role, some in seats.items() for n, seat in enumerate(some)}
    roles = {role.name: role for role in result.roles}

    def host(role, index):
        return host_name(roles[role].hostname or "nameless", index)

    port = source.port or (result.port if result.framework == source.framework else None)
    old = layout_of(source, lambda *seat: host(*homes[seat]), result.name, port)
    move = _mover(source, lambda *seat: host(*homes[seat]))
    new = layout_of(result, host, result.name, result.port)
    for key in ("name", "queue", "grace", "secrets", "code", "outputs", "sync", "links"):
        if getattr(source, key) != getattr(result, key):
            yield key
    for key in ("namespace", "labels", "annotations"):
        if not _within(_section(source).get(key), _section(result).get(key)):
            yield "queue" if key == "labels" and source.queue else f"kubernetes.{key}"
    if source.rules.time_limit not in (None, result.rules.time_limit):
        yield "time_limit"
    for role in (role for role in source.roles if role.replicas):
        for index in sorted({0, min(1, role.replicas - 1), role.replicas - 1}):
            name, pod = homes[role.name, index]
            wanted = program_of(source, old, role, index, move)
            got = program_of(result, new, roles[name], pod)
            found = [*_in_program(wanted, got), *_in_pod(source, role, result, roles[name])]
            yield from (f"roles.{role.name}.{key}" for key in found)
    yield from _in_rules(source, result, homes)


def _section(holder):
    return holder.sections.get("kubernetes", {})


def _within(small, large):
    if isinstance(small, dict):
        return all(_within(value, (large or {}).get(key)) for key, value in small.items())
    if isinstance(small, list):
        return all(any(_within(each, other) for other in large or ()) for each in small)
    return small is None or str(small) == str(large)


def _mover(source, host):
    """Replaces the host names that a text spells out by the new ones."""
    names = {
        host_name(role.hostname, index): host(role.name, index)
        for role in source.roles
        for index in range(min(role.replicas, 4) if role.hostname else 0)
    }
    names = {old: new for old, new in names.items() if old != new}
    known = "|".join(map(re.escape, [*names.values(), *names])) or "(?!)"

    def move(text):
        pattern = rf"(?<![\w.-])({known})(\.\w+\.svc(\.cluster\.local)?)?(?![\w-])"
        return re.sub(pattern, lambda found: names.get(found[1], found[0]), text)

    return move


def _in_program(wanted, got):
    words, env = wanted
    script = next((b for a, b in pairwise(words) if re.fullmatch(r"-\w*c\w*", a)), None)
    own = {name: text for name, text in got[1].items() if name not in env}

    def plain(word):
        word = re.sub(r'"\$\{(\w+)\}"|\$\{(\w+)\}', lambda m: own.get(m[1] or m[2], m[0]), word)
        return "bash" if word == "sh" else word

    got_words, got_env = past_prelude(list(map(plain, got[0])), got[1], script)
    own = {name: text for name, text in got_env.items() if name not in env}
    if list(map(plain, got_words)) != list(map(plain, words)):
        yield "command"
    for name, text in env.items():
        read = json.loads if name == "TF_CONFIG" else str
        if "_UID" in name:  # a pod's id, which is new each time
            continue
        if name not in got_env or read(text) != read(got_env[name]):
            yield f"env.{name}"


def _in_pod(source, role, result, became):
    role = role._replace(image=role.image or source.image, workdir=role.workdir or source.code_path)
    for key in ("image", "gpus", "cpu", "memory", "workdir"):
        if getattr(role, key) != getattr(became, key):
            yield key
    if not set(role.ports) <= set(became.ports):
        yield "ports"
    if not role.files.keys() <= became.files.keys():
        yield "files"
    if not {*source.mounts, *role.mounts} <= {*result.mounts, *became.mounts}:
        yield "mounts"
    for key in ("init", "sidecars"):
        images = {(each.name, each.image) for each in getattr(became, key)}
        if not {(each.name, each.image or role.image) for each in getattr(role, key)} <= images:
            yield key
    yield from _in_section(role, became)


def _in_section(role, became):
    for key in ("labels", "annotations", "gpu_resource"):
        if not _within(_section(role).get(key), _section(became).get(key)):
            yield f"kubernetes.{key}"
    for part in ("pod", "container"):
        for key, value in _section(role).get(part, {}).items():
            is_compared = key in ("env", "initContainers", "containers")  # as the role's own keys
            if not is_compared and not _within(value, _section(became).get(part, {}).get(key)):
                yield f"kubernetes.{part}.{key}"


def _world(job):
    shapes = (RoleShape(role.name, role.replicas, role.service, role.rules) for role in job.roles)
    return World(*shapes, **job.rules._asdict())


def _succeeds(job, seats):
    world = _world(job)
    for role, index in seats:
        rank = world.gang.ranks[role][index]
        if not world.state.verdict and world.phases[rank] == "running":
            world.exit(rank)
    return bool(world.state.verdict) and world.state.verdict.exit_code == 0


def _crashing(job, seat, code):
    """How many times the replica runs if it always fails, and whether that ends the job."""
    world = _world(job)
    rank = world.gang.ranks[seat[0]][seat[1]]
    for runs in range(CRASHES):
        if world.verdict or world.phases[rank] != "running":
            return runs, bool(world.verdict)
        world.exit(rank, code)
        world.after(3600)
    return CRASHES, False


def _in_rules(source, result, homes):
    """Plays both jobs through the real lifecycle."""
    if any(name == "launcher" for name, _ in homes) and all(
        role.name != "launcher" for role in source.roles
    ):
        return  # the ranks are no longer replicas
    source, result = map(_untimed, (source, result))
    for role in (role for role in source.roles if 0 < role.replicas <= 20):
        all_of_it = [(role.name, index) for index in range(role.replicas)]
        for seats in (all_of_it, all_of_it[:1], all_of_it[-1:], list(homes)):
            if _succeeds(source, seats) != _succeeds(result, map(homes.get, seats)):
                yield "policies"
        for code in (1, 137):
            if _crashing(source, all_of_it[0], code) != _crashing(
                result, homes[role.name, 0], code
            ):
                yield f"roles.{role.name}.restart"


def _untimed(job):
    changes = {"replica_time_limit": None, "after_ready": ()}
    roles = (role._replace(rules=_plain(role.rules)._replace(**changes)) for role in job.roles)
    return job._replace(roles=tuple(roles), rules=_plain(job.rules))


def _plain(rules):
    """A Job spells "no limit" as the largest number."""
    limit = None if rules.failure_limit == 2**31 - 1 else rules.failure_limit
    return rules._replace(time_limit=None, failure_limit=limit)


def unreported(source, result, written):
    """The differences that no change owns up to."""
    excused = set()
    for change in written.changes:
        is_prelude = change.message.startswith("a shell works out")  # which changes nothing
        if change.path and not is_prelude and change.code not in ("no-gang", "value-fixed"):
            excused.add("policies" if change.path.endswith(".policies") else change.path)
    # A change to a whole role excuses none of its fields.
    below = tuple(f"{path}." for path in excused if path.count(".") > 1)
    return sorted(
        path
        for path in set(differences(source, result, written.seats))
        if path not in excused
        and not path.startswith(below)
        and re.sub(r"^roles\.[^.]+\.(?=image|mounts)", "", path) not in excused
    )
