"""Where collecting meets analysis: a recorded run, ready to be asked questions."""

from functools import cached_property

import numpy as np
import pandas as pd

from bsync.analysis.estimates import NOT_MEASURED, Estimate
from bsync.analysis.panel import KEYS, Panel, probe_estimates
from bsync.analysis.source import SourceStatistics, source_statistics
from bsync.collecting.recording import Recording


class Observed(Panel):
    """If the model cannot do the task, the frame is blank and every estimate is "not measured"."""

    def __init__(
        self,
        recording: Recording,
        measured: bool,
        divergence: str,
        vectors: np.ndarray | None = None,
    ) -> None:
        self.recording, self.measured = recording, measured
        self.experiment, self.frame = recording.experiment, recording.frame
        if vectors is not None:
            self.frame = self.frame[[*KEYS, "w"]].join(pd.DataFrame(vectors))
        # Open text has no vectors until `scored_by` gives it some.
        if len(self.frame) and (vectors is not None or not self.experiment.open_text):
            super().__init__(self.frame, self.experiment.messages, divergence)

    def scored_by(self, divergence: str, vectors: np.ndarray | None = None) -> "Observed":
        """The same replies under another distance, or as other vectors, a row for each reply."""
        return Observed(self.recording, self.measured, divergence, vectors)

    def ratio(self, top: np.ndarray, bottom: np.ndarray, zero: str = "the denominator") -> Estimate:
        return super().ratio(top, bottom, zero) if self.measured else NOT_MEASURED

    def mean(self, scores: np.ndarray) -> Estimate:
        return super().mean(scores) if self.measured else NOT_MEASURED

    def as_in_source(self, arm: str, baseline: "Observed", **options: object) -> SourceStatistics:
        """The arm's CAF against a baseline's nosync arm, with the source's statistics."""
        found = source_statistics(self.mean_shift(arm), baseline.mean_shift("nosync"), **options)  # type: ignore[arg-type]
        return found if self.measured else found._replace(caf=NOT_MEASURED, label="–")

    def null_against(self, baseline: "Observed") -> Estimate:
        """The CAF that agents who hear nothing would get against that baseline."""
        deaf, usual = self.mean_shift("nosync", "blend"), baseline.mean_shift("nosync")
        longer = self if len(deaf) >= len(usual) else baseline
        padded = (
            np.pad(s, (0, len(longer.reps) - len(s)), constant_values=np.nan) for s in (deaf, usual)
        )
        return longer.ratio(*padded).unjudged() if self.measured else NOT_MEASURED

    @cached_property
    def probe(self) -> dict[str, Estimate]:
        return probe_estimates(*self.recording.probe_arrays())
