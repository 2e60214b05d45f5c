"""Choosing a device, and functions that take tensors. Those that need a GPU skip without one."""

import sqlite3

import numpy as np
import pytest
import torch

import viva

HAS_GPU = torch.cuda.is_available()
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="it needs a GPU, and a PyTorch for CUDA")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cuda:0,1", "cpu:0", ""])
def test_an_unknown_device_is_refused_before_a_file_is_made(device, tmp_path):
    with pytest.raises(viva.QueryError, match='must be "auto", "cpu", "cuda"'):
        viva.connect(tmp_path / "new.viva", device=device)
    assert not (tmp_path / "new.viva").exists()


@pytest.mark.skipif(HAS_GPU, reason="it needs a machine without a GPU")
@pytest.mark.parametrize("device", ["cuda", "cuda:1"])
def test_cuda_without_a_gpu_says_what_is_missing(device):
    cause = "(driver shows none|PyTorch is for the CPU alone|without nvcc)"
    with pytest.raises(viva.QueryError, match=f"needs a GPU.*{cause}"):
        viva.connect(device=device)


@pytest.mark.parametrize("device", DEVICES)
def test_a_function_that_asks_for_tensors_gets_them_on_the_device(device, bikes):
    kept = []

    def keep(tensor: torch.Tensor, array: np.ndarray) -> int:
        kept.append((tensor, array))
        return 0

    with viva.connect(device=device) as db:
        db.register_function("keep", keep, version=1)
        db.ingest("t", bikes, fps=1)
        db.sql("SELECT keep(frame, frame) FROM t")
    assert len(kept) == 10
    for tensor, array in kept:  # The tensors outlive the database.
        assert (tensor.device.type, tensor.dtype, tensor.shape) == (
            device,
            torch.uint8,
            array.shape,
        )
        apart = np.abs(tensor.cpu().numpy() - array.astype(int)).mean()
        assert apart == 0 if device == "cpu" else apart < 2


def test_a_batch_is_a_list_of_tensors(bikes):
    def of_tensors(frames: list[torch.Tensor], channel: int = 1) -> list[int]:
        return torch.stack(frames)[..., channel].sum((1, 2)).tolist()

    with viva.connect(device="cpu") as db:
        db.register_function("of_tensors", of_tensors, batch=4, version=1)
        db.register_function("of_array", lambda x: int(x[..., 1].sum()), returns=int, version=1)
        db.ingest("t", bikes, fps=1)
        rows = db.sql(
            "SELECT of_tensors(c), of_array(c) FROM (SELECT resize(frame, 33, 17) AS c FROM t)"
        ).rows()
    assert len(set(rows)) == 10
    assert all(ours == theirs for ours, theirs in rows)


def test_a_vector_comes_as_a_tensor_too(bikes):
    def total(vector: torch.Tensor) -> float:
        return vector.sum(dim=0).item()

    with viva.connect() as db:
        db.register_function("total", total, version=1)
        db.ingest("t", bikes)
        assert db.sql("SELECT total(?) FROM t LIMIT 1", [np.float32([1, 2])]).rows() == [(3,)]


@pytest.mark.parametrize("device", DEVICES)
def test_results_of_any_device_answer_for_all(device, bikes, packages, tmp_path):
    query = "SELECT image_classification(frame)[1].score FROM t"
    with viva.connect(tmp_path / "v.viva", device=device) as db:
        db.ingest("t", bikes, fps=1)
        scores = db.sql(query).rows()
    with viva.connect(tmp_path / "v.viva", device="cpu") as db:
        again = db.sql(query)
        assert again.rows() == scores
        assert again.stats.frames_decoded == 0
    file = sqlite3.connect(tmp_path / "v.viva")
    assert file.execute("SELECT DISTINCT device FROM results").fetchall() == [(device,)]
    file.close()


@needs_gpu
def test_the_gpu_scores_as_the_cpu_does(bikes, packages):
    def scores_on(device):
        with viva.connect(device=device) as db:
            db.ingest("t", bikes, fps=5)
            return db.sql("SELECT image_classification(frame)[1].score FROM t").rows()

    np.testing.assert_allclose(scores_on("cuda"), scores_on("cpu"), atol=0.01)
