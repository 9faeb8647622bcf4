"""How near a model's outputs are to the reference's."""

import math
from dataclasses import asdict, dataclass

from inspector.analysis.comparing.rows import decibels, percent
from inspector.display.result import Record, Result


@dataclass(frozen=True)
class Quality:
    sqnr_db: float | None
    """That of the output where it is lowest."""
    top1_agreement: float | None
    accuracy: float | None


def gain_between(before: Quality, after: Quality) -> float | None:
    if before.sqnr_db is None or after.sqnr_db is None:
        return None
    return 0.0 if before.sqnr_db == after.sqnr_db else after.sqnr_db - before.sqnr_db


@dataclass(frozen=True, repr=False)
class BeforeAndAfter(Result):
    """What a change to the candidate does to its outputs."""

    before: Quality
    after: Quality

    @property
    def gain_db(self) -> float | None:
        return gain_between(self.before, self.after)

    def _gain_lines(self) -> list[str]:
        if not (gain := self.gain_db) or not math.isfinite(gain):
            return []
        return [f"The output {'gains' if gain > 0 else 'loses'} {abs(gain):.1f} dB."]

    def _quality_rows(self, after: str) -> list[Record]:
        """`after` labels the changed candidate."""
        return [
            {
                "candidate": label,
                "output SQNR": decibels(quality.sqnr_db),
                "top-1 agreement": percent(quality.top1_agreement),
                "accuracy": percent(quality.accuracy),
            }
            for label, quality in (("as it is", self.before), (after, self.after))
        ]

    def to_dict(self) -> Record:
        return {"gain_db": self.gain_db, "before": asdict(self.before), "after": asdict(self.after)}
