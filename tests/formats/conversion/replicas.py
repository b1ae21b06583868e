"""What one replica of a job would run, worked out by the agent's own code and not the writers'."""

import operator
import re
import shlex

from gangly._gang.layout import Layout, Seat, lookup_for
from gangly._gang.placeholders import fill
from gangly._gang.plan import GangPlan, RolePlan
from gangly._gang.wiring import wiring_for

RANK_VARIABLES = (
    *("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "TF_CONFIG"),
    *("JAX_PROCESS_ID", "JAX_NUM_PROCESSES"),
)
OPERATORS = {"+": operator.add, "-": operator.sub, "/": operator.floordiv, "%": operator.mod}


def layout_of(job, hosts, run_id, port):
    """`hosts` gives the host of a role's replica. A `port` stands for the framework's."""
    values = {
        "run_id": run_id,
        **dict.fromkeys(
            ("checkpoint_dir", "checkpoint_path", "saved_model_path"),
            (job.checkpoint_dir or "/checkpoints").replace("%run_id%", run_id),
        ),
        **{k: v for k in ("saved_model_path", "input_path") if (v := getattr(job, k)) is not None},
    }
    roles = [
        RolePlan(r.name, r.replicas, r.command or "entry", part=r.part, service=r.service)
        for r in job.roles
    ]
    plan = GangPlan(run_id, tuple(roles), framework=job.framework, port=port, values=values)
    places = [(role, index) for role in roles for index in range(role.replicas)]
    seats = (Seat(n, role, i, hosts(role.name, i), (), "") for n, (role, i) in enumerate(places))
    return Layout(plan, 1, tuple(seats), lambda number, seat: number, "/tmp", "", 1, {})


def program_of(job, layout, role, index, move=str):
    """Its words and its variables, each after `move`."""
    seat = layout.seats_of(role.name)[index]
    lookup = lookup_for(layout, seat)
    env = {}
    is_elastic = "PET_RDZV_ENDPOINT" in role.env  # torchrun then gives out the ranks
    if job.framework in ("pytorch", "tensorflow", "jax") and not is_elastic:
        wired = wiring_for(job.framework).wire(layout, seat)[0].env
        env = {name: wired[name] for name in RANK_VARIABLES if name in wired}
    for name, text in {**job.env, **role.env}.items():
        first, differs, others = text.partition("%gang.others%")
        env[name] = fill(move(others if differs and index else first), lookup)
    command = ("bash", "-c", role.command) if isinstance(role.command, str) else role.command
    return [fill(move(word), lookup) for word in command or role.args], env


def past_prelude(words, env, script):
    """The same once the shell lines that a writer put first have had their effect.

    They are interpreted and not run, since other people's commands lie among them.
    `script` is what should remain of a script, if the command was one.
    """
    at = next((n + 1 for n, word in enumerate(words[:3]) if re.fullmatch(r"-\w*c\w*", word)), 0)
    if not at or not re.match(r'export \w+=|if \[ "\$\w+" -lt', words[at]) or words[at] == script:
        return words, env
    text, env = words[at], dict(env)
    if words[at + 1 : at + 2] == ["--"]:
        text, words = text.removesuffix('exec "$@"'), words[at + 2 :]
    elif script and text.endswith(script):
        text, words = text.removesuffix(script), [*words[:at], script, *words[at + 1 :]]
    for name in re.findall(r'(?:\$\(\(|"\$)(RESTART_COUNT|\w*RANK\w*|\w+_INDEX|\w+_IP)', text):
        if name in env:
            text = text.replace(f'"${name}"', env[name])
            text = re.sub(
                rf"\$\(\({name}((?: [-+/%] \d+)+)\)\)",
                lambda found, name=name: _worked_out(int(env[name]), found[1]),
                text,
            )
    return _interpreted(text, env) or words, env


def _worked_out(number, steps):
    """A sum that comes before a division is in brackets, so left to right is the shell's order."""
    for sign, operand in re.findall(r"(\S) (\d+)", steps):
        number = OPERATORS[sign](number, int(operand))
    return str(number)


def _interpreted(text, env):
    lexer = shlex.shlex(text, posix=True, punctuation_chars="\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " ", True, ""
    is_live, was_taken = True, False
    while line := list(iter(lambda: _word(lexer), None)):
        if line[0] in ("if", "elif", "else"):
            was_taken &= line[0] != "if"
            is_live = not was_taken and (line[0] == "else" or int(line[2]) < int(line[4]))
            was_taken |= is_live
        elif line[0] == "fi":
            is_live = True
        elif line[0] not in ("export", "exec", ":"):
            break
        elif is_live and line[0] == "exec":
            return line[1:]
        elif is_live:
            env.update(word.split("=", 1) for word in line[1:])
    return None


def _word(lexer):
    word = lexer.get_token()
    return None if word == "\n" else word
