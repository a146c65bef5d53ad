"""Fitted models that answer for one row, with working space on the stack.

A *state* is a flat named tuple of read-only arrays and numbers, which suits any CPU. Its first
fields are those of `Stages.fields`. A model's functions take the state and `x`, the row as float64
after those stages, at the start of `state.room` values that they may overwrite.
"""
