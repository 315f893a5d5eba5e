import math
from dataclasses import dataclass

from multiarm.engine.policy import Shape, parameter
from multiarm.jit.records import Record
from multiarm.policies.linear import Ridge


@dataclass(frozen=True)
class LinThompson(Ridge):
    """Draw from Normal(θ·x, noise²·x·A⁻¹·x) for each arm, with LinUCB's θ and A; play the highest.

    Left out, `noise` is the pooled error of the fits, with the largest reward as one more error so
    that a few alike rewards cannot end exploration.
    Source: Agrawal and Goyal (2013b), with a θ for each arm where they share one.

    Args:
        noise: The standard deviation of a reward around its fit, or None to estimate it.
        ridge: The penalty on the squares of the coefficients.
        intercept: Whether a 1 goes before the context.
        discount: A reward that came k rewards ago has about the weight discountᵏ.

    >>> bandit = ma.Bandit(["a", "b"], ma.LinThompson(noise=1, intercept=False))
    >>> bandit.update("a", 1.0, [1, 0])
    >>> round(bandit.probabilities([1, 0])["a"], 2)
    0.66
    """

    noise: float | None = parameter(None, 0, above=True)

    name = "lin-thompson"
    use = "Contexts whose effect is linear, where choices should be random."
    shape = Shape.NORMAL

    def score(self: Record, run: Record, arm: Record, step: float) -> tuple[float, float]:
        noise = run.noise if math.isnan(self.noise) else self.noise
        return arm.guess, noise * math.sqrt(arm.doubt)
