import math
from dataclasses import dataclass

from numpy import float32

from multiarm.checks import whole
from multiarm.engine.policy import Policy
from multiarm.numerics.compiler import inlined
from multiarm.numerics.records import Record
from multiarm.numerics.vector import log32
from multiarm.policies.common import average

# Fitted by simulation; docs/auto.md says what each one trades.
PACE_TO_HORIZON, PATIENCE_TO_HORIZON = 0.3, 4.0
PACE, PATIENCE = 0.8, 7.0
LEAN = 0.7  # how far from the mean towards the bound the variance is read
SPREAD = 3.0  # of the imaginary arm, which keeps the prior wide while arms are few
OPTIMISM = 3.5  # the prior's odds are raised by this, over the number of arms it rests on
PRIOR_DOUBT = 0.2  # how fast the prior loses weight as the confidence level rises
NOISE_DOUBT = 0.4  # how fast the dispersion grows with it

REFIT = 7 / 6  # the prior is fitted again when the data or their range have grown by this factor
TINY = 1e-12


@dataclass(frozen=True)
class Auto(Policy):
    """Play the highest upper bound, under a prior that is learned from all the arms.

    It takes binary or real rewards at any scale and offset. Give `horizon`, the total number of
    choices, if you know it: exploration then winds down towards the end. Past it, the rule
    carries on as if none had been given. The formula is in docs/auto.md.

    >>> bandit = ma.Bandit(["a", "b"], ma.Auto())
    >>> bandit.update_many(["a", "b"] * 50, [19.99, 0, 0, 0] * 25)
    >>> bandit.choose()
    'a'
    """

    horizon: int | None = None

    name = "auto"
    use = "The default: least regret on steady arms, for any rewards, with nothing to tune."
    arm_state = {"squares": 0.0}
    run_state = {
        "least": math.inf,
        "most": -math.inf,
        "seen": 0.0,
        "refit_seen": 0.0,
        "refit_span": 0.0,
        "per_span": 0.0,  # 0 until two rewards differ
        # These three describe rewards that have been moved onto [0, 1].
        "prior_mean": 0.5,
        "prior_weight": 2.0,
        "dispersion": 1.0,
    }

    def __post_init__(self) -> None:
        if self.horizon is not None:
            self.store(horizon=whole("horizon", self.horizon, 1, 10**15))

    def score(self: Record, run: Record, arm: Record, step: float) -> float:
        # Single precision doubles the speed, and is ample for a bonus.
        one, count, tries = float32(1), float32(arm.count), float32(arm.tries)
        weight = float32(run.prior_weight)
        level = _confidence_level(self.horizon, step, tries + float32(0.5) * weight)
        weight /= one + float32(PRIOR_DOUBT) * level

        own = min(max((arm.mean - run.least) * run.per_span, 0.0), 1.0)
        mean = own + (run.prior_mean - own) * (weight / (count + weight))

        per_evidence = one / (count * float32(own * (1 - own)) + one)
        squares = float32(arm.squares * run.per_span * run.per_span)
        dispersion = (squares + float32(run.dispersion)) * per_evidence
        dispersion *= one + float32(NOISE_DOUBT) * (one - dispersion) * level * per_evidence

        bonus = _bonus(mean, float32(2) * level * dispersion, tries + weight + dispersion)
        index = run.least + (run.most - run.least) * (mean + bonus)
        return index if run.per_span else 1 / (1 + arm.tries)  # type: ignore[no-any-return]

    def learn(self, run: Record, arms: Record, arm: Record, reward: float) -> None:
        arm.squares += average(arm, reward)
        run.seen += 1
        if not run.least <= reward <= run.most:
            run.least, run.most = min(run.least, reward), max(run.most, reward)
            span = run.most - run.least
            run.per_span = 1 / span if span > 1e-300 else 0.0
            if span > run.refit_span:
                run.refit_seen = 0.0
        if run.seen >= run.refit_seen and run.per_span:
            _fit_prior(run, arms)
            run.refit_seen, run.refit_span = REFIT * run.seen, REFIT / run.per_span


@inlined
def _confidence_level(horizon: float, step: float, tries: float32) -> float32:
    """z: about ln(steps / tries), but lower while that is small, as a Gittins index is."""
    ahead = step <= horizon  # false for NaN, which stands for no horizon
    reach = PACE_TO_HORIZON * (horizon - step + 1) if ahead else PACE * step
    patience = float32(PATIENCE_TO_HORIZON if ahead else PATIENCE)
    logarithm = log32(float32(1) + float32(reach) / tries)
    return logarithm * logarithm / (logarithm + patience)  # type: ignore[no-any-return]


@inlined
def _bonus(mean: float, width: float32, weight: float32) -> float32:
    """The d ≥ 0 with weight·d² = width·V(mean + LEAN·d), where V(x) = x(1 - x)."""
    skew = width * float32(LEAN * (0.5 - mean))
    curve = weight + width * float32(LEAN * LEAN)
    root = float32(math.sqrt(skew * skew + width * float32(mean * (1 - mean)) * curve))
    return (skew + root) / curve  # type: ignore[no-any-return]


@inlined
def _fit_prior(run: Record, arms: Record) -> None:
    """One step of MacKay's fixed-point rule for the mean and the spread of the arms."""
    least, per_span, weight = run.least, run.per_span, run.prior_weight
    known = means = moments = 0.0  # each arm counts as far as its own data outweigh the prior
    known2 = means2 = moments2 = 0.0  # the same, with that share squared
    noise = noise_arms = 0.0
    for index in range(len(arms)):
        arm = arms[index]
        per_count = 1 / max(arm.count, 1.0)
        own = min(max((arm.mean - least) * per_span, 0.0), 1.0)
        squares = arm.squares * per_span * per_span
        share = arm.count / (arm.count + weight)
        known += share
        means += share * own
        moments += share * (own * own + squares * per_count)
        known2 += share * share
        means2 += share * share * own
        moments2 += share * share * own * own
        # What `squares` would be if every reward lay at an end of the range.
        ceiling = max(arm.count - 1, 0.0) * own * (1 - own) + squares * per_count
        noise += squares / (ceiling + 1)
        noise_arms += ceiling / (ceiling + 1)
    mean = min(max(means / known, TINY), 1 - TINY)
    variance = mean * (1 - mean)
    overall = min(max((moments / known - mean * mean) / variance, TINY), 1.0)
    run.dispersion = dispersion = (noise + overall / 2) / (noise_arms + 1 / 2)
    scatter = max(moments2 - 2 * mean * means2 + mean * mean * known2, 0.0)
    between = (scatter + SPREAD * variance * variance) / (known + 1)
    run.prior_weight = max(2 * dispersion * variance / between, TINY)
    odds = 1 + OPTIMISM / known
    run.prior_mean = mean * odds / (1 - mean + mean * odds)
