"""Random histories of a database and its copies, against a model of what must exist and what must be gone.

A video is a clip of three GOPs whose frames are numbered from 100 times its id. The model knows which
GOPs each table has, and which lie on the disk.
"""

import copy
import functools
import itertools
import random
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from conftest import start_python
from disk import bytes_under, check_integrity, numbers_on_disk, recordings_under
from footage import make_clip, number_in
from senders import GOP, Feed

import viva

pytestmark = pytest.mark.filterwarnings("ignore::viva.VivaWarning")

GOPS = frozenset(range(3))
VIDEOS = 12


def frames_of(video, gops):
    return {100 * video + GOP * gop + n for gop in gops for n in range(GOP)}


def token_of(video):
    return f"witness-{video:02}-name"


@dataclass
class Model:
    folder: Path
    tables: dict = field(default_factory=dict)  # The GOPs of each video, by table.
    dropped: dict = field(default_factory=dict)
    recorded: dict = field(default_factory=dict)  # The GOPs on the disk, by video.
    old: set = field(default_factory=set)  # The recordings that a retention pass finds due.
    history: dict = field(default_factory=dict)  # The tables whose versions name each video.
    scrubbed: set = field(default_factory=set)  # The videos of which no byte may be left.

    def add(self, table, video):
        self.tables.setdefault(table, {})[video] = set(GOPS)
        self.history.setdefault(video, set()).add(table)
        self.scrubbed.discard(video)

    def holders(self, video):
        return {table for table, videos in self.tables.items() if video in videos}

    def visible(self):
        return {
            table: set().union(
                *(frames_of(v, gops & self.recorded.get(v, GOPS)) for v, gops in videos.items())
            )
            for table, videos in self.tables.items()
        }

    def erase(self, table, video, gops):
        """What another table still has stays with it. Otherwise it goes from every table."""
        others = self.holders(video) - {table}
        if not self.tables[table].get(video, set()) & self.recorded.get(video, GOPS) - gops:
            gops = GOPS
        losers = {table} if others else set(self.history[video])
        for loser in losers:
            videos = (self.tables | self.dropped)[loser]
            videos[video] = videos.get(video, set()) - gops
            if gops == GOPS or not videos[video]:
                del videos[video]
        if gops == GOPS:
            self.history[video] -= losers
        if video in self.recorded:
            self.recorded[video] -= gops.difference(*(self.tables[x][video] for x in others))


class History:
    def __init__(self, seed, root, clips):
        self.rng, self.root, self.clips = random.Random(seed), root, clips
        self.names = (f"x{n}" for n in itertools.count())
        self.unused = self.rng.sample(range(VIDEOS), VIDEOS)
        self.files = {}  # The user's own, by video.
        self.models = [Model(self.new_folder())]
        self.log = []

    def new_folder(self):
        (folder := self.root / next(self.names)).mkdir()
        return folder

    def connect(self, model):
        return viva.connect(model.folder / "a.viva", threads=1)

    def pick(self, options):
        return self.rng.choice(sorted(options)) if options else None

    def pick_video(self, model, among=None):
        held = [
            (t, v) for t in model.tables for v in model.tables[t] if among is None or v in among
        ]
        return self.pick(held) or (None, None)

    def some_table(self, model):
        return (self.rng.random() < 0.7 and self.pick(model.tables)) or next(self.names)

    def ingest(self, model):
        video = self.pick(self.files) if self.files and self.rng.random() < 0.4 else None
        if video is None:
            if not self.unused:
                return
            video = self.unused.pop()
            self.files[video] = Path(shutil.copy(self.clips(video), self.root / f"{video}.mts"))
        table = self.some_table(model)
        with self.connect(model) as db:
            db.ingest(table, self.files[video], metadata={"who": token_of(video)})
        model.add(table, video)

    def record(self, model):
        if not self.unused:
            return
        table, video = self.some_table(model), self.unused.pop()
        folder = self.rng.choice([None, model.folder / "footage"])
        with self.connect(model) as db:
            who = token_of(video)
            Feed(db, table, self.clips(video), metadata={"who": who}, folder=folder).finish()
            if self.rng.random() < 0.6:
                db.sql(f"UPDATE {table} SET recorded_at = '2020-01-01' WHERE who = ?", [who])
                model.old.add(video)
        model.add(table, video)
        model.recorded[video] = set(GOPS)

    def copy_folder(self, model):
        self.models.append(twin := copy.deepcopy(model))
        twin.folder = shutil.copytree(model.folder, self.root / next(self.names))

    def rename_folder(self, model):
        model.folder = model.folder.rename(self.new_folder() / "moved")

    def backup(self, model):
        twin = copy.deepcopy(model)
        twin.folder = self.new_folder()
        statement = f"BACKUP TO '{twin.folder}/a.viva'"
        if self.rng.random() < 0.3:
            self.crash(model, statement)
        if not (twin.folder / "a.viva").exists():
            shutil.rmtree(twin.folder)
            self.execute(model, statement)
        self.models.append(twin)

    def rename_video(self, model):
        """Every table that lists the file ingests it from its new place."""
        if (video := self.pick(self.files)) is None:
            return
        if any(video in videos for x in self.models for videos in x.dropped.values()):
            return
        self.files[video] = self.files[video].rename(self.root / f"{next(self.names)}.mts")
        for each in self.models:
            with self.connect(each) as db:
                for table in each.holders(video):
                    assert db.ingest(table, self.files[video]).moved

    # Each of the methods below changes the model, and gives the statement that does the same.

    def clone(self, model):
        if not (table := self.pick(model.tables)):
            return None
        model.tables[name := next(self.names)] = copy.deepcopy(model.tables[table])
        for video in model.tables[name]:
            model.history[video].add(name)
        return f"CREATE TABLE {name} CLONE {table}"

    def delete(self, model):
        table, video = self.pick_video(model)
        if table:
            del model.tables[table][video]
        return table and f"DELETE FROM {table} WHERE who = '{token_of(video)}'"

    def drop(self, model):
        if table := self.pick(model.tables):
            model.dropped[table] = model.tables.pop(table)
        return table and f"DROP TABLE {table}"

    def undrop(self, model):
        if table := self.pick(model.dropped):
            model.tables[table] = model.dropped.pop(table)
        return table and f"UNDROP TABLE {table}"

    def purge(self, model):
        named = [(t, v) for v in model.history for t in model.history[v] if t in model.tables]
        table, video = self.pick(named) or (None, None)
        if table:
            model.erase(table, video, GOPS)
            if not model.history[video]:
                model.scrubbed.add(video)
        return table and f"PURGE FROM {table} WHERE who = '{token_of(video)}'"

    def purge_frame(self, model):
        table, video = self.pick_video(model, model.recorded)
        if (
            not table
            or (gop := self.pick(model.tables[table][video] & model.recorded[video])) is None
        ):
            return None
        model.erase(table, video, frozenset([gop]))
        return (
            f"PURGE FROM {table} WHERE who = '{token_of(video)}' AND frame_number = {GOP * gop + 5}"
        )

    def retain(self, model):
        if not (table := self.pick(model.tables)):
            return None
        for video in model.old:
            if table in model.history[video] and model.holders(video) <= {table}:
                model.erase(table, video, GOPS)
        return f"ALTER TABLE {table} SET RETENTION 1 DAY; ALTER TABLE {table} SET RETENTION FOREVER"

    def execute(self, model, statement):
        with self.connect(model) as db:
            db.sql(statement)

    def crash(self, model, statement):
        code = "import sys, viva; db = viva.connect(sys.argv[1]); print(flush=True); db.sql(sys.argv[2])"
        with start_python(code, model.folder / "a.viva", statement) as child:
            child.stdout.readline()
            time.sleep(self.rng.random() ** 2 / 10)
            child.kill()
        check_integrity(model.folder / "a.viva")

    def change(self, model, action):
        before = copy.deepcopy(model)
        if not (statement := action(model)):
            return
        self.log.append(statement)
        if self.rng.random() < 0.15:
            self.crash(model, statement)
            seen = self.observe(model)
            assert seen in (before.visible(), model.visible()), self.log
            # An erasure that was cut off may have committed, and not yet have rewritten the file.
            if seen != before.visible() and "PURGE" not in statement and "RETEN" not in statement:
                return
        self.execute(model, statement)

    def observe(self, model):
        with self.connect(model) as db:
            return {
                table: {number_in(frame) for (frame,) in db.sql(f"SELECT frame FROM {table}")}
                for table, *_ in db.show_tables()
            }

    def check(self, model):
        assert self.observe(model) == model.visible(), self.log
        on_disk = [sorted(numbers_on_disk(file)) for file in recordings_under(model.folder)]
        expected = [sorted(frames_of(v, gops)) for v, gops in model.recorded.items() if gops]
        assert sorted(on_disk) == sorted(expected), self.log
        held = bytes_under(model.folder)
        assert not [v for v in model.scrubbed if token_of(v).encode() in held], self.log
        for video, file in self.files.items():
            assert file.read_bytes() == self.clips(video).read_bytes(), self.log

    def step(self):
        model = self.rng.choice(self.models)
        acts = [self.ingest, self.record, self.record, self.rename_folder, self.rename_video]
        acts += [self.copy_folder, self.backup] * (len(self.models) < 4 and bool(model.recorded))
        changes = [self.clone, self.delete, self.drop, self.undrop, self.purge, self.retain]
        changes += [self.clone, self.purge_frame, self.purge_frame]
        action = self.rng.choice(acts + changes) if model.history else self.record
        self.log.append(f"{model.folder.name}: {action.__name__}")
        self.change(model, action) if action in changes else action(model)
        self.check(model)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    return functools.cache(lambda v: make_clip(folder / f"{v}.ts", 3 * GOP, first=100 * v).path)


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))]
)
def test_a_random_history_agrees_with_the_model(seed, tmp_path, clips):
    history = History(seed, tmp_path, clips)
    for _ in range(50):
        history.step()
    for model in history.models:
        history.check(model)
        check_integrity(model.folder / "a.viva")
