"""Each preset against its box's bytes or keys."""

import contextlib
import sys
import time
from pathlib import Path

import pytest

from helpers import Running, wait_for, xdotool
from predtask.errors import Refusal
from predtask.rig.link import SerialLink
from predtask.rig.settings import ScannerLink
from predtask.rig.trigger_boxes import PRESETS

# Each holds a pulse, the second button, and a pulse, among the box's other traffic.
BYTES = {
    "forp-932": b"525",
    "forp-fiu-005": b"525",
    "forp-fiu-005-bits": bytes([0x10, 0x12, 0x12, 0x02, 0x00, 0x10, 0x10, 0x00]),
    "nnl-syncbox": b"CSsbSs",
    "cedrus-lumina": b"5k\x305555" + b"25",
}
KEYS = {"forp-932-keys-5": "5 2 5", "forp-932-keys-t": "t y 5 t", "pst-celeritas": "equal 3 equal"}
EXPECTED = [("pulse", None), ("button", 2), ("pulse", None)]


def test_every_preset_is_covered():
    assert set(PRESETS) == {*BYTES, *KEYS, "arduino"}


@contextlib.contextmanager
def link(cable, device):
    events = []
    settings = ScannerLink.model_validate({"device": device, "port": str(cable.port)})
    with contextlib.closing(SerialLink(settings.port, settings, events.append)) as opened:
        yield opened, events


@pytest.mark.parametrize("device", BYTES)
def test_serial_boxes(cable, device):
    with link(cable, device) as (_, events):
        cable.write(BYTES[device])
        wait_for(lambda: len(events) >= 3)
        time.sleep(0.1)
    assert [(event.kind, event.value) for event in events] == EXPECTED


def test_an_arduino_s_start_up_noise_is_ignored(cable):
    with link(cable, "arduino") as (opened, events):
        cable.write(b"\xf0\x00noise")
        wait_for(lambda: time.perf_counter() > opened.settled_at)
        cable.write(b"\x07")
        wait_for(lambda: events)
    assert [event.kind for event in events] == ["pulse"]


def test_a_port_in_use_is_refused(cable):
    with link(cable, "forp-932"), pytest.raises(Refusal, match="another program is using it"), link(cable, "forp-932"):
        pass


@pytest.mark.parametrize("device", KEYS)
def test_keyboard_boxes(screen, device):
    Path("rig.toml").write_text(f'[scanner]\ndevice = "{device}"\n')
    with Running("rig.toml", program=[sys.executable, "-c", PRINT_SIGNALS]) as window:
        window.hear("open")
        xdotool("key", *KEYS[device].split(), "q")
        assert window.finish().strip() == str(EXPECTED)


PRINT_SIGNALS = """
import sys
from pathlib import Path
from predtask.rig.settings import load_rig
from predtask.checks.rig import gather, study_or_default
from predtask.visit.open_rig import OpenRig
from predtask.study import Study

study = Study(Path())
with OpenRig(load_rig(study, sys.argv[1]), study_or_default(study)[1]) as rig:
    rig.check_screen()
    rig.open_window()
    def enough(so_far):
        print("open", file=sys.stderr, flush=True)
        return any(event.value == "q" for event in so_far)
    print([(event.kind, event.value) for event in gather(rig, "", 60, enough) if event.kind in ("pulse", "button")])
"""
