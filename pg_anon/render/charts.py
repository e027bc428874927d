"""The geometry of the plan's curve. The templates draw it."""

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pg_anon.results.plan import Option

LEFT, RIGHT, TOP, BOTTOM = 64, 690, 16, 264
LABEL_WIDTH, LABEL_HEIGHT = 44, 13


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str  # empty where it would lie over another point


@dataclass(frozen=True)
class Curve:
    lines: dict[str, list[Point]]  # by method
    x_ticks: list[float]
    y_ticks: list[float]

    def x(self, loss: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * loss / self.x_ticks[-1], 1)

    def y(self, risk: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * risk / self.y_ticks[-1], 1)


def risk_against_loss(options: list["Option"]) -> Curve:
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
