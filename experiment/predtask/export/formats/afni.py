"""Timing files for AFNI, and a script that fits all of a participant's runs with 3dDeconvolve."""

import shlex

from predtask.export.formats import shell
from predtask.export.formats.base import Files, FirstLevel, RunDesign

# 3dDeconvolve refuses a file of only `*` rows. Its help prescribes an event before the run, which it then ignores.
NO_EVENT = "-1*0:0"
RESPONSE = "dmUBLOCK(-1)"  # grows with an event's duration, and peaks at 1 for one of a second

_LINKS = r"""
# AFNI splits file names at spaces, so it works on links and copies with plain names.
mkdir -p "$out"
cd "$out"
inputs=
link_run() {
    find_run "$@"
    ln -s "$image" "run$1.$ending"
    inputs="$inputs run$1.$ending"
    [ -z "$nuisance" ] || awk NF "$nuisance" >> confounds.1D
}
each_run link_run
[ -z "$confounds" ] || set -- -ortvec confounds.1D confounds "$@"
"""


def files(model: FirstLevel) -> Files:
    for name in model.names:
        rows = [_row(run, name) for run in model.runs]
        if set(rows) == {"*"}:
            rows[0] = NO_EVENT
        yield f"{model.prefix}_{name}.1D", "".join(row + "\n" for row in rows).encode()
    if model.modelled:
        yield f"{model.prefix}_afni.sh", _script(model).encode()


def _row(run: RunDesign, name: str) -> str:
    # AFNI would drop an event that the slice-timing shift has moved to just before the first volume.
    events = (f"{max(onset, 0):.4f}*{weight:.6f}:{duration:.4f}" for onset, duration, weight in run.timing(name))
    return " ".join(events) or "*"


def _script(model: FirstLevel) -> str:
    """It names only the regressors that this participant has, so that none of AFNI's checks need be turned off."""
    names = sorted({each.name for run in model.runs for each in run.regressors})
    # A part that ended before its first screen has a row in the timing files, and no place in the model.
    rows = ";".join(f"{row}p" for row, run in enumerate(model.runs, start=1) if run.regressors)
    copies = [f"sed -n '{rows}' \"$here\"/{shlex.quote(f'{model.prefix}_{name}.1D')} > {name}.1D" for name in names]
    options = [f"-input $inputs -force_TR {model.shared_tr('AFNI'):.10g} -polort A -local_times"]
    options.append(f"-num_stimts {len(names)}")
    for number, name in enumerate(names, start=1):
        options.append(f"-stim_times_AM1 {number} {name}.1D '{RESPONSE}' -stim_label {number} {name}")
    for number, (name, weights) in enumerate(model.contrasts.items(), start=1):
        terms = " ".join(f"{weight:+.10g}*{regressor}" for regressor, weight in weights.items())
        options.append(f"-gltsym 'SYM: {terms}' -glt_label {number} {name}")
    options.append('-tout -x1D design.xmat.1D -bucket stats.nii.gz "$@"')
    title, usage = f"AFNI's first level of {model.prefix}", "OUT IMAGES [CONFOUNDS [more options of 3dDeconvolve]]"
    command = " \\\n    ".join(["3dDeconvolve", *options])
    return "\n".join([shell.opening(title, usage, model.modelled) + _LINKS, *copies, "", command, ""])
