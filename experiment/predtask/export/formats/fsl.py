"""Timing files and a design file for each run, and a script that fits the runs and adds up their contrasts."""

from collections.abc import Iterator

from predtask.export.designs import Contrasts
from predtask.export.formats import shell
from predtask.export.formats.base import Files, FirstLevel, RunDesign
from predtask.export.glm import HIGH_PASS
from predtask.files import tsv

THREE_COLUMNS, DOUBLE_GAMMA = 3, 3  # FEAT's codes for a shape and for a convolution

_STEPS = r"""[ $# -eq 0 ] || stop "There are too many arguments. Put each pattern in quotes."
mkdir -p "$out"

fit_run() {
    find_run "$@"
    mkdir "$out/run$1"
    cd "$out/run$1"
    # FSL's programs split file names at spaces, so they work on links and copies with plain names.
    ln -s "$image" "bold.$ending"
    cp "$here/$3"_*.txt .
    volumes=$(fslnvols bold)
    sed "s/^set fmri(npts) .*/set fmri(npts) $volumes/" "$here/$3_design.fsf" > design.fsf
    [ -z "$nuisance" ] || cp "$nuisance" confounds.txt
    feat_model design ${nuisance:+confounds.txt}
    # The same high-pass filter as feat_model gave the design. It takes out the mean, which film_gls masks by.
    sigma=$(LC_ALL=C awk '$2 == "fmri(tr)" { tr = $3 } $2 == "fmri(paradigm_hp)" { cut = $3 }
        END { print cut / 2 / tr }' design.fsf)
    fslmaths bold -Tmean mean -odt float
    fslmaths bold -bptf "$sigma" -1 -add mean filtered -odt float
    film_gls --in=filtered --rn=stats --pd=design.mat --con=design.con --thr=1 --sa --ms=5
}
each_run fit_run
cd "$out"

# Each run's contrast is its share of the whole, so the estimates add up, and so do their variances.
combine() {
    name=$1 copes= varcopes= fitted=
    shift
    for share in "$@"; do
        cope=run${share%:*}/stats/cope${share#*:} varcope=run${share%:*}/stats/varcope${share#*:}
        copes="${copes:+$copes -add }$cope" varcopes="${varcopes:+$varcopes -add }$varcope"
        fitted="$fitted -mas $varcope"
    done
    fslmaths $copes $fitted "${name}_cope"
    fslmaths $varcopes $fitted "${name}_varcope"
    fslmaths "${name}_varcope" -sqrt -recip -mul "${name}_cope" "${name}_tstat"
}
"""


def files(model: FirstLevel) -> Files:
    for run in model.runs:
        for name in model.names:
            yield f"{run.stem}_{name}.txt", "".join(map(tsv.line, run.timing(name) or [(0, 0, 0)])).encode()
    # FEAT refuses a contrast of zeros, so each run lists only those that it has a share in.
    fitted = [(run, shares) for run in model.modelled if (shares := _shares(model, run))]
    places: dict[str, list[str]] = {name: [] for name in model.contrasts}
    for number, (run, shares) in enumerate(fitted, start=1):
        yield f"{run.stem}_design.fsf", "".join(f"set fmri({k}) {v}\n" for k, v in _settings(run, shares)).encode()
        for place, name in enumerate(shares, start=1):
            places[name].append(f"{number}:{place}")
    if fitted:
        title = f"FSL's first level of {model.prefix}"
        opening = shell.opening(title, "OUT IMAGES [CONFOUNDS]", [run for run, _ in fitted])
        sums = "".join(f"combine {name} {' '.join(own)}\n" for name, own in places.items())
        yield f"{model.prefix}_fsl.sh", (opening + _STEPS + sums).encode()


def _shares(model: FirstLevel, run: RunDesign) -> Contrasts:
    shares: Contrasts = {}
    for each in model.weights:
        if each.run == run.label:
            shares.setdefault(each.contrast, {})[each.regressor] = each.weight
    return shares


def _settings(run: RunDesign, shares: Contrasts) -> Iterator[tuple[str, object]]:
    """All that feat_model reads of a first-level design, and the twins of its contrasts that FEAT's window shows."""
    names = [each.name for each in run.regressors]
    yield from {"version": "6.00", "level": 1, "tr": run.acquisition.clock.tr, "npts": run.volumes}.items()
    yield from {"ndelete": 0, "temphp_yn": 1, "templp_yn": 0, "paradigm_hp": round(1 / HIGH_PASS)}.items()
    yield from {"critical_z": 5.3, "noise": 0.66, "noisear": 0.34}.items()  # FEAT's own, for its efficiency report
    yield from {"evs_orig": len(names), "evs_real": len(names), "evs_vox": 0}.items()
    yield from {"con_mode": "orig", "con_mode_old": "orig"}.items()
    for number, name in enumerate(names, start=1):
        variable = {"evtitle": f'"{name}"', "shape": THREE_COLUMNS, "custom": f'"{run.stem}_{name}.txt"'}
        variable |= {"convolve": DOUBLE_GAMMA, "convolve_phase": 0, "tempfilt_yn": 1, "deriv_yn": 0}
        yield from ((f"{key}{number}", value) for key, value in variable.items())
        yield from ((f"ortho{number}.{other}", 0) for other in range(len(names) + 1))
    for kind in ("real", "orig"):
        yield from {f"ncon_{kind}": len(shares), f"nftests_{kind}": 0}.items()
        for number, (contrast, weights) in enumerate(shares.items(), start=1):
            yield from {f"conpic_{kind}.{number}": 1, f"conname_{kind}.{number}": f'"{contrast}"'}.items()
            for column, name in enumerate(names, start=1):
                yield f"con_{kind}{number}.{column}", f"{weights.get(name, 0):.10g}"
