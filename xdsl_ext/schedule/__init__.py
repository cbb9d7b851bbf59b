"""The transform interpreter. The names here are what a package needs to add a transform op."""

from xdsl_ext.schedule.failures import DefiniteFailure, SilenceableFailure
from xdsl_ext.schedule.registry import pattern_set, rule, rule_per_target
from xdsl_ext.schedule.state import State

__all__ = [
    "DefiniteFailure",
    "SilenceableFailure",
    "State",
    "pattern_set",
    "rule",
    "rule_per_target",
]
