"""`viva watch`: print a subscription's updates as they come."""

import argparse
import sys

import viva
from viva._cli.printing import print_result
from viva._progress import notify

_NOTABLE_LAG_SECONDS = 10


def watch(db: viva.Database, args: argparse.Namespace) -> None:
    streams = [db.create_stream(table, source, fps=args.fps) for table, source in args.stream]
    reported_lag = 0.0
    with db.subscribe(
        args.sql, name=args.name, from_start=args.from_start, max_delay=args.max_delay
    ) as updates:
        for i, update in enumerate(updates):
            _print_update(update, args.format, is_first=i == 0)
            if update.lag > max(_NOTABLE_LAG_SECONDS, 2 * reported_lag):
                notify(f"the query is {update.lag:.0f} seconds of footage behind")
                reported_lag = update.lag
    for stream in streams:
        if not stream.is_running:
            stream.wait()


def _print_update(update: viva.Update, format: str, is_first: bool) -> None:
    if format == "table":
        if update.end:
            print(f"From {update.start} to {update.end}:")
        return print_result(update, format)

    import pyarrow as pa

    from viva._writers.tables import json_lines, write_csv

    table = update.to_arrow()
    for name, time in (("window_end", update.end), ("window_start", update.start)):
        if time:
            table = table.add_column(0, name, pa.repeat(time, len(table)))
    if format == "csv":
        write_csv(table.to_reader(), sys.stdout, header=is_first)
    else:
        sys.stdout.writelines(f"{line}\n" for line in json_lines(table.to_reader()))
    sys.stdout.flush()
    if update.guarantee.kind != "exact":
        notify(str(update.guarantee))
