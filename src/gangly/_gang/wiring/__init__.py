"""Connects a framework's processes to each other, with no launcher of the framework's.

Each module here is one framework, loaded when a job asks for it, and follows `Wiring`. All are
pure: they describe processes, and the supervisor starts them.
"""

from __future__ import annotations

from importlib import import_module
from typing import Protocol, cast

from ..layout import Layout, Seat
from ..plan import GangPlan, RolePlan
from ..rules import Action, Event, Policy, RoleShape
from .common import Process


class Wiring(Protocol):
    HAS_SERVER: bool  # a role with no command has something to run

    def driver(self, plan: GangPlan) -> RolePlan | None:
        """The role whose first replica alone runs the command, if the framework works that way."""

    def wire(self, layout: Layout, seat: Seat) -> list[Process]:
        """What runs on `seat`, in the order of starting. With nothing, it only holds its place."""


def wiring_for(framework: str | None) -> Wiring:
    return cast(Wiring, import_module(f"{__name__}.{framework or 'plain'}"))


def shapes(plan: GangPlan) -> list[RoleShape]:
    """The roles as the lifecycle must see them, given how the framework works."""
    driver = wiring_for(plan.framework).driver(plan)
    result = []
    for role in plan.roles:
        rules = role.rules
        is_led = role is driver and role.replicas > 1
        if is_led:
            done = Policy(Action.SUCCEED, (Event.LEADER_SUCCEEDED,))
            rules = rules._replace(policies=(*rules.policies, done))
        service = role.service or role.command is None
        result.append(RoleShape(role.name, role.replicas, service, rules, is_led))
    return result
