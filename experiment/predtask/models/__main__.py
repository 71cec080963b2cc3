"""Compile every model into numba's cache, so that the first fit doesn't have to."""

from predtask.models.families import FAMILIES
from predtask.models.search import by_address

for family in FAMILIES.values():
    for model in family.models.values():
        by_address(model.kernel)
