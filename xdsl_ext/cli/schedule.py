"""`xdsl-ext schedule`: print the automatic schedule, or one in Python, as transform IR."""

from argparse import Namespace

from xdsl_ext.autoschedule import auto_schedule
from xdsl_ext.cli.arguments import load
from xdsl_ext.cli.output import refuse_overwriting_inputs, write_file
from xdsl_ext.driver.pipeline import collector_paused
from xdsl_ext.schedule.eager import Schedule, read_writer


def main(args: Namespace) -> int:
    refuse_overwriting_inputs(args.output_file, [args.file, args.schedule])
    write = auto_schedule if args.schedule is None else read_writer(args.schedule)
    with collector_paused():
        write(schedule := Schedule(load(args.file, args)))
    if args.output_file in (None, "-"):
        print(schedule.script(), end="")
    else:
        write_file(args.output_file, schedule.script().encode())
    return 0
