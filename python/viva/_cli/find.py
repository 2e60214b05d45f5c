"""`viva find`: from files to clips, with no database to look after."""

import argparse
import difflib
import json
import os
import uuid
from pathlib import Path

from viva._cli.models import pull
from viva._connect import connect
from viva._database import Database
from viva._display.text import counted, guarantee_and_cost
from viva._engine import call, col
from viva._errors import QueryError
from viva._paths import cache_folder
from viva._progress import notify
from viva._relation import Relation
from viva._writers.names import safe_name

_MOST_WORDS_OF_A_LABEL = 2
_MOMENTS = 10
_GAP_SECONDS = 1
_PAD_OF_A_MOMENT = 1.0


def find(args: argparse.Namespace) -> int:
    what, sources = (
        (os.path.abspath(args.like), args.words) if args.like else (args.words[0], args.words[1:])
    )
    if not sources:
        raise QueryError("say what to find and where, as in: viva find bus clips/")
    if args.like and not os.path.isfile(args.like):
        raise QueryError(f"there is no file {args.like}")
    out = args.out or Path(f"found-{safe_name(Path(what).stem if args.like else what)}")
    # Results belong to the footage and not to the table, so a later search finds them here.
    cache = cache_folder()
    cache.mkdir(parents=True, exist_ok=True)
    with connect(
        cache / "find.viva", threads=args.threads, device=args.device, cluster=args.cluster
    ) as db:
        db.ingest(table := f"search_{uuid.uuid4().hex}", sources, fps=args.fps)
        try:
            _leave_out_earlier_finds(db, table, out, sources)
            label = None if args.like else _as_label(db, table, what)
            hits = _search(db.table(table), label, what, args.limit).run()
            notify(f"{counted(len(hits), 'hit')}. {guarantee_and_cost(hits.guarantee, hits.stats)}")
            if len(hits) == 0:
                return 1
            pad = args.pad if args.pad is not None else 0 if label else _PAD_OF_A_MOMENT
            for clip in hits.to_clips(out, pad=pad, boxes=args.boxes, redact=args.redact):
                print(clip)
        finally:
            db.drop_table(table)
    return 0


def _leave_out_earlier_finds(db: Database, table: str, out: Path, sources: list[str]) -> None:
    if not any(Path(source).absolute().is_relative_to(out.absolute()) for source in sources):
        folder = os.path.abspath(out) + os.sep
        db.table(table).where(call("system.starts_with", col("video"), folder)).delete()


def _can_occur(frames: Relation, label: str) -> bool:
    """The engine also knows the common spellings of a model's labels, which its manifest lacks."""
    try:
        frames.where(call("object_detection", col("frame")) == label).limit(0).run()
    except QueryError:
        return False
    return True


def _as_label(db: Database, table: str, what: str) -> str | None:
    if len(what.split()) > _MOST_WORDS_OF_A_LABEL:
        return None
    chosen = [source for name, _, source, *_ in db.show_models() if name == "object_detection"]
    manifest = pull(db, chosen[0] if chosen else "object_detection") / "manifest.json"
    labels: dict[str, str] = {x.lower(): x for x in json.loads(manifest.read_bytes())["labels"]}
    word = " ".join(what.lower().split())
    for spelling in (word, word.removesuffix("s"), word.removesuffix("es")):
        if spelling in labels:
            return labels[spelling]
        if _can_occur(db.table(table), spelling):
            return spelling
    near = "".join(f" (it has {x!r})" for x in difflib.get_close_matches(word, labels, 1))
    notify(f"the detector has no label {what!r}{near}, so this is a search by a sentence")
    return None


def _search(frames: Relation, label: str | None, example: str, limit: int | None) -> Relation:
    if label is None:
        return frames.nearest(example, limit or _MOMENTS).select("time_window")
    is_seen = call("object_detection", col("frame")) == label
    windows = frames.where(is_seen).select(call("time_window", gap=_GAP_SECONDS))
    return windows if limit is None else windows.limit(limit)
