"""Fitted models that answer for one row, with working space on the stack.

A model is a named tuple of read-only arrays and numbers, laid out alike for any CPU. Its functions
also take `x`, which starts with the row as float64, and which they may overwrite.
"""
