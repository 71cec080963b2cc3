"""The opening that the scripts for AFNI and FSL share: their arguments, and finding each run's files."""

import shlex
from collections.abc import Sequence

from predtask.export.formats.base import RunDesign

_OPENING = r"""#!/bin/sh
# @TITLE@, with its contrasts. Written by predtask.
#
#     sh THIS_FILE @USAGE@
#
# OUT is a new folder. IMAGES is a BIDS dataset, or a pattern in which {folder} and {run} stand for each run's own:
#     'fmriprep/{folder}/{run}_space-T1w_desc-preproc_bold.nii.gz'
# CONFOUNDS is such a pattern too, for files of numbers with a row for each volume and no header; '' means none.
set -eu

stop() { printf '%s\n' "$1" >&2; exit 2; }
absolute() { case $1 in /*) printf '%s' "$1" ;; *) printf '%s' "$PWD/$1" ;; esac; }
swap() {  # in $1, each $2 for $3
    rest=$1
    while :; do
        case $rest in *"$2"*) printf '%s' "${rest%%"$2"*}$3"; rest=${rest#*"$2"} ;; *) break ;; esac
    done
    printf '%s' "$rest"
}
fill() { swap "$(swap "$1" '{folder}' "$2")" '{run}' "$3"; }

[ $# -ge 2 ] || stop "Usage: sh $0 @USAGE@"
here=$(absolute "$(dirname -- "$0")") out=$(absolute "$1") images=$(absolute "$2") confounds=${3:+$(absolute "$3")}
shift 2
[ $# -eq 0 ] || shift
[ ! -e "$out" ] || stop "$out exists already. Name a new folder."
[ -d "$images" ] || case $images in *'{run}'*) ;; *) stop "$images is no folder, and has no {run} in it." ;; esac
case $confounds in '' | *'{run}'*) ;; *) stop "$confounds has no {run} in it." ;; esac

# Calls $1 with each run's number, folder, name and raw image.
each_run() {
@RUNS@
}
find_run() {
    if [ -d "$images" ]; then image=$images/$4; else image=$(fill "$images" "$2" "$3"); fi
    nuisance=$(fill "$confounds" "$2" "$3")
    case $image in *.nii) ending=nii ;; *.nii.gz) ending=nii.gz ;; *) stop "$image is not .nii or .nii.gz." ;; esac
    [ -f "$image" ] || stop "There is no image $image. Check IMAGES."
    [ -z "$nuisance" ] || [ -f "$nuisance" ] || stop "There is no file $nuisance. Check CONFOUNDS."
}
each_run find_run
"""


def opening(title: str, usage: str, runs: Sequence[RunDesign]) -> str:
    calls = (
        f'    "$1" {shlex.join([str(number), run.folder, run.stem, run.image])}'
        for number, run in enumerate(runs, start=1)
    )
    return _OPENING.replace("@TITLE@", title).replace("@USAGE@", usage).replace("@RUNS@", "\n".join(calls))
