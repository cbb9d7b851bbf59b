"""`xdsl-ext bench`: time a function as written and after each schedule or pipeline."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from xdsl_ext.calling.constants import number_elided
from xdsl_ext.cli.arguments import choose_entry, given_inputs, load, loader
from xdsl_ext.cli.progress import progress
from xdsl_ext.cli.scheduling import own_schedule, with_schedule
from xdsl_ext.driver.pipeline import Pipeline
from xdsl_ext.equivalence.inputs import Inputs
from xdsl_ext.tuning.measurement import Measurement, measure
from xdsl_ext.viewing.page import spell_duration


def main(args: Namespace) -> int:
    module = load(args.file, args)
    number_elided(module)
    entry, variants = choose_entry(module, args.entry), _variants(module, args)
    arguments = Inputs(given_inputs(args, module), args.sizes, args.seed).arguments(
        entry.op, balanced=True
    )
    with progress() as show:
        measurements = measure(entry, variants, arguments, loader(args), args.seconds, show)
    rows = [_row(each, measurements[0]) for each in measurements]
    print(json.dumps(rows, indent=2) if args.json else _table(rows))
    for each in measurements:
        if problem := each.error or each.difference:
            print(f"{each.name}: {problem}", file=sys.stderr)
    return 0 if all(row["agrees"] for row in rows) else 1


def _variants(module: ModuleOp, args: Namespace) -> dict[str, Pipeline]:
    """If none is named, the variant is the file's own schedule."""
    if args.schedule:
        return {path: with_schedule(path, args.passes) for path in args.schedule}
    if args.passes:
        return {args.passes: with_schedule(None, args.passes)}
    return {"scheduled": own} if (own := own_schedule(module)) else {}


def _row(measurement: Measurement, baseline: Measurement) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(["compile", "best", "median", "speedup", "agrees"])
    if not measurement.error:
        row["compile"], row["agrees"] = measurement.compile_time, not measurement.difference
        row["best"], row["median"] = measurement.best, measurement.median
        row["speedup"] = baseline.best / measurement.best
    problem = measurement.error or measurement.difference
    return {"variant": measurement.name, **row, "problem": problem and str(problem)}


def _table(rows: Sequence[dict[str, Any]]) -> str:
    lines = [["variant", "compile", "best", "median", "speed-up", "values"]]
    for row in rows:
        if row["agrees"] is None:
            lines.append([row["variant"], "-", "-", "-", "-", "fails"])
        else:
            times = [spell_duration(row[key]) for key in ("compile", "best", "median")]
            verdict = "agree" if row["agrees"] else "DIFFER"
            lines.append([row["variant"], *times, f"{row['speedup']:.2f}x", verdict])
    first, *others = (max(map(len, column)) for column in zip(*lines))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in lines
    )
