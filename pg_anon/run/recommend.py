"""Which of a plan's options to take, and which settings to change with it."""

from collections.abc import Iterator

from pg_anon.policy.model import Policy
from pg_anon.render.wording import percent, subgroup
from pg_anon.results.outlook import Outlook
from pg_anon.results.plan import Forecast, Option, Recommendation

# A higher k is worth this many points of the k-marginal score, and this much loss.
SCORE_TO_SPARE = 10
LOSS_TO_SPARE = 0.05

MOSTLY_HIDDEN = 0.5
MANY_WITHHELD = 0.1


def best_option(options: list[Option]) -> Option | None:
    """The highest k that costs little more than the most accurate option, or None if no option can be met."""
    candidates = _candidates(options)
    if not candidates:
        return None
    best = max((forecast for _, forecast in candidates), key=_accuracy)
    close = [
        (option, forecast)
        for option, forecast in candidates
        if forecast.answers.k_marginal >= best.answers.k_marginal - SCORE_TO_SPARE
        and forecast.loss <= best.loss + LOSS_TO_SPARE
    ]
    return max(close, key=lambda pair: (pair[0].k, _accuracy(pair[1])))[0]


def recommend(option: Option, options: list[Option], policy: Policy, outlook: Outlook | None) -> Recommendation:
    """Say why `option` is the best of the `options`, and what in the `policy` would serve readers better."""
    assert option.forecast
    advice = [*_on_answers(option.forecast, policy), *(_on_outdated(outlook) if outlook else option.forecast.advice)]
    return Recommendation(k=option.k, method=option.method, reason=_reason(option, options), advice=advice)


def _candidates(options: list[Option]) -> list[tuple[Option, Forecast]]:
    """An option that `publish` would refuse is a candidate only if it would refuse them all."""
    met = [(option, option.forecast) for option in options if option.forecast]
    return [(option, forecast) for option, forecast in met if not option.looser and not option.needs_fresh] or met


def _accuracy(forecast: Forecast) -> tuple[int, float]:
    return forecast.answers.k_marginal, -forecast.loss


def _reason(option: Option, options: list[Option]) -> str:
    forecast, candidates = option.forecast, _candidates(options)
    assert forecast
    figures = f"It scores {forecast.answers.k_marginal} of 1,000 and loses {percent(forecast.loss)} of the detail."
    if option.looser or option.needs_fresh:
        figures += " No choice here can be published as things stand: see its remark."
    if len(candidates) == 1:
        others = "No other choice here can be published." if options[1:] else "Try --k 5,10,20 to compare others."
        return f"{figures} {others}"
    most_accurate, best = max(candidates, key=lambda pair: _accuracy(pair[1]))
    if most_accurate is option:
        has_higher_k = any(other.k > option.k for other, _ in candidates)
        price = f", and a higher k costs over {SCORE_TO_SPARE} points or {percent(LOSS_TO_SPARE)} of the detail"
        return f"{figures} No choice that can be published answers better{price if has_higher_k else ''}."
    return (
        f"{figures} It has the highest k that stays close to the most accurate choice, {most_accurate.method} at "
        f"k = {most_accurate.k}, which scores {best.answers.k_marginal} and loses {percent(best.loss)}."
    )


def _on_answers(forecast: Forecast, policy: Policy) -> Iterator[str]:
    if not policy.estimates:
        yield (
            "Set estimates = true, or dashboards will not get these answers. "
            'Readers who group by the labels themselves are better served by labels = "fixed".'
        )
    hidden = forecast.answers.most_hidden
    if hidden and hidden.labelled < MOSTLY_HIDDEN:
        yield f"Most rows with {subgroup(hidden)} lose that label. If it matters, raise the weight of {hidden.column}."


def _on_outdated(outlook: Outlook) -> Iterator[str]:
    hide, keep = outlook.courses["hide"], outlook.courses["keep"]
    if hide.refusal and keep.refusal:
        yield "At these rates a release would be refused under either setting of outdated. The forecast says why."
    elif hide.refusal:
        yield f'Set outdated = "keep": under "hide", the release of month {len(hide.months)} would be refused.'
    elif keep.refusal or hide.months[-1].withheld <= MANY_WITHHELD:
        yield (
            f'Use outdated = "hide": all that shows stays true, and in month {outlook.months} the share '
            f"of rows with withheld values is {percent(hide.months[-1].withheld)}."
        )
    else:
        yield (
            f'Use outdated = "keep" if rows may stay on show after they leave or change. By month {outlook.months}, '
            f'{percent(keep.months[-1].outdated)} would be outdated, where "hide" would withhold the values of '
            f"{percent(hide.months[-1].withheld)}."
        )
