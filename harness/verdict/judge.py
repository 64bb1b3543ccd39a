"""Judging runs in turn. The runs of `before` set what the others are held to."""

from dataclasses import replace

from msgspec import structs

from harness.model import Config, Judgement, Observation, Signature
from harness.verdict.failures import KILLS
from harness.verdict.outcome import judge_run, signature_from, with_failed
from harness.verdict.shortfalls import shortfalls


class Judge:
    def __init__(self, signature: Signature | None) -> None:
        self.signature = signature
        """If none is stated, it is learnt from `before`."""
        self._marks: dict[tuple[bool, bool], Observation] = {}
        """The first run of `before`, by whether it was on the control and whether it passed."""

    def run(self, seen: Observation, config: Config, is_before: bool, on_control: bool) -> Judgement:
        if self.signature is None and is_before and not on_control:
            unmatched = judge_run(seen, config, None)
            self.signature = signature_from(unmatched, seen, config)
            if self.signature is None and unmatched.error and unmatched.error.type in KILLS:
                return structs.replace(unmatched, outcome="oom" if unmatched.outcome == "oom" else "error")
        run = judge_run(seen, config, config.signature or self.signature)
        if self._sets_the_mark(is_before):
            self._marks.setdefault((on_control, run.outcome == "pass"), seen)
        if run.outcome != "pass" or not self._is_held_to_the_mark(is_before):
            return run
        marks = [
            mark for (control, _), mark in self._marks.items() if control == on_control and mark is not seen
        ]
        # What a workload skips follows from its keys and its model, also where `before` did not get that far.
        seen = replace(seen, declined=set()) if config.workload else seen
        return with_failed(run, [check for mark in marks for check in shortfalls(mark, seen)])

    def run_alone(self, seen: Observation, config: Config) -> Judgement:
        """Of another script than `before` ran, so there is no mark to meet."""
        return judge_run(seen, config, config.signature or self.signature)

    def timed_run(self, seen: Observation, config: Config) -> Judgement:
        """It need not make any check, or get as far as `before`. What it does show counts."""
        return self.run_alone(seen, structs.replace(config, checks=()))

    def _sets_the_mark(self, is_before: bool) -> bool:
        return is_before

    def _is_held_to_the_mark(self, is_before: bool) -> bool:
        return not is_before


class EndsJudge(Judge):
    """In a bisection every step is `before`. The two ends set the mark, and all after the bad one meet it."""

    _steps = 0

    def end_step(self) -> None:
        self._steps += 1

    def _sets_the_mark(self, is_before: bool) -> bool:
        return self._steps < 2

    def _is_held_to_the_mark(self, is_before: bool) -> bool:
        return self._steps > 0
