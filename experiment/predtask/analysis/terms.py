"""Plain words for models, parameters and measures, so that a report's reader needs no code name."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from predtask.core.task import Task

if TYPE_CHECKING:
    from predtask.analysis.fitting import Analysis


class Term(NamedTuple):
    """What a report calls a parameter or a measure."""

    name: str  # in lower case, as within a sentence
    unit: str = ""
    meaning: str = ""  # a phrase that can follow "which is"
    ways: tuple[str, ...] = ()  # what people do who have less of it, and more, as in "people learn faster"

    @property
    def label(self) -> str:
        """The name with its unit, for an axis or a heading."""
        return capital(self.name) + (f" ({self.unit})" if self.unit else "")


@dataclass(frozen=True)
class Terms:
    """One task's words. A task with models has a terms.py, whose `TERMS` is one of these."""

    models: Mapping[str, str] = field(default_factory=dict)
    # A key is a name; `OWNER.NAME`, where it means something else in one model or model-free table; or `*.NAME`,
    # where it holds for a model of one's own too.
    measures: Mapping[str, Term] = field(default_factory=dict)
    tables: tuple[str, ...] = ()  # the model-free ones
    ideas: Mapping[str, str] = field(default_factory=dict)  # each model's, as a clause that can follow "in which"

    def model(self, name: str) -> str:
        """Return a model's name in words. A model of one's own keeps the name that its author gave it."""
        return self.models.get(name, name)

    def the(self, name: str) -> str:
        """Return a model's name as a sentence needs it, as in "under the Kalman filter model"."""
        return f"the {self.model(name)} model"

    def without(self, own: Collection[str]) -> "Terms":
        """Return the words but for those of these models, whose names models of one's own have taken."""
        return replace(
            self,
            models={name: words for name, words in self.models.items() if name not in own},
            ideas={name: idea for name, idea in self.ideas.items() if name not in own},
            measures={key: term for key, term in self.measures.items() if key.rpartition(".")[0] not in own},
        )

    def title(self, name: str) -> str:
        """Return the same as `model`, as it opens a sentence or stands in a table."""
        return capital(self.models[name]) if name in self.models else name

    def measure(self, owner: str, name: str) -> Term:
        """Return the words for a parameter of the model `owner`, or for a measure of that model-free table."""
        is_ours = owner in self.models or owner in self.tables
        shared = self.measures.get(name if is_ours else f"*.{name}") or self.measures.get(f"*.{name}", Term(name))
        return self.measures.get(f"{owner}.{name}", shared)


def terms_of(task: Task) -> Terms:
    """Return a task's words."""
    return task.part("terms").TERMS if task.has_part("terms") else Terms()


def fitted_terms(results: "Analysis") -> Terms:
    """Return the task's words for this fit, in which a model of one's own may have a built-in one's name."""
    built_in = results.selection.family.models
    own = {each.name for each in results.individual.models if built_in.get(each.name) is not each}
    return terms_of(results.selection.task).without(own)


def capital(text: str) -> str:
    """Return the text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]
