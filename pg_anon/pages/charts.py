"""The geometry of the plan's curve. The templates draw it."""

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pg_anon.api.plan import Option

LEFT, RIGHT, TOP, BOTTOM = 64, 690, 16, 264
LABEL_WIDTH, LABEL_HEIGHT = 44, 13


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str  # empty where it would lie over another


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
    labelled: list[Point] = []
    for option, forecast in met:
        x, y = curve.x(forecast.loss), curve.y(forecast.risk.highest)
        crowded = any(abs(x - other.x) < LABEL_WIDTH and abs(y - other.y) < LABEL_HEIGHT for other in labelled)
        point = Point(x, y, "" if crowded else f"k = {option.k}")
        curve.lines.setdefault(option.method, []).append(point)
        labelled += [point] * (not crowded)
    return curve


def _ticks(highest: float) -> list[float]:
    """Round shares from 0 to a little beyond the highest."""
    top = min(max(highest * 1.1, 0.005), 1)
    power = 10 ** floor(log10(top / 6))
    step = next(power * times for times in (1, 2, 5, 10) if power * times * 6 >= top)
    return [round(step * n, 6) for n in range(ceil(top / step - 1e-9) + 1)]
