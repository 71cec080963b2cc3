"""The tasks, as pure state machines. A new task is one module and one entry here."""

from predtask.tasks.motor import MOTOR
from predtask.tasks.prediction import PRACTICE, PREDICTION

TASKS = {task.name: task for task in (MOTOR, PRACTICE, PREDICTION)}
