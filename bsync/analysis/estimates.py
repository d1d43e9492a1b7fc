"""One estimate, with its interval and verdict: what JSON, plots, tables and sentences all read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bsync.analysis import intervals, sizing
from bsync.analysis.intervals import COEFFICIENT_MARGIN, FEWEST_REPS, RATIO_MARGIN, Interval
from bsync.analysis.share_limits import Moments
from bsync.errors import BsyncError

PUBLIC_FIELDS = ("estimate", "low", "high", "n", "verdict", "note")
TOO_FEW_DIFFER = "too few groups differ to rule out chance"
ENOUGH_TIES = 60
"""So many units with no difference rule out a share of 5% who would differ."""


def _number(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None


def _check_positive(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise BsyncError(f"The {name} must be a number above 0, such as 0.03, not {value!r:.40}.")


def _detail(default: Any) -> Any:
    """A field that is neither printed nor compared."""
    return field(default=default, repr=False, compare=False)


class Topic(NamedTuple):
    """A change in `subject` that may be due to `cause`. Unless a `unit` is named, of a share."""

    cause: str
    subject: str
    unit: str = ""


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, from `n` independent units, and a verdict on it.

    `null` is the value that the verdict is judged against: 1 for a ratio, else 0.
    """

    estimate: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    verdict: str | None = None
    note: str | None = None
    null: float = 1
    theta: float = _detail(math.nan)
    """The value on the jackknife's scale, which for a ratio is its logarithm."""
    left_out: pd.Series | None = _detail(None)
    """`theta` without each unit. An estimate that was made by hand has none."""
    topic: Topic | str | None = _detail(None)
    """What `say` tells of it: a change, or the name of one of the source's measures."""
    stated_margin: float | None = _detail(None)
    usual_margin: float | None = _detail(COEFFICIENT_MARGIN)
    """The margin of anything but a ratio, if none is stated. None where the units are unknown."""
    few_differ: bool = _detail(False)
    """Whether so few units differ that a narrow interval alone shows no equivalence."""
    comparisons: int = _detail(1)
    allowance: float = _detail(0)
    moments: Moments | None = _detail(None)
    """These three say how the interval was made, and so how more units would narrow it."""

    @classmethod
    def of(
        cls,
        interval: Interval,
        null: float,
        labels: Sequence[Any] | pd.Index | None = None,
        undefined_because: str = "the denominator is zero",
    ) -> Self:
        """One experiment's interval, judged against `null`. `labels` names its units."""
        estimate, low, high = map(_number, interval[:3])
        n, note = int(interval.n), None
        if estimate is None:
            note = undefined_because if n else "there is no complete repetition to score"
        elif low is None and n < FEWEST_REPS:
            note = f"an interval needs {FEWEST_REPS} repetitions"
        elif low is None:
            collapsed = null == 1 and estimate == 0
            note = "the numerator is zero" if collapsed else "it rests on a single repetition"
        return cls(
            estimate,
            low,
            high,
            n,
            verdict=str(intervals.verdicts(interval, null)),
            note=note,
            null=null,
            theta=float(interval.theta),
            left_out=pd.Series(interval.left_out, index=labels).dropna(),
            allowance=float(interval.allowance),
            moments=interval.moments,
        )

    @property
    def is_ratio(self) -> bool:
        """Whether it is judged against 1."""
        return self.null == 1

    @property
    def is_share(self) -> bool:
        """Whether it is worded as a share, which it is unless `about` named a unit."""
        return not (isinstance(self.topic, Topic) and self.topic.unit)

    @property
    def margin(self) -> float | None:
        """How near its null the interval must lie to be `equivalent`. With None, it never is."""
        if self.stated_margin is not None:
            return self.stated_margin
        return RATIO_MARGIN if self.is_ratio else self.usual_margin

    def unjudged(self, why: str | None = None) -> Self:
        """For a quantity with no true null, such as CAF, or one that cannot be trusted, and why."""
        verdict = self.verdict if self.estimate is None else None
        return replace(self, verdict=verdict, note=self.note or why)

    def about(self, cause: str, subject: str, unit: str = "") -> Self:
        """With the words that `say` needs, such as "talk" and "how often the vote is right".

        A `unit` says that it is no share, so that a share's margin no longer applies.
        """
        worded = replace(self, topic=Topic(cause, subject, unit))
        if unit and self.usual_margin == COEFFICIENT_MARGIN:
            return worded.with_usual_margin(None)
        return worded

    def with_margin(self, margin: float) -> Self:
        """Judged again, as `equivalent` if its interval lies within ± `margin` of its null.

        The margin is in the estimate's own units, so 0.2 on a ratio is 0.8 to 1.2. An interval
        that excludes the null stays `lower` or `higher`, and a withheld verdict stays withheld.
        """
        _check_positive("margin", margin)
        stated = replace(self, stated_margin=float(margin))
        is_bare = self.left_out is None and self.verdict is None and self.note is None
        if is_bare:  # Made by hand, and not judged yet.
            ends = np.array([self.estimate, self.low, self.high, self.n], float)
            found = Interval(ends[0], ends[1], ends[2], ends[3], ends[0], np.empty(0))
            return replace(stated, verdict=str(intervals.verdicts(found, self.null, margin)))
        return stated._judged_again()

    def with_usual_margin(self, margin: float | None) -> Self:
        """Judged again, with this margin for when none is stated. None is for unknown units."""
        if margin == self.usual_margin:
            return self
        changed = replace(self, usual_margin=margin)
        return changed if changed.margin == self.margin else changed._judged_again()

    def _judged_again(self) -> Self:
        """Only the choice between `equivalent` and `inconclusive` depends on the margin."""
        if self.verdict not in ("equivalent", "inconclusive"):
            return self
        if self.low is None or self.high is None:
            return self
        margin = self.margin
        if margin is None or self.low < self.null - margin or self.high > self.null + margin:
            return replace(self, verdict="inconclusive")
        excludes_null = not self.low <= self.null <= self.high
        if excludes_null and self.note == TOO_FEW_DIFFER:
            return self
        if self.few_differ and self.n < self._ties_for_equivalence(margin):
            return replace(self, verdict="inconclusive", note=self.note or TOO_FEW_DIFFER)
        note = None if self.note == TOO_FEW_DIFFER else self.note
        return replace(self, verdict="equivalent", note=note)

    def _ties_for_equivalence(self, margin: float) -> float:
        if self.is_ratio:
            return math.inf
        if self.usual_margin is None:
            return ENOUGH_TIES
        # The units that might yet differ could each move a share by 1.
        return round(ENOUGH_TIES * COEFFICIENT_MARGIN / margin)

    @property
    def detectable(self) -> float | None:
        """The effect that would be found four times in five. Of a ratio, it is a relative one."""
        if self.estimate is None or self.low is None or self.high is None:
            return None
        beyond = 1 + float(stdtrit(self.n - 1, 0.8) / intervals.t_quantile(self.n))
        if self.is_ratio:
            return (self.high / self.estimate) ** beyond - 1 if self.estimate > 0 else None
        return beyond * max(self.high - self.estimate, self.estimate - self.low)

    def needed(self, precision: float | None = None) -> int | None:
        """How many units in all would give an interval of about ± `precision`.

        The units are those of `n`: items or repetitions or, where they come in clusters, clusters
        like the present ones.

        Args:
            precision: In the estimate's own units, so 0.03 is three points of a share. For a ratio
                whose interval is on a log scale, such as a run's diversity, it is relative: 0.03
                is 3% of the ratio. The default is half the margin of equivalence, since so narrow
                an interval is never inconclusive.

        Returns:
            None if there is no interval to go by, or one of no width.
        """
        if precision is not None:
            _check_positive("precision", precision)
        if self.estimate is None or self.low is None or self.high is None:
            return None
        if self.n < 2:
            raise BsyncError("To plan from an estimate, give it `n`: how many items it rests on.")
        if self.moments and precision and precision >= 1:
            raise BsyncError("A share lies between 0 and 1, so ±3 points is a precision of 0.03.")
        is_relative = (
            self.is_ratio
            and self.low > 0
            and math.isclose(self.low * self.high, self.estimate**2, rel_tol=1e-9)
        )
        if is_relative:
            half_width = math.log(self.high / self.low) / 2
        elif self.allowance:  # Such an interval may be cut off on one side.
            half_width = max(self.high - self.estimate, self.estimate - self.low)
        else:
            half_width = (self.high - self.low) / 2
        wanted = self._half_width_wanted(precision, is_relative)
        width: sizing.Width | None
        if self.moments:
            width = sizing.of_share(self.moments, self.n, self.comparisons)
        else:
            width = sizing.of_student(half_width, self.n, self.comparisons, self.allowance)
        return sizing.fewest_units(width, wanted) if width else None

    def _half_width_wanted(self, precision: float | None, is_relative: bool) -> float:
        if precision is not None:
            return math.log1p(precision) if is_relative else precision
        if self.margin is None:
            raise BsyncError(
                "This estimate has no margin of equivalence to plan for, since its units are its "
                "own. Give needed a precision in them, or state a margin with with_margin."
            )
        return (math.log1p(self.margin) if is_relative else self.margin) / 2

    def to_dict(self) -> dict[str, Any]:
        """The fields that JSON holds."""
        return {name: getattr(self, name) for name in PUBLIC_FIELDS}

    def worded(self, lower: str, higher: str, equivalent: str, unsettled: str) -> str:
        """The words that go with its verdict. With no value, none of the four is true."""
        if self.estimate is None:
            return "[not measured]" if self.verdict == "not measured" else "[cannot be judged]"
        claims = {"lower": lower, "higher": higher, "equivalent": equivalent}
        return claims.get(self.verdict or "", unsettled)

    def __format__(self, spec: str) -> str:
        """A number's format, or words for each verdict: `{gap:hurts|helps|does little|may}`."""
        if "|" in spec:
            return self.worded(*spec.split("|"))
        if self.estimate is None:
            return self.verdict or "undefined"

        def written(value: float) -> str:
            return format(value, f"z{spec.lstrip('z') or '.3f'}").replace("-", "−")

        if self.low is None or self.high is None:
            return written(self.estimate)
        return f"{written(self.estimate)} [{written(self.low)}, {written(self.high)}]"

    def __str__(self) -> str:
        return format(self)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        verdict = self.verdict
        if verdict == "equivalent" and self.margin:
            verdict = f"equivalent within ±{self.margin:.3g}"
        details = filter(None, (f"N={self.n}", verdict, self.note))
        printer.text(f"{self}  ({', '.join(details)})")


NOT_MEASURED = Estimate(None, verdict="not measured", note="the model cannot do this task")


def contrast(first: Estimate, second: Estimate, *, margin: float | None = None) -> Estimate:
    """First against second: a ratio of two ratios, or else a difference.

    `margin` is that of equivalence. By default it is the one that the two have in common.
    """
    if first.estimate is None or second.estimate is None:
        return first if first.estimate is None else second
    if first.left_out is None or second.left_out is None:
        raise BsyncError(
            "contrast needs the data behind both estimates, which one that was made by hand or "
            "read from a file lacks."
        )
    if first.is_ratio != second.is_ratio:
        raise BsyncError("contrast compares two ratios, or two estimates of which neither is one.")
    table = pd.concat([first.left_out, second.left_out], axis=1, keys=["first", "second"])
    # Leaving out a label that an estimate never had leaves that estimate as it is.
    left_out = table["first"].fillna(first.theta) - table["second"].fillna(second.theta)
    if first.low is None or second.low is None:
        left_out *= np.nan
    theta, n = np.array(first.theta - second.theta), np.array(min(first.n, second.n))
    found = intervals.jackknife(theta, left_out.to_numpy(), np.ones(len(table), bool), n)
    if first.is_ratio:
        low, high = np.exp([found.low, found.high])
        found = found._replace(estimate=np.exp(theta), low=low, high=high)
    gap = Estimate.of(
        found, 1 if first.is_ratio else 0, table.index, "one of the two ratios is zero"
    )
    gap = gap.with_usual_margin(_in_common(first.usual_margin, second.usual_margin))
    if margin is None:
        margin = _in_common(first.stated_margin, second.stated_margin)
    return gap if margin is None else gap.with_margin(margin)


def _in_common(first: float | None, second: float | None) -> float | None:
    return first if first == second else None
