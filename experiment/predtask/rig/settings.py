"""A rig file: one site's screen, scanner link and pointer."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from predtask.errors import Refusal, suggest
from predtask.files.settings import Settings, load
from predtask.rig.trigger_boxes import PRESETS
from predtask.study import Study, named_file

Pixels = Annotated[int, Field(ge=200, le=16384)]
Offset = Annotated[float, Field(ge=-0.5, le=0.5)]


class Display(Settings):
    screen: int = Field(0, ge=0)
    fullscreen: bool = True
    size: tuple[Pixels, Pixels] = (1280, 800)
    mirror: Literal["none", "horizontal", "vertical", "both"] = "none"
    zoom: float = Field(1.0, ge=0.2, le=1)  # for a bore that hides the screen's edges
    offset: tuple[Offset, Offset] = (0, 0)
    photodiode: Literal["none", "top-left", "top-right", "bottom-left", "bottom-right"] = "none"


class ScannerLink(Settings):
    source: Literal["serial", "keyboard", "emulated", "none"] = "none"
    device: str | None = None
    port: str | None = None
    baud: int = Field(19200, gt=0, le=4_000_000)
    coding: Literal["characters", "cedrus", "bits", "any"] = "characters"
    pulse: str = Field("5", min_length=1)
    buttons: tuple[str, ...] = ("1", "2", "3", "4")
    settle: float = Field(0, ge=0, le=30)  # seconds of noise after the port opens
    pulses_per_volume: int = Field(1, ge=1, le=200)
    discard: int = Field(0, ge=0, le=1000)
    when_pulses_stop: Literal["stop", "continue"] = "stop"

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        # A rig that names a port means a scanner; it must never pass for a desk.
        implied: dict[str, Any] = {"source": "serial"} if values.get("port") else {}
        if (device := values.get("device")) is not None:
            if str(device).lower() not in PRESETS:
                raise ValueError(f"unknown device `{device}`. {suggest(str(device), PRESETS)}")
            implied |= PRESETS[device.lower()]
        return implied | {key: str(x) if key == "pulse" and type(x) is int else x for key, x in values.items()}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.source == "none" and "source" not in self.model_fields_set and self.model_fields_set - {"buttons"}:
            raise ValueError('`source` is missing. Add source = "serial", "keyboard", "emulated" or "none".')
        if self.source == "serial" and not self.port:
            raise ValueError('a serial scanner needs a `port`. Add one, such as "COM3" or "/dev/ttyUSB0".')
        if self.source in ("serial", "emulated") and (len(self.pulse) != 1 or ord(self.pulse) > 255):
            raise ValueError('`pulse` must be one byte, such as "5" or "\\u0001". `predtask check --listen` finds it.')
        if self.source == "keyboard" and not (self.pulse.isascii() and self.pulse.isprintable()):
            raise ValueError('`pulse` must name a key, such as "5" or "t". `predtask check --listen` finds it.')
        if "buttons" in self.model_fields_set and self.pulse in self.buttons and self.device is None:
            raise ValueError(f"{self.pulse!r} is both the pulse and a button. Change `pulse` or `buttons`.")
        return self


class Pointer(Settings):
    gain: float = Field(0.2, ge=-100, le=100)

    @field_validator("gain")
    @classmethod
    def _moves(cls, gain: float) -> float:
        if gain == 0:
            raise ValueError("a gain of 0 would freeze the marker. Try 0.2.")
        return gain


class Storage(Settings):
    spare: str | None = None  # a folder on another disk, for when the data folder fails during a run


class Rig(Settings):
    display: Display = Field(default_factory=lambda: Display.model_validate({}))
    scanner: ScannerLink = Field(default_factory=lambda: ScannerLink.model_validate({}))
    pointer: Pointer = Field(default_factory=lambda: Pointer.model_validate({}))
    storage: Storage = Field(default_factory=Storage)


def load_rig(study: Study, name: str) -> Rig:
    path = Path(name)
    is_path = len(path.parts) > 1 or (path.suffix and path.is_file())
    return load(Rig, path if is_path else named_file(study.conditions / "rigs", name, "rig"))


def chosen_spares(study: Study) -> Iterator[str]:
    """Every rig's `storage.spare`."""
    for path in (study.conditions / "rigs").glob("*.toml"):
        with contextlib.suppress(Refusal):
            if spare := load(Rig, path).storage.spare:
                yield spare
