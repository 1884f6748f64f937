"""The GPU's code paths. Those that need CUDA skip without it."""

import pytest
import torch

from knnmt_exp import pipeline
from knnmt_exp.combiners.base import KnnChoice
from knnmt_exp.combiners.gated import Gated
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.decoding.beam import BeamSearch, _Open
from knnmt_exp.decoding.retrieval import Retrieval
from knnmt_exp.decoding.stepper import ModelStepper
from knnmt_exp.nmt.checkpoint import find_checkpoint
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.model import Model
from knnmt_exp.retrievers.tokens import AllTokens
from tests import tiny
from tests.stores import clustered, indexed, store_of

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CUDA = torch.device("cuda", 0)


@pytest.mark.parametrize("family", ["t5", "marian"])
@pytest.mark.parametrize(
    "device", [torch.device("meta"), pytest.param(CUDA, marks=needs_cuda)], ids=str
)
@torch.inference_mode()
def test_a_decoding_step_never_waits_for_the_device(family, device, model_folder, tmp_path):
    """A meta tensor has no values, so reading one on the host is an error, GPU or not."""
    checkpoint = find_checkpoint(str(model_folder(family)))
    model = Model(checkpoint, Direction("en", "de"), Runtime("bf16", device))
    store = indexed(store_of(tmp_path, clustered(20, tiny.WIDTH)), device, factory="exact")
    stepper = ModelStepper(
        model.decoder.start([[5, 1]] * 3, beams=4, max_length=4),
        Retrieval(store, AllTokens(), Gated(), KnnChoice(8, 0.5, 10)).start(model, [[5, 1]] * 3),
    )
    search = BeamSearch(4, 1.0, start=0, eos=1, check_every=8)
    batch = _Open.begin(torch.full((3,), 4, device=device), beams=4, longest=4)
    search._step(stepper, batch, 0)  # it copies the store to the device
    if device == CUDA:
        torch.cuda.set_sync_debug_mode("error")
    try:
        for position in (1, 2):
            search._step(stepper, batch, position)
    finally:
        if device == CUDA:
            torch.cuda.set_sync_debug_mode("default")
    assert batch.scores.shape == (3, 4)


@needs_cuda
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_cuda_translates_as_the_cpu_does(family, model_folder, configure):
    sources, model = (
        [source for source, _ in tiny.pairs(8, seed=9)],
        {"name": str(model_folder(family))},
    )
    on_cpu, on_gpu = (
        pipeline.translator(configure(model=model, runtime={"device": device})).translate(sources)
        for device in ("cpu", "cuda")
    )
    assert on_gpu == on_cpu


@needs_cuda
@pytest.mark.parametrize("factory", ["exact", "IVF32,Flat", "IVF32,PQ64"])
def test_cuda_search_finds_the_true_neighbours(factory, tmp_path):
    keys, queries = clustered(3_000, 128), clustered(100, 128, seed=1)
    found = indexed(store_of(tmp_path, keys), CUDA, factory=factory).search(queries, 8)
    truth = torch.cdist(queries, keys).topk(8, largest=False).indices
    assert (found.ids.cpu()[:, :, None] == truth[:, None]).any(2).float().mean() > 0.8


@needs_cuda
def test_every_stage_runs_on_cuda(configure):
    result = pipeline.compare(configure(runtime={"device": "cuda", "precision": "auto"}))
    assert result["systems"]["revised"]["chrf"] > 0
