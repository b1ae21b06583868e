"""Plays the supervisor's part towards the lifecycle, with a clock that the test moves."""

from gangly._gang.lifecycle import machine
from gangly._gang.lifecycle.state import (
    Cleared,
    Evicted,
    Exited,
    Gang,
    Running,
    Start,
    Stop,
    Tick,
)
from gangly._gang.rules import GangRules, Policy, RoleRules, RoleShape

VOLCANO = {"fail_fast": False, "eviction_restarts": None, "restarts": 2}


def role(name="worker", replicas=2, service=False, **rules):
    return RoleShape(name, replicas, service, RoleRules(**rules))


def on(event, action, **more):
    return Policy(action, (event,), **more)


class World:
    """Unless `prompt` is off, replicas run as soon as they start and clear as soon as they stop."""

    def __init__(self, *roles, prompt=True, **rules):
        self.gang = Gang(GangRules(**rules), roles or [role()])
        self.prompt = prompt
        self.now = 0.0
        self.orders = []
        self.state, orders = machine.begin(self.gang, self.now)
        self._obey(orders)

    def tell(self, news):
        self.state, orders = machine.step(self.gang, self.state, news, self.now)
        self._obey(orders)

    def about(self, kind, rank, *more):
        self.tell(kind(rank, self.state.replicas[rank].incarnation, *more))

    def exit(self, rank, code=0):
        self.about(Exited, rank, code)

    def evict(self, rank):
        self.about(Evicted, rank)

    def after(self, seconds):
        self.now += seconds
        self.tell(Tick())

    @property
    def phases(self):
        return [replica.phase.value for replica in self.state.replicas]

    @property
    def starts(self):
        return [replica.incarnation for replica in self.state.replicas]

    @property
    def verdict(self):
        return self.state.finished and (self.state.verdict.reason, self.state.verdict.exit_code)

    def _obey(self, orders):
        self.orders += orders
        for order in orders if self.prompt else ():
            if isinstance(order, Start):
                self.tell(Running(order.rank, order.incarnation))
            elif isinstance(order, Stop):
                self.about(Cleared, order.rank)
