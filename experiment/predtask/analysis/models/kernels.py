"""The one form that compiled learners and observers have, so that one search and one sampler serve them all.

A *learner* turns the trials into beliefs, and an *observer* turns those beliefs into the likelihood of the answers.
Both are *kernels*, which work on eight sets of parameters at once (see lanes.py):

    kernel(p, data, constants, beliefs, out)

    p           (OWN + parameters, LANES)   the habits in the order of `HABITS`, and from row `OWN` the learner's own
    data        (trials, columns)           the family's `matrix`
    constants   (any,)                      what the family needs to know of the task, such as its scale
    beliefs     (trials, BELIEFS, LANES)    written by the learner, and read by the observer
    out         (trials, latents)           for a learner: the first lane's variables, unless `out` has no rows
                (1, LANES)                  for an observer: each lane's log-likelihood

Compiled code that stores into a named tuple's arrays must have no comprehension or closure: numba then takes those
stores for dead code.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import float64, types, void
from numba.core import event
from numba.core.ccallback import CFunc
from numba.core.errors import NumbaExperimentalFeatureWarning
from numba.extending import typeof_impl

from predtask.analysis.models.caching import kept_on_disk
from predtask.analysis.models.lanes import LANES, Array, compiled
from predtask.core.errors import say

# What people do besides learning, as docs/reference/models.md defines it. Each family uses those that suit its task.
HABITS = ("noise", "noise_growth", "lapse", "repeat", "forgetting")
NOISE, NOISE_GROWTH, LAPSE, REPEAT, FORGETTING, OWN = range(6)  # the rows of `p`
BELIEFS = 2  # for each trial: what the family's observers need to know of the learner

warnings.filterwarnings("ignore", category=NumbaExperimentalFeatureWarning)
_MATRIX = float64[:, ::1]
_SIGNATURE = void(_MATRIX, _MATRIX, float64[::1], float64[:, :, ::1], _MATRIX)
_TYPE = types.FunctionType(_SIGNATURE)
Compiled = Any  # a Kernel as compiled code sees it: a function


class Kernel(types.WrapperAddressProtocol):
    """A decorator for a learner or an observer, which is compiled, or read from numba's cache, when first used.

    Compiled code calls a kernel by its address, so the search and the sampler are compiled once for all models.
    A kernel counts no references, which halves its time, and so it can't make an array. One that `calls_users_code`
    can, and is never kept on disk.
    """

    def __init__(self, function: Callable[..., None], *, calls_users_code: bool = False) -> None:
        self._function, self._calls_users_code = function, calls_users_code

    @cached_property
    def _native(self) -> Any:
        options = {"error_model": "numpy", "_nrt": self._calls_users_code}
        native: Any = CFunc(self._function, (_SIGNATURE.args, void), {}, options)
        (native if self._calls_users_code else kept_on_disk(native, self._function)).compile()
        return native

    def __wrapper_address__(self) -> int:
        return int(self._native.address)

    def signature(self) -> Any:
        return _SIGNATURE


class _CompileNotice(event.Listener):
    """A listener that tells the user why the first fit is slow."""

    has_told = False

    def on_start(self, started: Any) -> None:
        # The search and the sampler take most of the time, and an earlier command may have needed only the first.
        if started.data["dispatcher"].py_func.__name__ in ("minimize", "advance") and not self.has_told:
            self.has_told = True
            say("Compiling the models. This takes about a minute, once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@typeof_impl.register(Kernel)
def _type_of(_kernel: Kernel, _context: Any) -> Any:
    """Return a kernel's type. Left to numba, working this out costs 0.1 ms on every call."""
    return _TYPE


def parameter_rows(habits: Mapping[str, float], own: Sequence[float]) -> Array:
    """Return a kernel's `p`, with the same values in every lane. A habit that isn't given has no effect."""
    column = [habits.get("noise", 1.0), *(habits.get(name, 0.0) for name in HABITS[1:]), *own]
    return np.array(column, dtype=float).repeat(LANES).reshape(-1, LANES)


@compiled
def blank_beliefs(trials: int) -> Array:
    """Return zeros whose `Lanes` each fill one line of the processor's cache, which numba's own arrays needn't."""
    room = np.zeros((trials * BELIEFS + 1) * LANES)
    first = LANES - np.int64(room.ctypes.data) // 8 % LANES
    return room[first : first + len(room) - LANES].reshape(trials, BELIEFS, LANES)


@compiled
def run(
    learn: Compiled, observe: Compiled, p: Array, data: Array, constants: Array, latents: Array
) -> tuple[Array, Array]:
    """Return each lane's log-likelihood and the beliefs, and fill in the first lane's `latents`."""
    beliefs, out = blank_beliefs(len(data)), np.empty((1, LANES))
    learn(p, data, constants, beliefs, latents)
    observe(p, data, constants, beliefs, out)
    return out[0], beliefs


class Workspace(NamedTuple):
    """The arrays that kernels work in, which a search or a sampler makes once for all of its evaluations."""

    p: Array
    beliefs: Array
    likelihoods: Array
    no_latents: Array


@compiled
def workspace(p: Array, most_trials: int) -> Workspace:
    return Workspace(p.copy(), blank_beliefs(most_trials), np.empty((1, LANES)), np.empty((0, 0)))
