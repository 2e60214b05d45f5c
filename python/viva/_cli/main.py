"""The arguments, the small commands, and the exit codes."""

import argparse
import contextlib
import os
import signal
import sys
import warnings
from pathlib import Path

import viva
from viva._cli.find import find
from viva._cli.models import pull
from viva._cli.printing import FORMATS, print_result
from viva._cli.watch import watch
from viva._progress import notify
from viva._text import decode, printable
from viva._writers.names import to_file

_EXIT_CODES = {
    viva.QueryError: 2,
    viva.MediaError: 3,
    viva.FunctionError: 4,
    viva.StorageError: 5,
    OSError: 5,
}


def main() -> int:
    args = _parser().parse_args()
    warnings.showwarning = lambda message, *_, **__: notify(f"warning: {message}")
    sys.stdout.reconfigure(errors="surrogateescape")  # type: ignore[union-attr]
    if not sys.stderr.isatty():
        os.environ.setdefault("TQDM_MININTERVAL", "10")  # A log keeps every redrawing.
    try:
        return int(args.command(args) or 0)
    except KeyboardInterrupt:
        notify("stopped; what was computed is kept")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Exiting flushes it again.
        return 128 + signal.SIGPIPE
    except tuple(_EXIT_CODES) as error:
        notify(str(error))
        return next(code for kind, code in _EXIT_CODES.items() if isinstance(error, kind))


def _ingest(args: argparse.Namespace) -> int:
    with _connect(args, may_create=True) as db:
        report = db.ingest(
            args.table,
            args.sources,
            fps=args.fps,
            metadata=dict(args.metadata),
            materialize=args.materialize,
            subtitle_encoding=args.subtitle_encoding,
        )
    for source, reason in report.skipped:
        print(printable(f"skipped {source}: {reason}"), file=sys.stderr)
    print(report.summary())
    return 1 if report.failed else 0


def _connect(args: argparse.Namespace, may_create: bool = False) -> viva.Database:
    if not may_create and not os.path.exists(os.path.expanduser(args.database)):
        raise viva.StorageError(f"there is no database {args.database}; `viva ingest` makes one")
    options = {name: getattr(args, name) for name in ("threads", "device", "read_only", "cluster")}
    return viva.connect(args.database, **options)


def _watch(args: argparse.Namespace) -> None:
    with _connect(args, may_create=bool(args.stream)) as db:
        watch(db, args)


def _verify(args: argparse.Namespace) -> int:
    with _connect(args) as db:
        print(report := db.verify(args.receipt, sample=args.sample))
    return 0 if report else 1


def _sql(args: argparse.Namespace) -> None:
    with _connect(args) as db:
        if args.sql is None and sys.stdin.isatty():
            from viva._cli.shell import Shell

            Shell(db, args.format).run()
            return
        print_result(
            result := db.sql(_read_script() if args.sql is None else args.sql), args.format
        )
        if args.receipt:
            file = to_file(result._footage(), args.receipt)
            file.write_text(f"{result.receipt}\n", encoding="utf-8")


def _read_script() -> str:
    if (script := decode(sys.stdin.buffer.read())) is None:
        raise viva.QueryError("the script is no text in UTF-8, UTF-16 or Windows-1252")
    return script


def _list_models(args: argparse.Namespace) -> None:
    with viva.connect() as db:
        print_result(db.show_default_models(), args.format)


def _pull_models(args: argparse.Namespace) -> None:
    with viva.connect() as db:
        for name in args.names or dict.fromkeys(row[0] for row in db.show_default_models()):
            print(pull(db, name))


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text}")
    return name, value


def _name(text: str) -> str:
    return text.encode().decode()  # argparse reports the error, if its bytes are no UTF-8.


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"it takes a whole number from 1 on, not {text}")
    return int(text)


def _share(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"it takes a share between 0 and 1, such as 0.9, not {text}")


def _parser() -> argparse.ArgumentParser:
    machine = argparse.ArgumentParser(add_help=False)
    machine.add_argument("--threads", type=_count, metavar="N", help="the default is one a core")
    machine.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    machine.add_argument("--cluster", metavar="ADDRESS", help="that of a Dask scheduler")
    output = argparse.ArgumentParser(add_help=False)
    output.add_argument("--format", choices=FORMATS, default="table", type=str.lower)

    parser = argparse.ArgumentParser(prog="viva", description="Query video in SQL.")
    parser.add_argument("--version", action="version", version=f"viva {viva.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    search = commands.add_parser(
        "find",
        parents=[machine],
        help="cut clips of what you name",
        usage="viva find (WHAT | --like FILE) SOURCE... [options]",
    )
    search.set_defaults(command=find)
    add = search.add_argument
    add(
        "words",
        nargs="+",
        metavar="WHAT SOURCE",
        help="a thing such as bus, a scene or a question; then files, folders or globs",
    )
    add("--like", metavar="FILE", help="a photo or a clip to look for, in place of WHAT")
    add("--out", type=Path, metavar="FOLDER", help="the default is found-WHAT")
    add("--limit", type=_count, metavar="N", help="the default is all of a label, or else 10")
    add(
        "--fps",
        type=float,
        help="frames to look at each second; the default is 2, or fewer in long footage",
    )
    add(
        "--recall",
        type=_share,
        metavar="SHARE",
        help="look at a sample, and find at least this share of the frames that match, such as 0.9",
    )
    add(
        "--precision",
        type=_share,
        metavar="SHARE",
        help="with --recall, the least share of the frames found that match; the default is 0.9",
    )
    add("--pad", type=float, metavar="SECONDS", help="to add either side of a hit")
    add("--boxes", action="store_true", help="draw the things that were found")
    add(
        "--redact",
        action="append",
        default=[],
        metavar="SQL",
        help="what to blur, such as 'face_detection(frame)'",
    )

    ingest = commands.add_parser("ingest", parents=[machine], help="make a table, or add to it")
    ingest.set_defaults(command=_ingest, read_only=False)
    add = ingest.add_argument
    add("database", metavar="DB")
    add("table", type=_name, metavar="TABLE")
    add("sources", nargs="+", metavar="SOURCE", help="files, folders, globs or URLs")
    add("--fps", type=float, help="rows a second; the default is every frame")
    add("--metadata", type=_pair, action="append", default=[], metavar="NAME=VALUE")
    add("--materialize", action="append", metavar="SQL", help="a column to compute at once")
    add("--subtitle-encoding", metavar="NAME")

    sql = commands.add_parser("sql", parents=[machine, output], help="run SQL")
    sql.set_defaults(command=_sql)
    shell = commands.add_parser("shell", parents=[machine, output], help="type SQL at a prompt")
    shell.set_defaults(command=_sql, sql=None, receipt=None)
    follow = commands.add_parser("watch", parents=[machine, output], help="follow a live table")
    follow.set_defaults(command=_watch)
    for command in (sql, shell, follow):
        command.add_argument("database", metavar="DB")
        command.add_argument("--read-only", action="store_true")
    sql.add_argument("sql", nargs="?", metavar="SQL", help="the default is to read stdin")
    sql.add_argument(
        "--receipt", type=Path, metavar="FILE", help="to write the answer's receipt to"
    )
    add = follow.add_argument
    add("sql", metavar="SQL")
    add(
        "--stream",
        type=_pair,
        action="append",
        default=[],
        metavar="TABLE=SOURCE",
        help="to record meanwhile",
    )
    add("--fps", type=float, help="rows a second of a new table; the default is every frame")
    add("--name", type=_name, help="to go on from where it stopped the last time")
    add("--from-start", action="store_true", help="begin with the rows that are there already")
    pace = follow.add_mutually_exclusive_group().add_argument
    pace("--every-row", action="store_true", help="skip none, however far behind (the default)")
    pace("--max-delay", type=float, metavar="SECONDS", help="to keep by skipping rows")

    verify = commands.add_parser("verify", parents=[machine], help="check a receipt")
    verify.set_defaults(command=_verify, read_only=True)
    add = verify.add_argument
    add("database", metavar="DB")
    add("receipt", type=Path, metavar="RECEIPT")
    add("--sample", type=_count, default=20, metavar="N", help="frames to run each model on again")

    models = commands.add_parser("models", help="list or fetch the models")
    actions = models.add_subparsers(required=True, metavar="ACTION")
    listing = actions.add_parser(
        "list", parents=[output], help="the defaults, and which are on disk"
    )
    listing.set_defaults(command=_list_models)
    fetch = actions.add_parser("pull", help="fetch models, and print their folders")
    fetch.set_defaults(command=_pull_models)
    fetch.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a built-in, or owner/name on the hub; the default is all built-ins",
    )
    return parser
