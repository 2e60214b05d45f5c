"""`viva find`: from files to clips, with no database to look after."""

import argparse
import contextlib
import math
import os
import re
import uuid
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from viva._cli.events import EventLines
from viva._cli.intent import Intent, Kind, intent_of
from viva._cli.models import pull
from viva._connect import connect
from viva._database import Database
from viva._display.text import counted, guarantee_and_cost
from viva._engine import Expr, call, col, lit
from viva._errors import QueryError
from viva._models.package import read_manifest
from viva._paths import cache_folder
from viva._progress import notify, progress_bar
from viva._relation import Relation
from viva._result import Result
from viva._shorthands import only
from viva._writers.names import safe_name

_FPS = 2
_MOMENTS = 10
_GAP_SECONDS = 1
_PRECISION = 0.9
_PAD_OF_A_MOMENT = 1.0
# Unless --fps is given, long footage is thinned to so many frames. Each takes about as long.
_MOST_FRAMES = {Kind.SCENE: 1200, Kind.THING: 400, Kind.QUESTION: 200}
_METHODS = {
    Kind.LABEL: "for the label {!r} with object_detection",
    Kind.THING: "for the thing {!r} with find",
    Kind.QUESTION: "for a yes to {!r} with ask",
    Kind.SCENE: "for the scene {!r} with similarity",
    Kind.EXAMPLE: "for what looks like {} with similarity",
}
_SIGLIP = "hf://google/siglip2-base-patch16-224"
_DINO = "hf://facebook/dinov2-small"
LEAST_SIGLIP_COSINE = 0.1  # benchmarks/sentences.py measures how it parts matches from misses.
# DETR lists these, but COCO has no boxes of them, so it never finds one.
_UNTRAINED_LABELS = frozenset(
    (
        "N/A",
        "street sign",
        "hat",
        "shoe",
        "eye glasses",
        "plate",
        "mirror",
        "window",
        "desk",
        "door",
        "blender",
    )
)


def find(args: argparse.Namespace) -> int:
    what, sources = (args.like, args.words) if args.like else (args.words[0], args.words[1:])
    if not sources:
        raise QueryError("say what to find and where, as in: viva find bus clips/")
    if args.precision and not args.recall:
        raise QueryError("--precision goes with --recall, as in: --recall 0.9 --precision 0.95")
    if args.recall and args.limit:
        raise QueryError("--recall is about all the frames that match, so it takes no --limit")
    is_example = bool(args.like) or _names_a_file(what)
    if is_example and not os.path.isfile(what):
        raise QueryError(f"there is no file {what}")
    out = args.out or Path(f"found-{safe_name(Path(what).stem if is_example else what)}")
    # Results belong to the footage and not to the table, so a later search finds them here.
    cache = cache_folder()
    cache.mkdir(parents=True, exist_ok=True)
    with connect(
        cache / "find.viva", threads=args.threads, device=args.device, cluster=args.cluster
    ) as db:
        intent = (
            Intent(Kind.EXAMPLE, os.path.abspath(what))
            if is_example
            else intent_of(what, lambda: _labels(db))
        )
        if args.recall and intent.kind in (Kind.SCENE, Kind.EXAMPLE):
            raise QueryError(
                "--recall is for a thing or a question of yes or no, such as 'Is it night?'; a "
                "scene or an example gives only its best moments"
            )
        fps = _FPS if args.fps is None else args.fps
        db.ingest(table := f"search_{uuid.uuid4().hex}", sources, fps=fps)
        try:
            _leave_out_earlier_finds(db, table, out, sources)
            if intent.kind in (Kind.THING, Kind.QUESTION):
                _keep_intermediates(db, table)
            search = _Search(
                db,
                table,
                args.limit,
                args.fps is None and not args.recall,
                args.recall,
                args.precision or _PRECISION,
            )
            hits = search.run(intent)
            # A word such as "kitchen" or "snow" has the form of a thing, and no box.
            if len(hits) == 0 and intent.kind == Kind.THING and not args.recall:
                hits = search.run(intent := Intent(Kind.SCENE, intent.text))
            if len(hits) == 0:
                notify(f"nothing matches {what!r}")
                return 1
            is_moment = intent.kind in (Kind.SCENE, Kind.EXAMPLE)
            pad = args.pad if args.pad is not None else _PAD_OF_A_MOMENT * is_moment
            boxes = args.boxes
            # A sample leaves most frames of an event without boxes in the cache.
            if boxes and args.recall and intent.kind != Kind.QUESTION:
                notify("--boxes runs the model on the frames of the clips that it has not seen")
                boxes = _boxes_of(intent)
            for clip in hits.to_clips(out, pad=pad, boxes=boxes, redact=args.redact):
                print(clip)
        finally:
            db.drop_table(table)
    return 0


@dataclass
class _Search:
    db: Database
    table: str
    limit: int | None
    may_thin: bool
    recall: float | None = None
    precision: float = _PRECISION

    def run(self, intent: Intent) -> Result:
        notify(f"looking {_METHODS[intent.kind].format(intent.text)}")
        frames = self.db.table(self.table)
        step = self._step(intent.kind)
        if step > 1:
            notify(
                f"the footage is long, so this looks at a frame every {step / _FPS:g} s, and may "
                f"miss what is briefer; --fps {_FPS} looks at all"
            )
            frames = frames.where(call("floor", col("time") * _FPS + 1e-6) % step == 0)
        query = self._query(frames, intent, _GAP_SECONDS + (step - 1) / _FPS)
        with progress_bar("row") as bar, _advice_about_flags():
            hits = query.run(on_progress=EventLines(bar))
        notify(f"{counted(len(hits), 'hit')}. {guarantee_and_cost(hits.guarantee, hits.stats)}")
        if len(hits) == 0 and intent.kind == Kind.SCENE:
            _mention_nearest(frames, intent.text)
        return hits

    def _step(self, kind: Kind) -> int:
        """A power of two, so that a closer look finds these frames in the cache."""
        if not self.may_thin or kind not in _MOST_FRAMES:
            return 1
        lengths = self.db.table(self.table).group_by("video").select(call("count")).run()
        rows = [count for (count,) in lengths]
        step = 1
        # Each video keeps its first frame, however many there are.
        while sum(math.ceil(count / step) for count in rows) > _MOST_FRAMES[kind] + len(rows):
            step *= 2
        return step

    def _query(self, frames: Relation, intent: Intent, gap: float) -> Relation:
        frame, text, limit = col("frame"), lit(intent.text), self.limit or _MOMENTS
        if intent.kind in (Kind.SCENE, Kind.EXAMPLE):
            if intent.kind == Kind.SCENE and _embeds_with_siglip(self.db):
                frames = frames.where(call("similarity", frame, text) >= LEAST_SIGLIP_COSINE)
            return frames.nearest(intent.text, limit).select("time_window")
        is_seen = {
            Kind.LABEL: call("object_detection", frame) == text,
            Kind.THING: call("len", call("find", frame, text)) > 0,
            Kind.QUESTION: call("ask", frame, text),
        }[intent.kind]
        events = frames.where(is_seen).select(call("time_window", gap=gap))
        if self.recall:
            return events.with_(recall=self.recall, precision=self.precision)
        return events if intent.kind == Kind.LABEL and not self.limit else events.limit(limit)


def _boxes_of(intent: Intent) -> Expr:
    if intent.kind == Kind.THING:
        return call("find", col("frame"), lit(intent.text))
    return only(call("object_detection", col("frame")), intent.text)


@contextlib.contextmanager
def _advice_about_flags() -> Iterator[None]:
    """The engine's advice on a long query is about SQL, which the user of this command has not written."""

    def reworded(message: object) -> str:
        text = re.sub(
            r"It would help to ingest .*?\)\. ", "A lower --fps would help. ", str(message)
        )
        text = text.replace(f"WITH RECALL 0.9, PRECISION {_PRECISION}", "With --recall 0.9")
        return text.replace("EXPLAIN shows the plan, and a stop", "A stop")

    with warnings.catch_warnings():
        show = warnings.showwarning
        warnings.showwarning = lambda message, *rest, **named: show(
            reworded(message), *rest, **named
        )
        yield


def _mention_nearest(frames: Relation, scene: str) -> None:
    """A match may fall just short of the threshold. The cache has all that this needs."""
    cosine = call("similarity", col("frame"), lit(scene))
    for video, time, score in frames.nearest(scene, 1).select("video", "time", cosine).run():
        notify(
            f"the nearest frame, at {time:.1f} s of {video}, has a cosine of {score or 0:.3f}; a "
            f"match needs {LEAST_SIGLIP_COSINE}"
        )


def _names_a_file(what: str) -> bool:
    """Whether `similarity` would take the text for a picture or a video."""
    suffixes = "avi avif bmp flv gif heic heif hif jpeg jpg m2ts m4v mkv mov mp4 mpeg mpg mts mxf png tif tiff ts webm webp wmv"
    return Path(what).suffix[1:].lower() in suffixes.split()


def _leave_out_earlier_finds(db: Database, table: str, out: Path, sources: list[str]) -> None:
    if not any(Path(source).absolute().is_relative_to(out.absolute()) for source in sources):
        folder = os.path.abspath(out) + os.sep
        db.table(table).where(call("system.starts_with", col("video"), folder)).delete()


def _keep_intermediates(db: Database, table: str) -> None:
    """They go once no table has their video, so a clone keeps the footage for the next words."""
    db.sql("DROP TABLE IF EXISTS last_search")
    with contextlib.suppress(QueryError):  # Another search may have taken the name meanwhile.
        db.table(table).clone("last_search")


def _recorded(db: Database, built_in: str) -> str | None:
    return next((source for name, _, source, *_ in db.show_models() if name == built_in), None)


def _labels(db: Database) -> list[str]:
    """The detector's. A default's are read without fetching it, since it may not be needed."""
    defaults = [row[1] for row in db.show_default_models() if row[0] == "object_detection"]
    source = _recorded(db, "object_detection") or defaults[0]
    if source not in defaults:
        return list(read_manifest(pull(db, source))["labels"])
    # The defaults find the same things, and spell them alike.
    name = defaults[0].removeprefix("hf://").replace("/", "--")
    shipped = Path(__file__).parents[1] / "_models/shipped" / name
    return [label for label in read_manifest(shipped)["labels"] if label not in _UNTRAINED_LABELS]


def _embeds_with_siglip(db: Database) -> bool:
    """Makes it so, unless the database has another model that may read sentences."""
    source = _recorded(db, "embedding")
    if source in (None, _DINO):
        db.create_model("embedding", source := _SIGLIP, replace=True)
    return str(source).startswith(_SIGLIP)
