"""The families of models, by the name that a task gives."""

from predtask.errors import Refusal
from predtask.models.bandit import BanditFamily
from predtask.models.base import Family
from predtask.models.prediction import PredictionFamily
from predtask.tasks.base import Task

FAMILIES: dict[str, Family] = {"prediction": PredictionFamily(), "bandit": BanditFamily()}


def family_of(task: Task) -> Family:
    if task.models is None:
        raise Refusal(f"The {task.name} task has no learning models. Choose another with --task.")
    return FAMILIES[task.models]
