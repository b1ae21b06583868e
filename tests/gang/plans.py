"""Small plans and layouts."""

from gangly._gang.launch import launch_for
from gangly._gang.layout import Layout, seats_on_one_host
from gangly._gang.plan import GangPlan, RolePlan


def role(name="worker", replicas=1, command="python train.py", **more):
    return RolePlan(name, replicas, command, **more)


def layout(*roles, attempt=1, inherited=(), **more):
    """Each fixed port N becomes 10000 + N, plus the seat's rank if it is that seat's own."""
    plan = GangPlan("job-1", roles, **more)

    def port(fixed, seat):
        return 10000 + fixed + (100 * seat.rank if seat else 0)

    seats = seats_on_one_host(plan, "/roots")
    return Layout(plan, attempt, seats, port, "/scratch", "token", 8, dict(inherited))


def spawns(gang):
    """Every process of the gang, by its label."""
    return {
        f"{seat.name}/{spawn.name}".rstrip("/"): spawn
        for seat in gang.seats
        for spawn in launch_for(gang, seat, "sh", setup=True).spawns
    }


def column(gang, variable):
    return [spawn.env.get(variable) for spawn in spawns(gang).values() if spawn.kind == "main"]
