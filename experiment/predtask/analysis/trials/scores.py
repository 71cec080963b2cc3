"""Giving the subjects their scores in the study's questionnaires, from the notes or from an export's phenotype/."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from predtask.analysis.models.base import Subject
from predtask.core.errors import Refusal, listed, suggest, typed
from predtask.core.files.bids_names import bare_label
from predtask.core.files.sheets import read_sheet
from predtask.core.files.text import read_text
from predtask.core.questionnaires.items import FAILED, TIMING, VERSION
from predtask.core.questionnaires.versions import scoring_codes
from predtask.records.register.person import Person
from predtask.records.register.scores import PHENOTYPE, SIDECAR_KEY, ScoreName, score_cells, version_notes
from predtask.records.register.sittings import Sitting, sittings_of


@dataclass
class Scores:
    """Everyone's scores on every occasion. IDs and sessions are in lower case."""

    cells: dict[ScoreName, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))  # and by ID
    questionnaires: dict[str, str] = field(default_factory=dict)  # that each column belongs to
    sittings: list[Sitting] = field(default_factory=list)  # which only notes tell

    def add(self, questionnaire: str, name: ScoreName, participant: str, cell: str | None) -> None:
        """Take in one cell. An occasion counts even if the person has no score for it."""
        self.questionnaires[name.column] = questionnaire
        own = self.cells[name._replace(session=name.session and name.session.lower())]
        own.update({participant.lower(): cell} if cell is not None else {})

    def has(self, text: str) -> bool:
        """Return whether `--compare TEXT` names a score."""
        return ScoreName.parsed(text).column in self.questionnaires

    def cell(self, name: ScoreName, participant: str) -> str | None:
        """Return a person's cell."""
        return self.cells.get(name, {}).get(participant.lower())

    def beside(self, name: ScoreName, part: str) -> ScoreName:
        """Return the name of one of the questionnaire's further columns, on the same occasion."""
        return name._replace(column=f"{self.questionnaires[name.column]}_{part}")

    def occasions(self, column: str, session: str | None, participant: str) -> list[ScoreName]:
        """Return a column's names for each time that a person began its questionnaire in a session."""
        names = (name for name in self.cells if (name.column, name.session) == (column, session))
        return [name for name in names if self.cell(self.beside(name, VERSION), participant)]


def recorded_scores(people: Sequence[Person]) -> Scores:
    """Return the scores in these people's notes."""
    scores = Scores(sittings=[sitting for person in people for sitting in sittings_of(person)])
    codes = scoring_codes(sitting.note.form for sitting in scores.sittings)
    for sitting in scores.sittings:
        note = sitting.note
        for column, value in score_cells(note, codes).items():
            cell = value if value is None or isinstance(value, str) else f"{value:.10g}"
            scores.add(
                note.questionnaire.name, ScoreName.of(column, note, note.session), sitting.entry.participant, cell
            )
    return scores


def exported_scores(folders: Sequence[Path]) -> Scores:
    """Return the scores that predtask wrote into these BIDS datasets. A lab's own tables there are for --with."""
    scores = Scores()
    for sidecar in (path for folder in folders for path in sorted(folder.glob(f"{PHENOTYPE}/*.json"))):
        if sidecar.with_suffix(".tsv").is_file() and (names := _score_columns(sidecar)):
            sheet = read_sheet(sidecar.with_suffix(".tsv"), ["participant_id", *map(str.lower, names)])
            for name in names:
                for label, cell in zip(sheet.columns["participant_id"], sheet.columns[name.lower()], strict=True):
                    known = None if cell in ("", "n/a") else cell
                    scores.add(sidecar.stem, ScoreName.parsed(name), bare_label(label, "sub"), known)
    return scores


def _score_columns(sidecar: Path) -> list[str]:
    """Return the columns that a sidecar marks as predtask's scores."""
    try:
        return [name for name, entry in json.loads(read_text(sidecar, 2**26)).items() if SIDECAR_KEY in entry]
    except (Refusal, ValueError, TypeError, AttributeError, RecursionError):  # it is somebody else's
        return []


def with_scores(
    subjects: Sequence[Subject], scores: Scores, compared: Collection[str], joined: Collection[str]
) -> tuple[list[Subject], list[str]]:
    """Return the subjects with scores among their labels, and what a report must say of those.

    A score that could be that of several occasions is refused if it is `compared`, and else left out. `joined` are
    the columns of the table that --with names.
    """
    asked = list(filter(scores.has, compared))
    if clash := [text for text in asked if text in joined]:
        raise Refusal(
            f"--compare {clash[0]}: that is a score of the study's questionnaire, and a column of the --with table "
            "too. Give the table's column another name."
        )
    _check_known(subjects, scores, [text for text in compared if text not in (*asked, *joined)])
    labels, notes = [dict(each.labels) for each in subjects], list(_attention_notes(subjects, scores))
    for text in dict.fromkeys([*asked, *(column for column in scores.questionnaires if column not in joined)]):
        try:
            names = _occasions(subjects, scores, text)
        except Refusal:
            if text in asked:
                raise
            continue
        cells = [scores.cell(name, each.id) for name, each in zip(names, subjects, strict=True)]
        for own, cell in zip(labels, cells, strict=True):
            own.pop(text, None)  # the trials of an export may have a rating of the same name
            own.update({text: cell} if cell else {})
        if text in asked:
            _check_comparable(subjects, scores, text, names, compared)
            notes += _remarks(subjects, scores, text, names)
    used = {scores.questionnaires[ScoreName.parsed(text).column] for text in asked}
    sittings = [each for each in scores.sittings if each.note.questionnaire.name in used]
    for sitting in sittings:
        sitting.check_undisputed()
    scored = [replace(each, labels=own) for each, own in zip(subjects, labels, strict=True)]
    return scored, [*notes, *version_notes((each.entry.participant, each.note.form) for each in sittings)]


def _check_known(subjects: Sequence[Subject], scores: Scores, texts: Sequence[str]) -> None:
    """Refuse an unknown name that seems meant for a score, with the names that scores do have."""
    prefixes = tuple(f"{name}_" for name in scores.questionnaires.values())
    for text in texts:
        seems_meant = text.startswith(prefixes) or ScoreName.parsed(text).column != text
        if seems_meant and not any(text in each.labels for each in subjects):
            known = dict.fromkeys(str(name._replace(session=None)) for name in scores.cells)
            remedy = "To compare a single item, give it a subscale of its own, or use --with."
            raise Refusal(f"--compare {text}: no questionnaire has that score. {suggest(text, known)} {remedy}")


def _occasions(subjects: Sequence[Subject], scores: Scores, text: str) -> list[ScoreName]:
    """Return the occasion whose score each subject gets under `--compare TEXT`, or ask which is meant."""
    wanted = ScoreName.parsed(text)
    every = [name for name in scores.cells if name.column == wanted.column]
    in_session = [name for name in every if wanted.session in (None, name.session)]
    if not (fitting := [name for name in in_session if wanted.occurrence in (None, name.occurrence)]):
        raise Refusal(f"--compare {text}: nobody has that score. There are: {listed(list(map(str, every)), 12)}.")
    sessions = list(dict.fromkeys(name.session for name in in_session))
    own = [each.labels.get("session", "").lower() or None for each in subjects]
    if len(sessions) == 1:
        own = sessions * len(subjects)
    elif set(own).isdisjoint(sessions):
        named = [wanted._replace(session=name.session) for name in fitting] if wanted.timing else fitting
        raise _which(text, "in several sessions, and these fits are of none of them alone", named)
    names = [wanted._replace(session=session) for session in own]
    if wanted.timing:
        return [_timed(scores, text, name, each) for name, each in zip(names, subjects, strict=True)]
    if not wanted.occurrence and any(name.occurrence and name.session in own for name in fitting):
        numbered = [wanted._replace(occurrence=name.occurrence) for name in fitting if name.occurrence]
        timings = {cell for name in fitting for cell in scores.cells.get(scores.beside(name, TIMING), {}).values()}
        timed = [wanted._replace(timing=timing) for timing in timings if len(timings) > 1]
        raise _which(text, "more than once in a visit", numbered + timed)
    return names


def _timed(scores: Scores, text: str, wanted: ScoreName, subject: Subject) -> ScoreName:
    """Return the subject's one occasion with the wanted timing. If they have none, the name has no cell."""
    names = scores.occasions(wanted.column, wanted.session, subject.id)
    names = [name for name in names if scores.cell(scores.beside(name, TIMING), subject.id) == wanted.timing]
    if len(names) > 1:
        numbered = [ScoreName.parsed(text)._replace(occurrence=name.occurrence, timing=None) for name in names]
        raise _which(text, f"more than once {wanted.timing} the runs of {subject.name}", numbered)
    return names[0] if names else wanted


def _which(text: str, how: str, names: Sequence[ScoreName]) -> Refusal:
    return Refusal(f"--compare {text}: that questionnaire is asked {how}. Which counts? Say {_options(names)}.")


def _options(names: Sequence[ScoreName]) -> str:
    return " or ".join(f"`--compare {typed(name)}`" for name in sorted(set(map(str, names))))


def _check_comparable(
    subjects: Sequence[Subject], scores: Scores, text: str, names: Sequence[ScoreName], compared: Collection[str]
) -> None:
    """Refuse scores that differ in their scoring or in their timing, unless the fit allows for that."""
    wanted = ScoreName.parsed(text)
    having = [(each, name) for each, name in zip(subjects, names, strict=True) if scores.cell(name, each.id)]
    if not having:
        raise Refusal(f"--compare {text}: nobody who is fitted has that score. `predtask table --scores` shows why.")
    for part in (VERSION, TIMING):
        people: dict[str, list[str]] = defaultdict(list)
        for subject, name in having:
            if cell := scores.cell(scores.beside(name, part), subject.id):
                people[cell].append(subject.name)
        # Whoever compares the version or the timing itself knows that they differ.
        is_score = wanted.column not in (scores.beside(wanted, each).column for each in (VERSION, TIMING))
        if is_score and len(people) > 1 and (column := str(scores.beside(wanted, part))) not in compared:
            shares = "; ".join(f"{cell} for {listed(own)}" for cell, own in people.items())
            if part == VERSION:
                problem = f"the questionnaire's scoring was changed during the study ({shares})"
                other = "put them on one scale yourself, and give that table with --with"
            else:
                problem = f"the questionnaire didn't always come at the same point as against the runs ({shares})"
                other = f"take one kind, with {_options([wanted._replace(occurrence=None, timing=x) for x in people])}"
            raise Refusal(
                f"--compare {text}: {problem}, so its scores may not be comparable. To allow for that, add "
                f"`--compare {typed(column)}`. Or {other}."
            )


def _remarks(subjects: Sequence[Subject], scores: Scores, text: str, names: Sequence[ScoreName]) -> Iterator[str]:
    """Yield what a reader must know of a compared score: whose it isn't, and that it may be another day's."""
    lacking = defaultdict(list)
    for subject, name in zip(subjects, names, strict=True):
        if not scores.cell(name, subject.id):
            own = scores.occasions(name.column, name.session, subject.id)
            is_other = own and name not in own
            why = "had that questionnaire only on another occasion" if is_other else "didn't answer all of its items"
            lacking[why].append(subject.name)
    yield from (f"`{text}` is missing for {listed(people)}, who {why}." for why, people in lacking.items())
    others = {each.labels.get("session", "").lower() for each in subjects} - {"", names[0].session}
    if others and len({name.session for name in names}) == 1 and names[0].session:
        yield f"`{text}` was asked in session {names[0].session}, and stands for every session."


def _attention_notes(subjects: Sequence[Subject], scores: Scores) -> Iterator[str]:
    """Yield a sentence for each questionnaire in which any of the subjects failed an attention item."""
    labels: Mapping[str, str] = {each.id.lower(): each.id for each in subjects}
    for questionnaire in dict.fromkeys(scores.questionnaires.values()):
        occasions = (cells for name, cells in scores.cells.items() if name.column == f"{questionnaire}_{FAILED}")
        failed = {label for cells in occasions for label, cell in cells.items() if cell != "0"}
        if people := [spelt for label, spelt in labels.items() if label in failed]:
            names = listed(people, len(people))
            yield f"These failed an attention item of the questionnaire `{questionnaire}`: {names}."
