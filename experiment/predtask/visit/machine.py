"""The whole visit, from wherever it stands, in one window."""

from collections.abc import Sequence

from predtask.errors import Interrupted, Refusal, say, suggest
from predtask.files.tsv import Row
from predtask.register.progress import OPEN, PAID_TASK, Progress, Step, visit_steps
from predtask.scenes import parts
from predtask.scenes.appearance import Question, fill
from predtask.tasks import TASKS
from predtask.tasks.pages import instruction_pages
from predtask.visit import running
from predtask.visit.setup import VisitSetup

REST = 5  # with --yes, how long a screen stays that would otherwise wait for the operator
CARRY_ON = "Run the same command again to carry on."


class Visit:
    def __init__(self, visit: VisitSetup, *, pilot: bool) -> None:
        self._visit, self._yes = visit, visit.request.yes
        self._protocol, self._words = visit.design.protocol, visit.appearance.texts.words
        self._can_scan = visit.rig.scanner.source != "none" or visit.rehearsal or pilot
        self._steps = visit_steps(self._protocol)

    @property
    def _progress(self) -> Progress:
        return Progress(self._visit.person)

    def marks(self, skips: Sequence[str], repeats: Sequence[str], reason: str | None) -> list[Row]:
        """The notes that record these skips and repeats, checked but not yet written."""
        progress, marks = self._progress, []
        for name, state in [*((name, "skipped") for name in skips), *((name, "to do") for name in repeats)]:
            steps = [step for step in self._steps if name.lower() in (step.name, step.kind)]
            if not steps:
                raise Refusal(f"A visit has no step `{name}`. {suggest(name, [step.name for step in self._steps])}")
            for step in steps:
                mark: Row = {"step": step.name, "state": state, "reason": reason}
                begun = progress.current(step) is not None
                if state == "to do" and begun and progress.state(step) != "skipped":
                    if step.kind == PAID_TASK and not reason:
                        raise Refusal(
                            f"Repeating {step.name} shows its rewards a second time. If you mean it, "
                            f"say why with --reason."
                        )
                    mark["attempt"] = progress.attempt(step) + 1
                if state == "to do" or progress.state(step) in OPEN:
                    marks.append(mark)
        return marks

    def lead(self, marks: Sequence[Row], details: Row) -> None:
        visit, progress = self._visit, self._progress
        marked = {mark["step"]: mark["state"] for mark in marks}
        coming = [step for step in self._steps if marked.get(step.name, progress.state(step)) in OPEN]
        if coming and self._blocked(coming[0]):
            raise Refusal(f"The next step is {coming[0].name}, but this rig has no scanner. {self._how_to_scan()}")
        if coming:
            self._open(coming)
        else:
            visit.claim()
        for mark in marks:
            visit.note("step", **mark)
        if details:
            visit.note("details", details=details)
        while step := self._progress.next_step(self._protocol):
            if self._blocked(step):
                say(f"Everything before the scanner is done. {self._how_to_scan()}")
                return
            say(f"\nStep {self._steps.index(step) + 1} of {len(self._steps)}: {step.name}")
            if step.run:
                self._run(step)
            else:
                getattr(self, f"_{step.kind}")(step)
        say(f"Participant {visit.person.id}'s visit is complete.")
        if draw := self._progress.payment():
            say(payment_line(draw))

    def _open(self, coming: list[Step]) -> None:
        """Whatever could refuse later in the visit gets its chance now, before the window opens."""
        visit = self._visit
        self._pages = {
            name: instruction_pages(TASKS[name], visit.appearance, self._protocol)
            for name in ("motor", "practice", PAID_TASK)
        }
        for step in coming:
            if step.run and not self._blocked(step) and self._progress.state(step) in OPEN:
                running.simulated_answers(visit.request.simulate, visit.part(TASKS[step.kind], step.run, resume=None))
        self._rig = running.open_rig(visit, connect=any(step.kind == PAID_TASK for step in coming))

    def _blocked(self, step: Step) -> bool:
        return step.kind == PAID_TASK and not self._can_scan

    def _how_to_scan(self) -> str:
        folder = self._visit.person.folder(self._visit.data)
        return (
            f"Copy {folder} into the scanner computer's data folder and run `visit` there with its rig. "
            "For a pilot at this desk, add `--rig desk --pilot`."
        )

    def _mark(self, step: Step, state: str, **fields: object) -> None:
        self._visit.note("step", step=step.name, state=state, **fields)

    def _operator_agrees(self, question: str, shown: str) -> bool:
        return self._rig.ask_operator(question, parts.message(self._visit.appearance.theme, shown))

    def _run(self, step: Step) -> None:
        visit, rig, words = self._visit, self._rig, self._words
        part = visit.part(TASKS[step.kind], step.run, resume=None)
        say(running.briefing(part))
        opens_task = step.run == 1 and part.header["part"] == 1 and step.kind != "practice"
        if part.task.scanned:
            waiting = words.wait if opens_task else words.rest
            if self._yes:
                rig.hold(waiting, REST)
            elif not self._operator_agrees("Are the participant and the scanner ready?", waiting):
                raise Interrupted(f"The visit is paused. {CARRY_ON}")
        if not self._yes:
            rig.pages(self._pages[step.kind] if opens_task else [])
            if part.setup.volumes is None:
                rig.tell(words.ready, words.begin)
        if running.record(rig, visit, part).completes_run:
            running.show_closing_words(rig, visit, part)
        elif self._yes or rig.stop_request:
            raise Interrupted(CARRY_ON)
        elif not part.task.scanned and not self._operator_agrees("Carry on with this run?", words.wait):
            raise Interrupted(CARRY_ON)  # a scanner run asks before every part anyway

    def _instructions(self, step: Step) -> None:
        if self._yes:
            self._mark(step, "skipped", reason="--yes")
        else:
            self._rig.pages(self._pages["practice"])
            self._mark(step, "done")

    def _questions(self, step: Step, questions: Sequence[Question]) -> list[Row]:
        answers = []
        try:
            for question in questions:
                choice = self._rig.ask(question)
                right = None if question.correct is None else choice == question.correct
                answer = question.options[choice - 1]
                answers.append(
                    {
                        "id": question.id,
                        "question": question.question,
                        "choice": choice,
                        "answer": answer,
                        "right": right,
                    }
                )
                say(f"  {question.question} {answer}{' (WRONG)' if right is False else ''}")
                if question.correct:
                    correction = fill(self._words.wrong, answer=question.options[question.correct - 1])
                    self._rig.tell(self._words.right if right else correction, self._words.next)
        finally:
            if answers:
                self._visit.note(step.kind, answers=answers)
        return answers

    def _comprehension(self, step: Step) -> None:
        answers = self._questions(step, self._visit.appearance.texts.comprehension)
        say(f"{sum(answer['right'] is not False for answer in answers)} of {len(answers)} answers were right.")
        question = "Do they understand all but the exact means and SDs? No repeats the instructions."
        go_on = self._yes or self._operator_agrees(question, self._words.wait)
        self._mark(step, "done" if go_on else "to do", go_on=go_on, decided_by="--yes" if self._yes else "operator")
        if not go_on:
            self._mark(Step("instructions"), "to do", reason="not yet understood")

    def _debriefing(self, step: Step) -> None:
        if not self._yes and not self._operator_agrees(
            "Is the participant ready for the last questions?", self._words.wait
        ):
            raise Interrupted(f"The visit is paused. {CARRY_ON}")
        self._questions(step, self._visit.appearance.texts.debriefing)
        self._mark(step, "done")

    def _payment(self, step: Step) -> None:
        draw = self._progress.payment()
        if draw is None:
            say("No scanner trial was finished, so there is nothing to draw from.")
            self._mark(step, "skipped", reason="no scanner trials")
            return
        if not self._visit.person.latest("payment"):
            self._visit.note("payment", draw=draw)
        amounts = {kind: draw[kind]["payoff"] for kind in ("main", "control")} | {"total": draw["total"]}
        shown = fill(self._words.payment, **{kind: draw["currency"] + amount for kind, amount in amounts.items()})
        self._mark(step, "done")
        if self._yes:
            self._rig.hold(shown, REST)
        else:
            self._operator_agrees(f"{payment_line(draw)} Close the window?", shown)


def payment_line(draw: Row) -> str:
    currency = draw["currency"]
    drawn = [
        f"{currency}{trial['payoff']} for the {kind} trial (run {trial['run']}, trial {trial['trial']})"
        for kind in ("main", "control")
        if (trial := draw[kind])["run"]
    ]
    return f"Pay {currency}{draw['total']}: {' and '.join(drawn)}."
