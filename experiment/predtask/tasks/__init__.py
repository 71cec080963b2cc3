"""The tasks, as pure state machines. A new task is one module and one entry here."""

from predtask.errors import Refusal, suggest
from predtask.tasks.bandit import BANDIT
from predtask.tasks.base import Task
from predtask.tasks.motor import MOTOR
from predtask.tasks.prediction import PRACTICE, PREDICTION

TASKS = {task.name: task for task in (MOTOR, PRACTICE, PREDICTION, BANDIT)}


def task_named(name: str) -> Task:
    if name.lower() not in TASKS:
        raise Refusal(f"There is no task `{name}`. {suggest(name, TASKS)}")
    return TASKS[name.lower()]
