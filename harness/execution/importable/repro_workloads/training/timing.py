"""Samples a second, of steps alone."""

from __future__ import annotations

import os
from threading import Semaphore, Thread
from typing import Any

from transformers import TrainerCallback

import repro_probe as probe
from repro_workloads.training.subject import Subject

_ENOUGH_STEPS = 100_000


class _Paced(TrainerCallback):
    """A Trainer cannot be asked for one step. So it waits after each, until the timing thread asks."""

    def __init__(self, samples: int) -> None:
        self.samples, self.is_over = samples, False
        self.asked, self.done = Semaphore(0), Semaphore(0)

    def on_step_end(self, _: Any, __: Any, control: Any, **___: Any) -> None:
        self.done.release()
        self.asked.acquire()
        control.should_training_stop = self.is_over

    def measure(self) -> None:
        self.done.acquire()  # set-up ends with the first step
        try:
            probe.measure("samples/s", self._step)
        finally:
            self.is_over = True
            self.asked.release()

    def _step(self) -> int:
        self.asked.release()
        self.done.acquire()
        return self.samples


def measure_steps(subject: Subject) -> None:
    paced = _Paced(subject.rows_in_step)
    Thread(target=paced.measure, daemon=True).start()
    subject.train(paced, os.path.join(subject.folder, "timed"), steps_in_epoch=1, max_steps=_ENOUGH_STEPS)
