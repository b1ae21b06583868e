"""A machine whose runners carry out decisions, and random ones to try the rules on."""

import random
from itertools import combinations

from gangly._model.queue import Capability, Claim, Pool, Queue, Resources
from gangly._scheduling.decision import ENDED_PER_USER, decide

HOUR = 3600
DEFAULT = Queue("default")


def machine(gpus, cpu=32, memory=64, **more):
    return Pool(cpu, memory, tuple(f"g{n}" for n in range(gpus)), **more)


def claim(run_id, gpus=0, cpu=0, memory=0, *, user="a", queue="default", **more):
    return Claim(run_id, user, queue, Resources(gpus, cpu, memory), **more)


def running(run_id, places=(), cpu=0, memory=0, *, started=0, **more):
    gpus = tuple(f"g{n}" for n in places)
    return claim(run_id, len(gpus), cpu, memory, started=started, **more)._replace(gpus=gpus)


def started(decision):
    return [start.run_id for start in decision.starts]


def victims(decision):
    return {eviction.victim.run_id for eviction in decision.evictions}


class World:
    def __init__(self, pool, queues=(DEFAULT,)):
        self.pool, self.queues, self.now = pool, list(queues), 1000.0
        self.claims, self.ended, self.durations, self.log = {}, [], {}, []

    def copy(self):
        other = World(self.pool, self.queues)
        other.now, other.ended, other.log = self.now, list(self.ended), list(self.log)
        other.claims, other.durations = dict(self.claims), dict(self.durations)
        return other

    def submit(self, claim, duration=float("inf")):
        self.claims[claim.run_id] = claim._replace(submitted=self.now)
        self.durations[claim.run_id] = duration

    def decide(self, claims=None):
        claims = self.claims.values() if claims is None else claims
        return decide(self.pool, self.queues, claims, self.now, self.ended)

    def carry_out(self, starts=(), evictions=()):
        for run_id, gpus, _ in starts:
            self.claims[run_id] = self.claims[run_id]._replace(started=self.now, gpus=gpus)
            self.log.append(run_id)
        for victim, _ in evictions:
            self.claims[victim.run_id] = self.claims[victim.run_id]._replace(leaving=True)

    def step(self):
        decision = self.decide()
        self.carry_out(decision.starts, decision.evictions)
        return decision

    def advance(self, seconds):
        """Runs end when their time is up, and victims go back to their queues."""
        self.now += seconds
        for run in self.running():
            if run.leaving:
                self.claims[run.run_id] = run._replace(started=None, gpus=(), leaving=False)
            elif run.started + self.durations[run.run_id] <= self.now:
                own = [past for past in self.ended if past.user == run.user]
                if len(own) == ENDED_PER_USER:
                    self.ended.remove(own[0])
                self.ended.append(self.claims.pop(run.run_id))

    def running(self):
        return [claim for claim in self.claims.values() if claim.started is not None]

    def waiting(self):
        return [claim for claim in self.claims.values() if claim.started is None]


def random_world(rng, outsiders=True):
    pool = machine(rng.choice([2, 4, 8]), rng.choice([8, 32]), rng.choice([16, 64]))
    if outsiders and rng.random() < 0.2:
        pool = pool._replace(busy=frozenset(rng.sample(pool.gpus, 1)))
    if rng.random() < 0.3:
        pairs = combinations(pool.gpus, 2)
        pool = pool._replace(links={frozenset(pair): rng.randrange(4) for pair in pairs})
    queues, unpromised = [], len(pool.gpus) - len(pool.busy)
    for number in range(rng.randint(1, 4)):
        guaranteed = rng.choice([0, 0, rng.randint(0, unpromised)])
        unpromised -= guaranteed
        capability = Capability(
            rng.choice([None, None, rng.randint(max(guaranteed, 1), len(pool.gpus))]),
            rng.choice([None, None, None, 6]),
        )
        guarantee = Resources(guaranteed, rng.choice([0] * 7 + [2]))
        reclaimable = rng.random() < 0.5
        queues.append(Queue(f"q{number}", rng.randint(1, 3), capability, guarantee, reclaimable))
    return World(pool, queues)


def random_job(rng, world, run_id, confined=True):
    """A claim, and how long it runs."""
    pool = world.pool
    gpus = rng.choice([0, 1, 1, 1, 2, 2, rng.randint(1, len(pool.gpus))])
    duration = rng.choice([60, 600, HOUR, 6 * HOUR])
    allowed = frozenset(rng.sample(pool.gpus, rng.randint(1, len(pool.gpus))))
    return claim(
        run_id,
        gpus,
        rng.choice([0, 0, 0.1, 1, 2, 5]),
        rng.choice([0, 0, 1, 4, 10]),
        user=rng.choice("abc"),
        queue=rng.choice(world.queues).name,
        replica_gpus=rng.choice([(1,) * gpus, (gpus // 2, gpus - gpus // 2)]),
        priority=rng.choice([0, 0, 0, 1]),
        allowed_gpus=allowed if confined and rng.random() < 0.15 else None,
        time_limit=rng.choice([None, duration]),
    ), duration


def moments(seeds, steps=25, confined=True):
    """Worlds in the middle of random histories, each just before a decision."""
    for seed in seeds:
        rng = random.Random(seed)
        world = random_world(rng)
        for step in range(steps):
            for number in range(rng.choice([0, 1, 1, 2, 4])):
                world.submit(*random_job(rng, world, f"{seed}-{step}-{number}", confined))
            yield rng, world
            decision = world.decide()
            prompt = rng.sample("abc", rng.choice([1, 3, 3, 3]))  # the other runners are slow
            world.carry_out(
                [start for start in decision.starts if start.user in prompt],
                [eviction for eviction in decision.evictions if eviction.victim.user in prompt],
            )
            world.advance(rng.choice([5, 60, 600, 2 * HOUR]))
