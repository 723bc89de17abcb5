"""Standard errors, from the noise of choosing documents and the noise of training.

A few prompts or seeds understate their own spread, so the percentiles of a bootstrap are too close
together. Instead the two variances are added, and Student's t allows for how little is known.
"""

from collections.abc import Sequence
from math import log, sqrt
from statistics import variance
from typing import NamedTuple

from ..core.metrics import Interval

_CONFIDENCE, _POWER = 0.95, 0.8


class StandardError(NamedTuple):
    value: float
    degrees_of_freedom: float

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return self.value * self._quantile((1 + _CONFIDENCE) / 2)

    @property
    def detectable(self) -> float:
        """The smallest true difference that would be significant four times in five."""
        return self.margin + self.value * self._quantile(_POWER)

    def around_score(self, score: float) -> Interval:
        """The 95% interval, made on the logit scale, so that it leans away from 0 and 100."""
        from scipy.special import expit

        if not (self.value and 0 < score < 100):
            return score, score
        logit = log(score / (100 - score))
        margin = self.margin * 100 / (score * (100 - score))
        return 100 * float(expit(logit - margin)), 100 * float(expit(logit + margin))

    def p_value(self, difference: float) -> float:
        from scipy.special import stdtr

        if not self.value:
            return 0.0 if difference else 1.0
        return float(2 * stdtr(self.degrees_of_freedom, -abs(difference) / self.value))

    def _quantile(self, share: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom, share))


class Seeds(NamedTuple):
    """One system's score with each of its seeds."""

    scores: Sequence[float]
    # The part of their variance that comes from seeds erring on different documents. The bootstrap
    # over documents has counted this already.
    already_counted: float


def standard_error(bootstrapped: float, units: int, systems: Sequence[Seeds]) -> StandardError:
    """Of one system's mean over seeds, or of the difference between two systems' means.

    `bootstrapped` is its bootstrap variance, over so many `units`. A system with one seed adds
    nothing to that, since its noise is unknown.
    """
    degrees = max(units - 1, 1)
    # The bootstrap divides by the number of units, where an unbiased variance divides by one less.
    total = bootstrapped * units / degrees
    # The denominator of the Welch-Satterthwaite approximation to the degrees of freedom.
    uncertainty = total**2 / degrees
    for scores, already_counted in systems:
        seeds = len(scores)
        if seeds > 1:
            over_seeds = max(variance(scores) - already_counted, 0) / seeds
            total += over_seeds
            uncertainty += over_seeds**2 / (seeds - 1)
    if not uncertainty:
        return StandardError(0.0, 1.0)
    return StandardError(sqrt(total), total**2 / uncertainty)
