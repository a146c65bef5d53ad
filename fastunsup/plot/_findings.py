"""Association rules, and the reasons for an anomaly."""

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from .._data.tables import readable
from ..anomaly import Anomaly
from ..association import Rules
from ._canvas import ACCENT, AS_TEXT, axes, short


def rules(found: Rules, n: int = 15, *, ax: Any = None) -> Any:
    """Draw the `n` rules with the highest lift, each with its confidence and support.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    if not len(found):
        raise ValueError("There are no rules to draw.")
    best = list(found.top(n))
    ax = axes(ax, (8, 1 + 0.3 * len(best)))
    ax.barh(range(len(best)), [rule.confidence for rule in best])
    for place, rule in enumerate(best):
        text = f"  lift {rule.lift:.3g}, in {rule.support:.2%}"
        ax.text(1, place, text, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    texts = [" → ".join(short(", ".join(map(str, side))) for side in rule[:2]) for rule in best]
    ax.set_yticks(range(len(best)), texts, fontsize="small", **AS_TEXT)
    ax.set(
        xlabel="confidence",
        xlim=(0, 1),
        xticks=np.linspace(0, 1, 5),
        ylim=(len(best) - 0.4, -0.6),
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def explanation(anomaly: Anomaly, *, ax: Any = None) -> Any:
    """Draw the reasons for one item of `top_anomalies`, with their values and typical values.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    reasons = anomaly.reasons
    ax = axes(ax, (6.4, 1.4 + 0.5 * len(reasons)))
    ax.barh(range(len(reasons)), [reason.blame for reason in reasons], color=ACCENT)
    texts = [fill(str(r._replace(feature=short(r.feature))), 28) for r in reasons]
    ax.set_yticks(range(len(reasons)), texts, **AS_TEXT)
    ax.set(xlabel="blame", ylim=(len(reasons) - 0.4, -0.6))
    ax.set_title(f"Row {short(anomaly.label)}: score {readable(anomaly.score)}", **AS_TEXT)
    return ax
