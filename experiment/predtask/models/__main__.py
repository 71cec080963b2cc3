"""Compile every model into numba's cache, so that the first fit doesn't have to."""

import numba

from predtask.models.families import FAMILIES
from predtask.models.search import SIGNATURE

for family in FAMILIES.values():
    for model in family.models.values():
        assert isinstance(model.kernel, numba.core.dispatcher.Dispatcher)
        model.kernel.compile(SIGNATURE.args)
