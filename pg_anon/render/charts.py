"""The geometry of the plan's curve, and of the bars that set a release beside its source. The templates draw them."""

from dataclasses import dataclass
from math import ceil, floor, log10

from pg_anon.results.plan import Option
from pg_anon.results.utility import Answers, Bar, Chart, Subgroup

LEFT, RIGHT, TOP, BOTTOM = 64, 690, 16, 264
LABEL_WIDTH, LABEL_HEIGHT = 44, 13

BARS_WIDTH, BARS_HEIGHT = 420, 142
BARS_LEFT, BARS_TOP, BARS_BOTTOM = 56, 8, 88
WIDEST_BAR = 24
MOST_BAR_LABELS = 18


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str  # It is empty where it would lie over another point.


@dataclass(frozen=True)
class Curve:
    lines: dict[str, list[Point]]  # There is one for each method.
    x_ticks: list[float]
    y_ticks: list[float]

    def x(self, loss: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * loss / self.x_ticks[-1], 1)

    def y(self, risk: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * risk / self.y_ticks[-1], 1)


def risk_against_loss(options: list[Option]) -> Curve:
    """A line for each method, through the options that can be met."""
    met = [(option, option.forecast) for option in options if option.forecast]
    curve = Curve({}, _ticks(max(each.loss for _, each in met)), _ticks(max(each.risk.highest for _, each in met)))
    places = [(curve.x(each.loss), curve.y(each.risk.highest)) for _, each in met]
    for (option, _), (x, y) in zip(met, places, strict=True):
        crowded = any(0 < other_x - x < LABEL_WIDTH and abs(other_y - y) < LABEL_HEIGHT for other_x, other_y in places)
        same_place = [str(other.k) for (other, _), place in zip(met, places, strict=True) if place == (x, y)]
        label = "" if crowded else f"k = {', '.join(dict.fromkeys(same_place))}"
        curve.lines.setdefault(option.method, []).append(Point(x, y, label))
    return curve


def _ticks(highest: float) -> list[float]:
    """Round shares from 0 to a little beyond the highest."""
    top = min(max(highest * 1.1, 0.005), 1)
    power = 10 ** floor(log10(top / 6))
    step = next(power * times for times in (1, 2, 5, 10) if power * times * 6 >= top)
    return [round(step * n, 6) for n in range(ceil(top / step - 1e-9) + 1)]


@dataclass(frozen=True)
class Pair:
    """The source's bar and the release's, which meet at `middle`, with their heights."""

    bar: Bar
    middle: float
    source: float
    release: float
    is_labelled: bool


@dataclass(frozen=True)
class PairedBars:
    pairs: list[Pair]
    width: float  # The width of one bar.
    tallest: int  # The rows of the tallest one.


def paired_bars(chart: Chart) -> PairedBars:
    """Where the bars are many, only some have room for a label."""
    slot = (BARS_WIDTH - BARS_LEFT) / len(chart.bars)
    tallest = max(max(bar.source, bar.release, 1) for bar in chart.bars)
    scale = (BARS_BOTTOM - BARS_TOP) / tallest
    stride = ceil(len(chart.bars) / MOST_BAR_LABELS)
    pairs = [
        Pair(
            bar=bar,
            middle=round(BARS_LEFT + slot * (place + 0.5), 1),
            source=round(bar.source * scale, 1),
            release=round(bar.release * scale, 1),
            is_labelled=place % stride == 0,
        )
        for place, bar in enumerate(chart.bars)
    ]
    return PairedBars(pairs, round(min(slot * 0.4, WIDEST_BAR), 1), tallest)


def weakest_of_each_column(answers: Answers) -> list[Subgroup]:
    """Each column's subgroup with the largest error, worst first, and the subgroup that is most often hidden."""
    worst: dict[str, Subgroup] = {}
    for group in sorted(answers.subgroups, key=lambda group: (-group.error, -group.rows)):
        worst.setdefault(group.column, group)
    return list(dict.fromkeys(filter(None, [*worst.values(), answers.most_hidden])))
