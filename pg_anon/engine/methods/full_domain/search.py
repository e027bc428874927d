"""The levels of least loss: a greedy descent, exchanges that improve it, then branch and bound for the proof."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import accumulate
from math import inf, log, prod

from pg_anon.engine.methods.full_domain.lattice import Lattice, Levels, Verdict, moved

# The budget counts work, not seconds, so that a bounded search gives the same levels on every machine.
BASE_BUDGET = 4_000_000_000
BUDGET_PER_POINT = 5_000
STEP_WORK = 4_000  # This is Python's share of a step, for each column.
SMALL_LATTICE = 1_000_000  # Up to this size a proof is within reach, and exchanges would only delay it.
PROOF_EFFORT = 8  # A small lattice gets so many times the budget.
EXCHANGE_SHARE = 0.9  # Exchanges may spend this share of the budget.
LEAST_SPLITTING = 0.01  # It keeps a step that splits no class from dividing by 0.
TIE = 1e-12


class Search:
    """One search of a lattice.

    Args:
        lattice: Tests each choice of levels.
        effort: A factor on the budget.
        advance: Is told the share of the budget that is spent.
    """

    def __init__(self, lattice: Lattice, effort: int, advance: Callable[[float], None]) -> None:
        self.lattice = lattice
        self.advance = advance
        self.is_small = prod(level + 1 for level in lattice.top) <= SMALL_LATTICE
        if self.is_small:
            effort *= PROOF_EFFORT
        self.budget = effort * (BASE_BUDGET + BUDGET_PER_POINT * len(lattice.point_rows))
        self.verdicts: dict[Levels, Verdict] = {}
        self.best: Levels | None = None
        self.loss = inf
        self.steps = 0
        # least[column][level] is the least cost at that level or above.
        self.least = [list(accumulate(costs[::-1], min))[::-1] for costs in lattice.costs]

    def run(self) -> bool:
        """Leaves the best levels in `best`, and says whether they are proven to be so."""
        if self._judge(self.lattice.bottom).loss <= sum(least[0] for least in self.least) + TIE:
            return True
        found = self._descend(self.lattice.top)
        if not self.is_small:
            self._exchange(found)
        return self._branch_and_bound()

    def _spent(self) -> float:
        """The share of the budget that is spent, which is also reported as progress."""
        share = (self.lattice.work + self.steps * STEP_WORK * len(self.least)) / self.budget
        self.advance(min(share, 1))
        return share

    def _judge(self, levels: Levels, to_beat: float = inf) -> Verdict:
        """Test some levels once, and keep them if they are the best so far."""
        if levels not in self.verdicts:
            self.steps += 1
            verdict = self.verdicts[levels] = self.lattice.judge(levels, to_beat)
            if verdict.loss < self.loss - TIE:
                self.best, self.loss = levels, verdict.loss
        return self.verdicts[levels]

    def _descend(self, levels: Levels, frozen: int | None = None) -> Levels:
        """Keep taking the step down that saves most loss for the classes that it splits."""
        columns = [column for column in range(len(levels)) if column != frozen]
        while True:
            here = self._judge(levels)
            if here.loss == inf:
                break
            self.lattice.focus(levels)
            steps = []
            for column in columns:
                finer = self._step_down(levels, column)
                if finer is None:
                    continue
                there = self._judge(finer)
                if there.loss < here.loss:
                    splitting = log(there.classes / here.classes) + LEAST_SPLITTING
                    steps.append(((here.loss - there.loss) / splitting, column, finer))
            if not steps:
                break
            levels = max(steps)[2]
            columns = [column for _, column, _ in steps]  # A step that fails here is not tried further down.
        return levels

    def _step_down(self, levels: Levels, column: int) -> Levels | None:
        """The next lower level of a column that costs less, if there is one."""
        costs = self.lattice.costs[column]
        cheaper = [level for level in range(levels[column]) if costs[level] < costs[levels[column]]]
        return moved(levels, column, cheaper[-1]) if cheaper else None

    def _exchange(self, start: Levels) -> None:
        """Best first among the ends of descents: give up detail in one column, and spend it on the others."""
        top = self.lattice.top
        heap = [(0.0, start)]
        seen = {start}
        while heap:
            levels = heappop(heap)[1]
            for column, level in enumerate(levels):
                for higher in sorted({level + 1, top[column]}) if level < top[column] else ():
                    if self._spent() > EXCHANGE_SHARE:
                        return
                    self.steps += 1
                    found = self._descend(self._descend(moved(levels, column, higher), column))
                    if found not in seen:
                        seen.add(found)
                        heappush(heap, (self.verdicts[found].loss, found))

    def _branch_and_bound(self) -> bool:
        """A box holds all levels from `low` to `high`. None loses less than low's cost plus high's penalty."""
        heap = [(0.0, 0.0, self.lattice.bottom, self.lattice.top)]
        while heap and heap[0][0] < self.loss - TIE:
            if self._spent() > 1:
                return False
            self.steps += 1
            bound, penalty, low, high = heappop(heap)
            high = self._affordable(low, high, self.loss - bound)
            penalty = max(penalty, self._judge(high, self.loss).penalty)
            if low == high or penalty == inf:
                continue
            for part in self._halves(low, high):
                cost = sum(least[level] for least, level in zip(self.least, part[0], strict=True))
                if cost + penalty < self.loss - TIE:
                    heappush(heap, (cost + penalty, penalty, *part))
        return True

    def _affordable(self, low: Levels, high: Levels, margin: float) -> Levels:
        """Lower each column of `high` until it alone no longer costs `margin` more than at `low`."""
        return tuple(
            next(level for level in range(last, first - 1, -1) if least[level] - least[first] < margin)
            for least, first, last in zip(self.least, low, high, strict=True)
        )

    def _halves(self, low: Levels, high: Levels) -> list[tuple[Levels, Levels]]:
        """Cut the column whose cost is least certain, at the middle of that cost."""
        _, column = max(
            (least[high[column]] - least[low[column]], column)
            for column, least in enumerate(self.least)
            if low[column] < high[column]
        )
        least = self.least[column]
        middle = (least[low[column]] + least[high[column]]) / 2
        cut = max(level for level in range(low[column], high[column]) if least[level] <= middle)
        return [(low, moved(high, column, cut)), (moved(low, column, cut + 1), high)]
