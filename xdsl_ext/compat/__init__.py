"""Every change made to xDSL's own objects. Each module says which gap it closes."""
