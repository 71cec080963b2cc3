"""One part of a run, from waiting for the scanner to the last volume. It needs no device: time is passed in."""

import math
from collections.abc import Iterable, Sequence

from predtask.design.base import PlannedTrial
from predtask.journal import records
from predtask.journal.records import Setup
from predtask.scan.account import SILENT_VOLUMES, link_kind
from predtask.scan.pulses import PulseAligner
from predtask.scenes.shapes import Layer, Scene, Text
from predtask.tasks.base import Input, Task, View
from predtask.tasks.player import Player, Sink, Timebase

FREEZE = 5.0  # after a stall of this many seconds, going on would use up trials unseen
FLASH = 0.1  # the photodiode patch is white for this long after each stimulus appears


def waiting_layer(view: View) -> Layer:
    return Layer(
        [
            Text(
                view.appearance.texts.words.waiting,
                0,
                -0.2,
                0.034,
                view.appearance.theme.colors.scale,
                within=(1.1, 0.2),
            )
        ]
    )


class Recorder:
    def __init__(self, task: Task, setup: Setup[PlannedTrial], sink: Sink, view: View | None = None) -> None:
        self._task, self._setup, self._sink, self._view = task, setup, sink, view
        self._plans = setup.trials[setup.first_trial - 1 :]
        self._waiting: Scene = (view.cross, waiting_layer(view)) if view else ()
        self._armed = self.end = self._last_frame = self._flash_until = math.inf
        self._lead_in: list[float] = []
        self._heard: float | None = None  # since when a working link has been silent
        self._silence_noted = -math.inf
        self._link_works = True
        self.player: Player | None = None
        self.ending: str | None = None
        self.flash = False

    @property
    def done(self) -> bool:
        return self.ending is not None

    def layers(self) -> Iterable[Layer]:
        return [waiting_layer(self._view), *self._view.layers(self._plans)] if self._view else []

    def arm(self, time: float) -> None:
        """From now on a pulse starts the run."""
        self._armed = time
        self._sink.add(records.Armed(time=time))

    def step(self, due: float, inputs: Sequence[Input]) -> Scene:
        """Take in what happened, and give the scene for the frame that covers the time up to `due`."""
        for event in inputs:
            self._take(event)
        if self.player is None and self._setup.volumes is None:
            self._start(due)
        player = self.player
        if player is None:
            return self._waiting
        before = player.trial, player.phase
        self.ending = self._reason_to_end(player, due)
        if not self.done:
            player.advance(due)
        if before != (player.trial, player.phase):
            stimulus = player.phase in self._task.event_types
            self._flash_until = due + FLASH / self._setup.speed if stimulus else -math.inf
        self.flash = due < self._flash_until < math.inf
        return self._view.scene(player.trial, player.phase, player.elapsed(due)) if self._view else ()

    def shown(self, time: float) -> None:
        if self.player:
            self._last_frame = time
            self.player.shown(time)

    def close(self, time: float, reason: str) -> None:
        if self.player:
            self.player.respond(time)
        self._sink.add(records.End(time=time, reason=reason), durable=True)

    def _take(self, event: Input) -> None:
        if event.kind == "pulse":
            self._take_pulse(event.time)
        elif event.kind in ("link", "focus"):
            kind = records.Link if event.kind == "link" else records.Focus
            self._sink.add(kind(time=event.time, works=event.value))
            if kind is link_kind(self._setup):
                self._link_works, self._heard = event.value, event.time
        elif self.player is None:
            return
        elif event.kind == "dropped":
            self._sink.add(records.Dropped(time=event.time, frames=event.value))
        else:
            self.player.take(event)

    def _take_pulse(self, time: float) -> None:
        if self._setup.volumes is None:
            return
        if time < self._armed:
            self._sink.add(records.EarlyPulse(time=time))
            return
        self._sink.add(records.Pulse(time=time))
        self._heard = time
        if self.player is None:
            self._lead_in.append(time)
            zero = PulseAligner(self._setup.tr, self._setup.pulses_per_volume).time_zero(
                self._lead_in, self._setup.discard
            )
            if zero is not None:
                self._start(zero)

    def _start(self, zero: float) -> None:
        setup = self._setup
        self._sink.add(records.Zero(time=zero))
        self.end = zero + setup.duration
        timebase = Timebase(zero, setup.shift, setup.speed)
        self.player = Player(self._task, setup.protocol, self._plans, timebase, self._sink, setup.carried)

    def _reason_to_end(self, player: Player, due: float) -> str | None:
        if player.finished and due >= self.end:
            return "finished"
        if due - self._last_frame > FREEZE and not player.finished:
            return "the computer froze"
        if self._heard is None or not self._link_works or not self._setup.stop_when_silent:
            return None
        tr = self._setup.tr
        if due - self._heard > 1.3 * tr and due - self._silence_noted > tr:
            # The console learns the time only from the journal, so silence must leave a record.
            self._silence_noted = due
            self._sink.add(records.Silence(time=due))
        stopped = due - self._heard > (SILENT_VOLUMES + 0.25) * tr
        return "the scanner stopped" if stopped and player.phase == "fixation" else None
