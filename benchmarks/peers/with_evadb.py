"""A scan in EvaDB, by a function of its own kind. EvaDB loads that class from this file."""

import importlib
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import evadb
import pandas as pd
import PIL.Image
from evadb.catalog.catalog_type import NdArrayType
from evadb.functions.abstract.abstract_function import AbstractFunction
from evadb.functions.decorators.decorators import forward, setup
from evadb.functions.decorators.io_descriptors.data_types import PandasDataframe
from workloads import Scores, Workload

current: list[Workload] = []


class Label(AbstractFunction):
    name = "Label"

    @setup(cacheable=False, function_type="classification", batchable=True)
    def setup(self) -> None:
        self._work = importlib.import_module("peers.with_evadb").current[0]

    @forward(
        input_signatures=[PandasDataframe(["data"], [NdArrayType.UINT8], [(None, None, 3)])],
        output_signatures=[PandasDataframe(["scores"], [NdArrayType.ANYTYPE], [(None,)])],
    )
    def forward(self, frames: pd.DataFrame) -> pd.DataFrame:
        images = map(PIL.Image.fromarray, frames.iloc[:, 0])
        batches = itertools.batched(images, self._work.batch_size)
        return pd.DataFrame({"scores": [x for batch in batches for x in self._work.label(batch)]})


def scan(work: Workload, video: Path) -> Callable[[], list[Scores]]:
    current[:] = [work]
    work.load()
    # Or it would fetch its own models.
    with mock.patch("evadb.interfaces.relational.db.init_builtin_functions"):
        cursor = evadb.connect(tempfile.mkdtemp(dir=".")).cursor()
    cursor.query(f"CREATE FUNCTION Label IMPL '{__file__}'").df()

    def run() -> list[Scores]:
        cursor.query(f"LOAD VIDEO '{video}' INTO t").df()
        return list(cursor.query("SELECT Label(data) FROM t").df().iloc[:, 0])

    return run
