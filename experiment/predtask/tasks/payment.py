"""What a trial pays, and which trials are paid."""

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal

from predtask.design.draws import Draws
from predtask.design.prediction import PlannedPrediction
from predtask.design.protocol import Payment
from predtask.files.tsv import Row

CENT = Decimal("0.01")


def payoff(prediction: int | None, trial: PlannedPrediction, payment: Payment) -> Decimal:
    if prediction is None:
        amount = Decimal(0)
    elif trial.control:
        amount = control_payoff(prediction, trial, payment)
    else:
        amount = payment.main_share * trial.reward
    return amount.quantize(CENT, ROUND_HALF_UP)


def control_payoff(prediction: int, trial: PlannedPrediction, payment: Payment) -> Decimal:
    """Pay by the distance from the pot's mean, in SDs; the narrowest band that holds it wins."""
    distance = abs(prediction - trial.ev) / trial.sd
    bands = sorted(payment.control_bands, key=lambda band: band.within)
    return next((band.amount for band in bands if distance <= band.within), payment.control_otherwise)


def draw_payment(trials: Sequence[Row], draws: Draws) -> Row:
    """One main and one control trial, each equally likely, and their sum."""
    drawn: Row = {}
    total = Decimal("0.00")
    for kind, control in (("main", False), ("control", True)):
        pool = [trial for trial in trials if trial["control"] == control]
        trial: Row = pool[draws.integer(0, len(pool) - 1)] if pool else {"run": None, "trial": None, "payoff": "0.00"}
        drawn[kind] = {key: trial[key] for key in ("run", "trial", "payoff")}
        total += Decimal(trial["payoff"])
    return drawn | {"total": str(total)}
