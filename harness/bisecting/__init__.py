"""Narrowing the difference between a good and a bad state.

An axis (`releases`, `commits`, `packages`) says what lies between them. A `Walk` (`by_failure`,
`by_measure`, `by_output`) says what bad means. Any axis goes with any walk.
"""
