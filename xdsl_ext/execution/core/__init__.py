"""The plain engine: one loop over the ops of a block (`steps`), and one rule for each op (`rules`).

Every loop, and every structured op, runs one iteration after another.
"""
