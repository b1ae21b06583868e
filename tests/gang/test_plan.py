import json

import pytest

from gangly._gang import plan as plans
from gangly._gang.plan import CompanionPlan, ContainerPlan, EnginePlan, GangPlan, SyncPlan, Volume
from gangly._gang.rules import Action, Event, GangRules, Policy, Restart, RoleRules
from tests.gang.plans import role


def test_a_plan_comes_back_from_json_as_it_was():
    policy = Policy(Action.ABORT, (Event.ANY,), (1, 2), 2.5)
    rules = RoleRules((policy,), Restart.ALWAYS, after_ready=("ps",))
    worker = role(command=("a", "\udcff"), init=(CompanionPlan("i", "x"),), rules=rules)
    plan = GangPlan("id", (worker,), GangRules((policy,)), sync=SyncPlan("a", "b", 1))
    again = plans.loads(plans.dumps(plan))
    assert again == plan
    assert again.roles[0].rules.restart is Restart.ALWAYS
    assert again.rules.policies[0].events[0] is Event.ANY


def test_so_does_one_for_containers():
    container = ContainerPlan("image", (("a.b", "a"),), (Volume("/in", "/out", True),), (80,))
    plan = GangPlan("id", (role(container=container),), engine=EnginePlan("podman", "/bin/podman"))
    again = plans.loads(plans.dumps(plan))
    assert again == plan
    assert (again.roles[0].container.volumes[0].source, again.engine.kind) == ("/out", "podman")


def test_a_plan_of_another_version_is_refused():
    with pytest.raises(ValueError, match="version 1, not 2"):
        plans.loads(json.dumps({"version": 2}))
