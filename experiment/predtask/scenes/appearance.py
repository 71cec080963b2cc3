"""The theme and the texts, read from stimuli/."""

import re
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from predtask.design.protocol import Protocol
from predtask.errors import Refusal, suggest
from predtask.files.settings import Settings, load, read_toml, validate
from predtask.files.text import read_exact_text
from predtask.study import Study, named_file


def _color(text: str) -> str:
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        raise ValueError(f'{text[:20]!r} is no colour. Write red, green and blue in hexadecimal, such as "#2fd158".')
    return text


Color = Annotated[str, AfterValidator(_color)]
Share = Annotated[float, Field(gt=0, le=1)]
Prose = Annotated[str, Field(min_length=1, max_length=2000)]


class Colors(Settings):
    background: Color
    text: Color
    scale: Color
    marker: Color
    confirmed: Color
    reward: Color
    control: Color
    error_bar: Color
    target: Color
    cue: Color
    cue_outline: Color
    cue_bars: Color
    machines: tuple[Color, Color, Color, Color]


class CueShape(Settings):
    height: Share
    width: Share
    bar: Share


class Theme(Settings):
    font: str | None = None
    box_control_reward: bool
    colors: Colors
    cue: CueShape


class Words(Settings):
    too_slow: Prose
    waiting: Prose
    next: Prose
    back: Prose
    begin: Prose
    ready: Prose
    wait: Prose
    rest: Prose
    right: Prose
    wrong: Prose
    motor_result: Prose
    payment: Prose
    bandit_result: Prose


class Page(Settings):
    title: Prose
    text: Prose
    picture: str | None = None


class Question(Settings):
    id: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    question: Prose
    options: tuple[Prose, ...] = Field(min_length=2, max_length=6)
    correct: int | None = None  # counted from 1

    @model_validator(mode="after")
    def _correct_is_an_option(self) -> Self:
        if self.correct is not None and not 1 <= self.correct <= len(self.options):
            raise ValueError(f"`correct` must be an option's number, from 1 to {len(self.options)}.")
        return self


class Texts(Settings):
    words: Words
    pages: dict[str, tuple[Page, ...]]  # by task
    comprehension: tuple[Question, ...]
    debriefing: tuple[Question, ...]


class Appearance(Settings):
    theme: Theme
    texts: Texts


# What a visit fills into each of the words; everything else gets the protocol's values.
WORD_BLANKS = {
    "wrong": ["answer"],
    "motor_result": ["hits", "trials", "error", "seconds"],
    "bandit_result": ["points"],
    "payment": ["main", "control", "total"],
}
BLANK = re.compile(r"\{([^{}]*)\}")


def fill(text: str, **values: object) -> str:
    return BLANK.sub(lambda blank: str(values.get(blank[1], blank[0])), text)


def money(amount: Decimal, protocol: Protocol) -> str:
    return f"{protocol.payment.currency}{amount:.2f}"


def load_appearance(study: Study, protocol: Protocol, theme_name: str, language: str) -> Appearance:
    themes = study.stimuli / "themes"
    path = named_file(themes, theme_name, "theme")
    values = read_toml(named_file(themes, "default", "theme"))
    for key, value in read_toml(path).items():
        values[key] = values[key] | value if isinstance(value, dict) and isinstance(values.get(key), dict) else value
    theme = validate(Theme, values, str(path))
    if theme.font:
        theme = theme.model_copy(update={"font": str((study.stimuli / theme.font).resolve())})
    path = named_file(study.stimuli / "texts", language, "language")
    texts = _filled(load(Texts, path, read_exact_text).model_dump(), _protocol_values(protocol), str(path))
    return Appearance(theme=theme, texts=Texts.model_validate(texts))


def _protocol_values(protocol: Protocol) -> dict[str, str]:
    payment = protocol.payment
    amounts = [band.amount for band in payment.control_bands] + [payment.control_otherwise]
    return {
        "response": f"{protocol.trial.response:g}",
        "bandit_response": f"{protocol.bandit.response:g}",
        "main_percent": f"{float(payment.main_share * 100):g}",
        "best_pay": money(max(amounts), protocol),
        "least_pay": money(min(amounts), protocol),
    }


def _filled(item: Any, values: dict[str, str], where: str, key: str = "") -> Any:
    if isinstance(item, dict):
        return {name: _filled(inner, values, where, name) for name, inner in item.items()}
    if isinstance(item, tuple):
        return [_filled(inner, values, where, key) for inner in item]
    if not isinstance(item, str):
        return item
    known = [*values, *WORD_BLANKS.get(key, [])]
    for blank in BLANK.findall(item):
        if blank not in known:
            raise Refusal(f"{where}: `{key}` has an unknown blank {{{blank}}}. {suggest(blank, known)}")
    return fill(item, **values)
