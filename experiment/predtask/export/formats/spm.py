"""A file of multiple conditions for each run, and a function that specifies, estimates and contrasts them in SPM."""

import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from predtask.export.formats.base import Files, FirstLevel, RunDesign
from predtask.export.glm import HIGH_PASS, Regressor

BINS, SAMPLED_BIN = 16, 8  # SPM's default microtime resolution and onset; bin 1 is a volume's start

_FUNCTION = r"""function first_level(out, images, confounds)
% SPM's first level of @PREFIX@, with its contrasts. Written by predtask.
%
%     first_level(OUT, IMAGES)  or  first_level(OUT, IMAGES, CONFOUNDS)
%
% OUT is a new folder. IMAGES is a BIDS dataset, or a pattern in which {folder} and {run} stand for each run's own:
%     '/data/spm/{folder}/swr{run}_bold.nii'
% CONFOUNDS is such a pattern too, for files of numbers with a row for each volume and no header.

% Each run's folder, name and raw image.
runs = {
@RUNS@
};
% Each term's contrast, column of the design, and weight.
terms = {
@TERMS@
};

if nargin < 2, error('Usage: first_level(OUT, IMAGES, CONFOUNDS), where CONFOUNDS may be left out.'); end
if nargin < 3, confounds = ''; end
out = absolute(out);
images = absolute(images);
if exist(out, 'file'), error('%s exists already. Name a new folder.', out); end
timings = fileparts(fileparts(mfilename('fullpath')));
found = cell(size(runs, 1), 2);
for n = 1:size(runs, 1)
    if exist(images, 'dir')
        found{n, 1} = present(fullfile(images, runs{n, 3}));
    else
        found{n, 1} = of_run(images, runs(n, :));
    end
    found{n, 2} = '';
    if ~isempty(confounds), found{n, 2} = of_run(absolute(confounds), runs(n, :)); end
end

mkdir(out);
spm('defaults', 'fmri');
spm_jobman('initcfg');
model.dir = {out};
model.timing = struct('units', 'secs', 'RT', @TR@, 'fmri_t', @BINS@, 'fmri_t0', @SAMPLED_BIN@);
model.bases.hrf.derivs = [0 0];
for n = 1:size(runs, 1)
    bold = found{n, 1};
    if strcmp(bold(end - 2:end), '.gz')  % SPM reads no compressed image
        packed = fullfile(out, sprintf('run%d.nii.gz', n));
        copyfile(bold, packed);
        gunzip(packed);
        if exist(packed, 'file'), delete(packed); end
        bold = packed(1:end - 3);
    end
    model.sess(n).scans = cellstr(spm_select('expand', bold));
    model.sess(n).multi = {fullfile(timings, [runs{n, 2} '.mat'])};
    model.sess(n).multi_reg = found(n, 2);
    model.sess(n).hpf = @CUTOFF@;
end
fitted = fullfile(out, 'SPM.mat');
batch{1}.spm.stats.fmri_spec = model;
batch{2}.spm.stats.fmri_est.spmmat = {fitted};
spm_jobman('run', batch);

% Columns are found by name, since the runs differ in their conditions and may have confounds.
stored = load(fitted);
names = terms([true; ~strcmp(terms(2:end, 1), terms(1:end - 1, 1))], 1);
con.spmmat = {fitted};
for c = 1:numel(names)
    weights = zeros(1, numel(stored.SPM.xX.name));
    for t = find(strcmp(terms(:, 1), names{c}))'
        column = strcmp(stored.SPM.xX.name, terms{t, 2});
        if sum(column) ~= 1, error('The design has no single column %s.', terms{t, 2}); end
        weights(column) = terms{t, 3};
    end
    con.consess{c}.tcon = struct('name', names{c}, 'weights', weights, 'sessrep', 'none');
end
contrasts{1}.spm.stats.con = con;
spm_jobman('run', contrasts);
end

function name = absolute(name)
name = char(name);
if isempty(regexp(name, '^([/\\]|[A-Za-z]:)', 'once')), name = fullfile(pwd, name); end
end

function name = of_run(pattern, row)
if isempty(strfind(pattern, '{run}')), error('%s is no folder, and has no {run} in it.', pattern); end
name = present(strrep(strrep(pattern, '{folder}', row{1}), '{run}', row{2}));
end

function name = present(name)
if ~exist(name, 'file'), error('There is no file %s. Check IMAGES and CONFOUNDS.', name); end
end
"""


def files(model: FirstLevel) -> Files:
    for run in model.runs:
        yield f"{run.stem}.mat", _conditions(run)
    if model.weights:
        # A function's file can't have hyphens in its name, so the folder says whose it is. It must not begin with
        # `sub-`, or a withdrawal would take it for the person's own folder and leave that one behind.
        yield f"spm_{model.prefix}/first_level.m", _function(model).encode()


def _cells(items: Sequence[Any]) -> np.ndarray:
    array = np.empty((1, len(items)), dtype=object)
    for place, item in enumerate(items):
        array[0, place] = item
    return array


def _conditions(run: RunDesign) -> bytes:
    from scipy.io import savemat

    conditions = [each.name for each in run.regressors if each.modulates is None]
    timings = [np.array(run.timing(name)) for name in conditions]
    pmod = np.empty((1, len(conditions)), dtype=[("name", object), ("param", object), ("poly", object)])
    for place, name in enumerate(conditions):
        own = [each for each in run.regressors if each.modulates == name]
        weights = [each.weights[:, np.newaxis] for each in own]
        pmod[0, place] = _cells([each.name for each in own]), _cells(weights), _cells([1.0] * len(own))
    content = {
        "names": _cells(conditions),
        "onsets": _cells([timing[:, :1] for timing in timings]),
        "durations": _cells([timing[:, 1:2] for timing in timings]),
        "orth": _cells([0.0] * len(conditions)),  # or SPM would orthogonalise the modulators in order
        "pmod": pmod,
    }
    buffer = io.BytesIO()
    savemat(buffer, content)
    # The first 116 bytes are free text, in which scipy puts the date.
    return b"MATLAB 5.0 MAT-file".ljust(116) + buffer.getvalue()[116:]


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _column(session: int, regressor: Regressor) -> str:
    """As spm_get_ons, spm_Volterra and spm_fMRI_design put its name together."""
    name = f"{regressor.modulates}x{regressor.name}^1" if regressor.modulates else regressor.name
    return f"Sn({session}) {name}*bf(1)"


def _function(model: FirstLevel) -> str:
    runs = model.modelled
    columns = {
        (run.label, each.name): _column(session, each)
        for session, run in enumerate(runs, start=1)
        for each in run.regressors
    }
    values = {
        "PREFIX": model.prefix,
        "RUNS": "\n".join("    " + ", ".join(map(_quoted, (run.folder, run.stem, run.image))) for run in runs),
        "TERMS": "\n".join(
            f"    {_quoted(each.contrast)}, {_quoted(columns[each.run, each.regressor])}, {each.weight:.10g}"
            for each in model.weights
        ),
        "TR": f"{model.shared_tr('SPM'):.10g}",
        "BINS": str(BINS),
        "SAMPLED_BIN": str(SAMPLED_BIN),
        "CUTOFF": str(round(1 / HIGH_PASS)),
    }
    return re.sub(r"@([A-Z_]+)@", lambda found: values[found[1]], _FUNCTION)
