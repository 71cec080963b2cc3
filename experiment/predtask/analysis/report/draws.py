"""The posterior draws, as a file for ArviZ: netCDF-4, which is HDF5 with a dimension scale for each axis."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predtask import __version__
from predtask.analysis.fitting import Results
from predtask.analysis.models.pooling.fit import PooledFit
from predtask.analysis.report.blocks import Attachment, Block

FILE = "posterior.nc"


def attachments(results: Results) -> list[Block]:
    """Return the file with the leading model's draws, if any fit has converged."""
    if not (fit := results.hierarchy.leading):
        return []
    content = netcdf(fit, [each.name for each in results.hierarchy.subjects])
    return [Attachment(FILE, content, "The posterior draws open in ArviZ, from this file:")]


def netcdf(fit: PooledFit, participants: Sequence[str]) -> bytes:
    """Return a file whose group `posterior` has the draws by which convergence was judged.

    The people's draws are fewer, so they have a group of their own.
    """
    import h5py  # here, since a report without a hierarchical fit can do without it

    population = {
        f"{name}_{quantity}": draws[:, place].T
        for quantity, draws in fit.population_by_chain._asdict().items()
        for place, name in enumerate(fit.names)
    }
    # A parameter of one's own may have the name of an axis.
    names = [f"parameter_{name}" if name in ("chain", "draw", "participant") else name for name in fit.names]
    people = dict(zip(names, fit.people_by_chain.transpose(2, 3, 0, 1), strict=True))
    content = io.BytesIO()
    with h5py.File(content, "w", track_order=True) as file:
        _add_group(file, "posterior", fit, population, {})
        _add_group(file, "participants", fit, people, {"participant": np.array(participants, h5py.string_dtype())})
    return content.getvalue()


def _add_group(
    file: Any, title: str, fit: PooledFit, variables: Mapping[str, NDArray[Any]], further: Mapping[str, NDArray[Any]]
) -> None:
    """Write variables whose axes are the chain, the draw and any `further` ones. No time is stored."""
    group, (chains, draws, *_) = file.create_group(title, track_order=True), next(iter(variables.values())).shape
    group.attrs.update(model=fit.model.name, inference_library="predtask", inference_library_version=__version__)
    scales = []
    for name, labels in {"chain": np.arange(chains), "draw": np.arange(draws), **further}.items():
        scales.append(group.create_dataset(name, data=labels, track_times=False))
        scales[-1].make_scale(name)
    for name, values in variables.items():
        variable = group.create_dataset(name, data=values, track_times=False)
        for axis, scale in zip(variable.dims, scales, strict=True):
            axis.attach_scale(scale)
