"""A few samples that stand for all of them, for the work that takes many runs."""

from inspector.analysis.comparing.feeding import PairedSample
from inspector.ir import Array

_VALUES_IN_A_SUBSET = 2_000_000
_SIZES = (32, 16, 8, 4)
_FEWEST = 2
_HUGE = 20_000_000


class Subset:
    """Half are the samples with the most error, and half are spread evenly over the rest.

    So a fault that shows in a few samples is seen, and weights keep the totals unbiased.
    """

    def __init__(self, values_per_sample: int) -> None:
        fitting = (size for size in _SIZES if size * values_per_sample <= _VALUES_IN_A_SUBSET)
        self.size = next(fitting, _SIZES[-1] if values_per_sample < _HUGE else _FEWEST)
        self._half = self.size // 2
        self._worst: list[tuple[float, int, PairedSample]] = []
        self._spread: list[PairedSample] = []
        self._stride = 1
        self._count = 0

    def add(self, samples: list[PairedSample], noise: Array) -> None:
        self._count += len(samples)
        self._worst += [(-float(n), s.position, s) for n, s in zip(noise, samples, strict=True)]
        self._worst = sorted(self._worst, key=lambda item: item[:2])[: self._half]
        self._spread += [sample for sample in samples if sample.position % self._stride == 0]
        while len(self._spread) > 4 * self._half:
            self._stride *= 2
            self._spread = self._spread[::2]

    def parts(self) -> list[tuple[list[PairedSample], float]]:
        """Each with how many samples one of its own stands for."""
        worst = {position: sample for _, position, sample in self._worst}
        rest = [sample for sample in self._spread if sample.position not in worst]
        taken = min(self._half, len(rest))
        spread = [rest[(2 * at + 1) * len(rest) // (2 * taken)] for at in range(taken)]
        weight = (self._count - len(worst)) / max(taken, 1)
        return [([worst[position] for position in sorted(worst)], 1.0), (spread, weight)]
