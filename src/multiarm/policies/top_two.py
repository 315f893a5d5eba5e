import math
from dataclasses import dataclass

from multiarm.engine.policy import Policy, Shape
from multiarm.numerics.compiler import inlined
from multiarm.numerics.records import Record
from multiarm.numerics.tails import log64
from multiarm.policies.common import average

_CLOSE = 1e-9  # costs that differ by less are tied


@dataclass(frozen=True)
class TopTwo(Policy):
    """Play each arm once, then draw between the leader and the arm hardest to tell from it.

    The leader has the highest Q. The challenger has the least (Q* − Q)² / (2(e* + e)) + ln N,
    where e is the variance of an arm's Q, and each of the two is played in proportion to its e.
    The range of all rewards counts as one more deviation of every arm, so any scale will do.
    It seeks a quick verdict, not reward: more than half the traffic may go to losers.
    Sources: Jourdan, Degenne, Baudry, de Heide and Kaufmann (2022) for the pair (EB-TCI);
    You, Qin, Wang and Yang (2023) for the draw.

    >>> bandit = ma.Bandit(["a", "b", "c"], ma.TopTwo())
    >>> bandit.update_many(["a", "b", "c"], [10, 9, 2])
    >>> bandit.probabilities()
    {'a': 0.5, 'b': 0.5, 'c': 0.0}
    """

    name = "top-two"
    use = "Finds the best arm with the fewest samples, when rewards during the test matter little."
    shape = Shape.LOTTERY
    # e is spread + range² · doubt. `cost` is worked out afresh at every step.
    arm_state = {"squares": 0.0, "spread": 0.0, "doubt": 1.0, "log_tries": -math.inf, "cost": 0.0}
    run_state = {
        "least": math.inf,
        "most": -math.inf,
        "bar": 0.0,
        "lead": 0.0,
        "challenge": 0.0,
        "lead_mean": 0.0,
        "lead_tries": 0.0,
        "lead_spread": 0.0,
    }

    def prepare(self, run: Record, arms: Record, step: float) -> None:
        leader = _leader(arms)
        run.lead_mean, run.lead_tries, run.lead_spread = leader.mean, leader.tries, leader.spread
        reach = max(run.most - run.least, 1e-100) ** 2
        own = leader.spread + reach * leader.doubt
        least = math.inf
        for index in range(len(arms)):
            arm = arms[index]
            gap = leader.mean - arm.mean
            gap = gap if arm.count else 0.0
            cost = gap * gap / (2 * (own + arm.spread + reach * arm.doubt)) + arm.log_tries
            arm.cost = cost = math.inf if (arm.closed > 0) | (index == leader.index) else cost
            least = min(least, cost)
        # Tied challengers share a chance, and so do arms with the same record as the leader.
        run.bar = bar = min(least + _CLOSE, 1e300)
        tied = twins = tied_twins = errors = 0.0
        for index in range(len(arms)):
            arm = arms[index]
            challenges, twin = arm.cost <= bar, _is_twin(run, arm)
            tied, twins = tied + challenges, twins + twin
            tied_twins += challenges & twin
            errors += challenges * (arm.spread + reach * arm.doubt)
        lead = (own * tied / (own * tied + errors) if least > -math.inf else 0.0) if tied else 1.0
        challenge = (1 - lead) / max(tied, 1.0)
        lead = (lead + challenge * tied_twins) / twins
        run.lead = log64(lead) if lead else -math.inf
        run.challenge = log64(challenge) if challenge else -math.inf

    def score(self, run: Record, arm: Record, step: float) -> float:
        lead, challenge = run.lead, run.challenge
        other = challenge if arm.cost <= run.bar else -math.inf
        return lead if _is_twin(run, arm) else other  # type: ignore[no-any-return]

    def tried(self, arm: Record) -> None:
        arm.log_tries = math.log(arm.tries)
        _measure(arm)

    def learn(self, run: Record, arms: Record, arm: Record, reward: float) -> None:
        arm.squares += average(arm, reward)
        run.least, run.most = min(run.least, reward), max(run.most, reward)
        _measure(arm)


@inlined
def _measure(arm: Record) -> None:
    arm.doubt = 1 / ((arm.count + 1) * max(arm.tries, 1.0))
    arm.spread = arm.squares * arm.doubt


@inlined
def _leader(arms: Record) -> Record:
    """The open arm with the highest estimate and, of several, the most tries."""
    top, most, leader = -math.inf, -1.0, 0
    for index in range(len(arms)):
        arm = arms[index]
        mean, tries = arm.mean, arm.tries
        mean = mean if arm.count else -math.inf
        if (arm.closed == 0) & ((mean > top) | ((mean == top) & (tries > most))):
            top, most, leader = mean, tries, index
    return arms[leader]


@inlined
def _is_twin(run: Record, arm: Record) -> bool:
    alike = (arm.mean == run.lead_mean) & (arm.spread == run.lead_spread)
    return alike & (arm.tries == run.lead_tries) & (arm.closed == 0)  # type: ignore[no-any-return]
