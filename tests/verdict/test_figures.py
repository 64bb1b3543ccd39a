import pytest

from support import toy

FIGURES = toy.SCRIPT + (
    "import itertools, time\n"
    "time.perf_counter = itertools.count().__next__\n"
    "for value in (1, 900, 41):\n"
    "    probe.figure('first token', value * getattr(toy.mean, 'cost', 1), 'ms')\n"
    "probe.measure('means/s', lambda: probe.figure('prefill', 812, 'tokens/s') or 1)\n"
)


@pytest.mark.slow
def test_the_median_of_each_figure_is_shown_beside_that_of_before(lab):
    lab.bug(FIGURES, timing_seconds=0)
    fix = lab.fixes(f"mean.cost = 2\n{toy.RIGHT}")
    assert lab.run(*fix).sides["fix"]["figures"] == [
        {"name": "first token", "value": 82, "unit": "ms"},
        {"name": "prefill", "value": 812, "unit": "tokens/s"},
    ]
    assert "fix: first token on the control 82 ms (before: 41)" in lab.repro("run", "toy", *fix).out
