"""The steps of a visit, and how far a person has got."""

from dataclasses import dataclass

from predtask.design.protocol import Protocol
from predtask.files.tsv import Row
from predtask.register.people import Person, Run, recorded_design
from predtask.tasks import TASKS
from predtask.tasks.payment import draw_payment

PAID_TASK = "prediction"
OPEN = ("to do", "interrupted")


@dataclass(frozen=True)
class Step:
    kind: str  # a task, or what happens between the runs
    run: int | None = None

    @property
    def name(self) -> str:
        return self.kind if self.run is None else f"{self.kind}-{self.run}"


def visit_steps(protocol: Protocol) -> list[Step]:
    def runs(task: str) -> list[Step]:
        return [Step(task, run) for run in range(1, TASKS[task].runs(protocol) + 1)]

    before = [*runs("motor"), Step("instructions"), *runs("practice"), Step("comprehension")]
    return [*before, *runs(PAID_TASK), Step("debriefing"), Step("payment")]


class Progress:
    def __init__(self, person: Person) -> None:
        self.person = person
        self._runs: dict[str, dict[int, Run]] = {}

    def runs(self, task: str) -> dict[int, Run]:
        if task not in self._runs:
            self._runs[task] = self.person.runs(task)
        return self._runs[task]

    def _marks(self, step: Step) -> list[Row]:
        return [note for note in self.person.notes("step") if note["step"] == step.name]

    def attempt(self, step: Step) -> int:
        """The attempt at this run that counts, begun or not."""
        run = self.runs(step.kind).get(step.run or 0)
        return max([run.attempt if run else 1, *(mark.get("attempt", 1) for mark in self._marks(step))])

    def current(self, step: Step) -> Run | None:
        run = self.runs(step.kind).get(step.run or 0)
        return run if run and run.attempt == self.attempt(step) else None

    def state(self, step: Step) -> str:
        """`done`, `skipped`, `interrupted` or `to do`."""
        run, marks = self.current(step), self._marks(step)
        mark = marks[-1]["state"] if marks else "to do"
        if (run and run.done) or mark == "done":
            return "done"
        return "skipped" if mark == "skipped" else "interrupted" if run else "to do"

    def next_step(self, protocol: Protocol) -> Step | None:
        return next((step for step in visit_steps(protocol) if self.state(step) in OPEN), None)

    def payment(self) -> Row | None:
        """The draw: as it was shown, or as it will be once the scanner runs are over."""
        if note := self.person.latest("payment"):
            return dict(note["draw"])
        runs = list(self.runs(PAID_TASK).values())
        if not runs:
            return None
        first = runs[0].parts[0]
        design = recorded_design(first.header, first.setup)
        if any(self.state(step) in OPEN for step in visit_steps(design.protocol) if step.kind == PAID_TASK):
            return None
        trials = [trial | {"run": run.number} for run in runs for trial in run.trials]
        # The journal's random ID keeps anyone from knowing beforehand which trials will pay.
        draw = draw_payment(trials, design.draws("payment", first.header["id"]))
        return draw | {"currency": design.protocol.payment.currency}
