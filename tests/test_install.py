"""The package as a lab installs it, and the demo."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import predtask
from predtask.core.study import DEFAULTS


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_from_any_folder(tmp_path, source):
    def call(*command):
        subprocess.run(list(map(str, command)), check=True, capture_output=True)

    clone, site, pip = tmp_path / "clone", tmp_path / "site", [sys.executable, "-m", "pip"]
    for name in ("experiment", "conditions", "stimuli"):
        shutil.copytree(DEFAULTS / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "requirements.txt", "README.md", ".gitignore"):
        shutil.copy(DEFAULTS / name, clone)
    options = "--no-deps", "--no-build-isolation", "--no-index"
    if source == "git":
        for command in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Copy"],
        ):
            call("git", "-C", clone, *command)
        package = f"git+{clone.as_uri()}"
    else:
        call(*pip, "wheel", *options, "--wheel-dir", tmp_path, clone)
        (package,) = tmp_path.glob("*.whl")
    call(*pip, "install", *options, "--target", site, package)
    shutil.rmtree(clone)

    def installed(*command):
        return subprocess.run(
            command, env=os.environ | {"PYTHONPATH": str(site)}, check=True, capture_output=True, text=True
        ).stdout

    assert str(site) in installed(sys.executable, "-c", "from predtask.core.study import DEFAULTS; print(DEFAULTS)")
    installed(site / "bin" / "predtask", "init", "mine")
    schedule = "schedule", "prediction", "--participant", "1"
    assert installed(site / "bin" / "predtask", *schedule) == predtask(*schedule).stdout
    assert (
        Path("mine/stimuli/texts/en.toml").exists() and (site / "predtask/analysis/report/templates/page.html").exists()
    )


@pytest.mark.slow
def test_the_demo_needs_no_screen_and_ends_with_the_fits_and_the_report():
    done = predtask("demo")
    assert "adaptive_ph" in done.stdout and "11 of 11 trials done" in done.stderr
    report = Path(done.stderr.splitlines()[-1].removeprefix("Report: ")).read_text(encoding="utf-8")
    assert "describes them best? Adaptive Pearce-Hall." in report and not Path("data").exists()
