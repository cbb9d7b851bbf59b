"""
Rewrites as plain functions on IR, in two steps.

Planning changes nothing, and gives a plan or raises a `Refusal`. Applying a plan cannot fail, and
makes each change through a `PatternRewriter`, so that handles and pattern drivers can follow.
"""
