"""A user's own learning rule, made into a model like the built-in ones."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.core.errors import NumbaError

from predtask.analysis.models.base import Model, Parameter
from predtask.analysis.models.kernels import FORGETTING, OWN, Kernel
from predtask.analysis.models.lanes import LANES, Array
from predtask.core.errors import Refusal
from predtask.tasks.prediction.models import matrix
from predtask.tasks.prediction.models.learners import ERROR, MEAN, NOISE, RATE, SCALED_ERROR, SPREAD
from predtask.tasks.prediction.models.matrix import BEFORE, BLOCK, CONTROL, OPENS, POSITION, PREDICTION, RETURNS, ROLE
from predtask.tasks.prediction.models.observers import BELIEF, INVERSE_SD

MOST_PARAMETERS, MOST_STATE = 20, 10_000
TEST_TRIALS = 21
COMPILABLE = (
    "Use only numbers, `math`, NumPy and functions with `@numba.njit` in it; take parameters by their place; and "
    "return the mean and the state, which is an array only with `state=`."
)
Update = Callable[..., tuple[float, Any]]


class TrialFacts(NamedTuple):
    """The `trial` that a user's update gets, if it takes a sixth argument."""

    prediction: float  # the participant's answer, or NaN
    block: int  # of this pot, from 1
    control: bool
    position: int  # in this pot, from 1
    pot: int  # from 0, in the order met
    ends_block: bool  # another pot comes before this one's next trial
    memory: Array  # lasts from pot to pot, and starts as NaN


def learner(
    name: str, update: Update, bounds: Mapping[str, tuple[float, float]], *, state: int | None = None, memory: int = 0
) -> Model:
    """Return a model that follows the user's update. `predtask.api.learner` describes the arguments."""
    _check(name, bounds, state, memory)
    parameters = {key: Parameter(low, high, (low, high)) for key, (low, high) in bounds.items()}
    advance = _stepper(update, state is not None)
    _try_out(name, advance, np.array([(low + high) / 2 for low, high in bounds.values()]), state or 1, memory)
    kernel = Kernel(_kernel(advance, len(bounds), state or 1, memory), calls_users_code=True)
    traits = frozenset({"remembers"} if memory else ())
    return Model(name, kernel, parameters, NOISE, screen=256 * len(bounds), starts=4 * len(bounds), traits=traits)


def _check(name: str, bounds: Mapping[str, tuple[float, float]], state: int | None, memory: int) -> None:
    """Refuse bounds, or lengths of the state and the memory, that no model can have."""
    if not 1 <= len(bounds) <= MOST_PARAMETERS:
        raise Refusal(f"`{name}` has {len(bounds)} free parameters. Give 1 to {MOST_PARAMETERS}, with their bounds.")
    for parameter, (low, high) in bounds.items():
        if parameter in ("noise", "r2"):
            raise Refusal(f"Every fit of `{name}` gives `{parameter}` already. Call your parameter something else.")
        if not (low <= high and math.isfinite(high - low)):
            raise Refusal(
                f"The bounds of `{parameter}` in `{name}` are {low} and {high}. Give two numbers, the lower first."
            )
    for what, length, least in (("state", 1 if state is None else state, 1), ("memory", memory, 0)):
        if not (isinstance(length, int) and least <= length <= MOST_STATE):
            raise Refusal(f"`{what}` of `{name}` is {length!r}. Give how many numbers it holds, up to {MOST_STATE:,}.")


def _stepper(update: Update, has_array: bool) -> Any:
    """Compile any form of update into one, which returns the new mean and leaves the new state in `kept`."""
    plain = getattr(update, "py_func", update)
    step = njit(plain, boundscheck=True, error_model="numpy")
    if len(inspect.signature(plain).parameters) > 5:
        call = step
    else:
        call = njit(lambda values, mean, state, reward, sd, _: step(values, mean, state, reward, sd))

    def with_array(values: Array, mean: float, kept: Array, reward: float, sd: float, trial: TrialFacts) -> float:
        mean, state = call(values, mean, kept, reward, sd, trial)
        if len(state) != len(kept):
            raise IndexError("the state has another length")
        for place in range(len(kept)):
            kept[place] = state[place]
        return float(mean)

    def with_number(values: Array, mean: float, kept: Array, reward: float, sd: float, trial: TrialFacts) -> float:
        mean, kept[0] = call(values, mean, kept[0], reward, sd, trial)
        return float(mean)

    return njit(with_array if has_array else with_number)


def _try_out(name: str, advance: Any, values: Array, state: int, memory: int) -> None:
    """Refuse an update that fails on one pot's worth of made-up trials. Inside a kernel it couldn't say why."""
    mean, kept, remembered, given = 50.0, np.full(state, np.nan), np.full(memory, np.nan), values.copy()
    for number in range(1, TEST_TRIALS + 1):
        trial = TrialFacts(mean + 1, 1 + number // 5, number % 4 == 0, number, 0, number % 5 == 4, remembered)
        try:
            mean = min(max(advance(given, mean, kept, 50.0 + number * 7 % 23 - 11, 10.0, trial), 0.0), 100.0)
        except NumbaError as error:
            raise Refusal(f"numba can't compile the update of `{name}`{_cause(str(error))}. {COMPILABLE}") from None
        except IndexError:
            raise Refusal(
                f"The update of `{name}` reaches past the end of its parameters, state or memory, or returns a state "
                "of another length. Check `bounds`, `state=` and `memory=`."
            ) from None
        if not np.array_equal(given, values):
            raise Refusal(f"The update of `{name}` changes its parameters. Keep what changes in `state`.")
        if math.isnan(mean):
            raise Refusal(
                f"The update of `{name}` gives NaN on a pot's trial {number}, with each parameter at the middle of its "
                "bounds. The state and the memory start as NaN, so set them before you use them."
            )


def _cause(message: str) -> str:
    """Return the first words of an error of numba's, after the user's line if it names one."""
    lines = (line.strip() for line in message.splitlines())
    cause = next((line for line in lines if line and not line.startswith("Failed in")), "")
    places = re.findall(r'File "([^"]+)", line (\d+)', message)
    place = next((f", at line {line}" for file, line in places if not file.endswith(Path(__file__).name)), "")
    return f"{place}: {cause.partition(' of type')[0][:200].rstrip('.:')}"


def _kernel(advance: Any, count: int, state: int, memory: int) -> Callable[..., None]:
    """Return a learner that calls the update once for each lane and reward.

    It keeps the conventions of `learners._follow`. But it takes the trials in the order shown, and not series by
    series, because the memory lasts from one pot to the next.
    """

    @njit
    def guarded(values: Array, mean: float, kept: Array, reward: float, sd: float, trial: TrialFacts) -> float:
        try:
            return advance(values, mean, kept, reward, sd, trial)
        except Exception:  # no error can leave a kernel; such parameters are ruled out, as those that give NaN are
            return math.nan

    def kernel(p: Array, data: Array, constants: Array, beliefs: Array, out: Array) -> None:
        pots, (low, high) = int(data[-1, matrix.SERIES]) + 1, matrix.ends(constants)
        means, states, remembered = np.empty(pots), np.empty((pots, state)), np.empty(memory)
        values = np.empty(count)
        for lane in range(1 if len(out) else LANES):
            states[:], remembered[:] = np.nan, np.nan
            for shown in range(len(data)):
                row = int(data[shown, matrix.NEXT_SHOWN])
                pot, reward = int(data[row, matrix.SERIES]), data[row, matrix.REWARD]
                if data[row, ROLE] == BEFORE:
                    continue
                m = data[row, matrix.OPENING] if data[row, ROLE] == OPENS else means[pot]
                if data[row, RETURNS] and data[row, ROLE] != OPENS:
                    m += p[FORGETTING, lane] * ((low + high) / 2 - m)
                beliefs[row, BELIEF, lane], beliefs[row, INVERSE_SD, lane], means[pot] = m, 1.0, m
                if not math.isnan(reward):
                    block, position, control = int(data[row, BLOCK]), int(data[row, POSITION]), data[row, CONTROL] == 1
                    ends_block = row + 1 < len(data) and data[row + 1, RETURNS] == 1
                    trial = TrialFacts(data[row, PREDICTION], block, control, position, pot, ends_block, remembered)
                    for place in range(count):
                        values[place] = p[OWN + place, lane]
                    new = guarded(values, m, states[pot], reward, math.exp(data[row, matrix.LOG_SD]), trial)
                    means[pot] = new if math.isnan(new) else min(max(new, low), high)
                if len(out):
                    d = reward - m
                    out[row, MEAN], out[row, ERROR], out[row, SCALED_ERROR], out[row, SPREAD] = m, d, d, 1.0
                    out[row, RATE] = (means[pot] - m) / d if d else np.nan

    return kernel
