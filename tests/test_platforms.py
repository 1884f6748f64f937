"""Machines that we do not have, played by stand-ins for what their libraries would answer."""

import platform
import shutil
import socket
from types import SimpleNamespace

import faiss
import pytest
import torch

from knnmt_exp.compute.runtime import CPU, Runtime, RuntimeSettings, resolve
from knnmt_exp.decoding.translator import Translator
from knnmt_exp.errors import UserError
from knnmt_exp.memory import approximate
from knnmt_exp.memory.exact import ExactIndex
from knnmt_exp.memory.index import IndexSettings, open_index
from knnmt_exp.nmt.checkpoint import find_checkpoint
from knnmt_exp.nmt.kernels.base import Heads
from knnmt_exp.nmt.kernels.torch_form import TorchKernels
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.model import Model
from tests.stores import clustered, indexed, store_of

CUDA = torch.device("cuda", 0)


def test_a_gpu_whose_driver_is_too_old_is_left_alone(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve(RuntimeSettings()).device == CPU
    with pytest.raises(UserError, match="can use 0 GPU"):
        resolve(RuntimeSettings(device="cuda"))


def test_attention_is_never_offered_cudnn(monkeypatch):
    offered = []

    def attend(queries, *_, **__):
        offered.append(torch.backends.cuda.cudnn_sdp_enabled())
        return queries

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", attend)
    TorchKernels(Runtime()).within(Heads(1, 4, torch.zeros(1, 1)), [2], False)(0, torch.ones(2, 12))
    assert offered == [False] and torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(("gpu_bytes", "stays_there"), [(10**9, True), (1_000, False)])
def test_a_cpus_store_is_searched_on_a_gpu_with_room(gpu_bytes, stays_there, tmp_path, monkeypatch):
    entries, gpu = store_of(tmp_path, clustered(300, 32)), SimpleNamespace(total_memory=gpu_bytes)
    indexed(entries, factory="lists")
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: gpu)
    index = open_index(tmp_path, entries, IndexSettings(), CUDA)
    assert isinstance(index, ExactIndex) == stays_there


def test_on_macos_only_an_index_of_faiss_is_refused(tmp_path, monkeypatch):
    (tmp_path / ".dylibs").mkdir()
    (tmp_path / ".dylibs/libomp.dylib").touch()
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(faiss.__spec__, "origin", str(tmp_path / "__init__.py"))
    keys = clustered(300, 32)
    entries = store_of(tmp_path / "store", keys)
    assert indexed(entries, factory="lists").search(keys[7:8], 1).ids.item() == 7
    with pytest.raises(UserError, match="each bring an OpenMP"):
        approximate.empty_index("Flat", 32)


@pytest.mark.parametrize("family", ["t5", "marian"])
def test_a_model_in_the_hubs_cache_opens_no_connection(family, model_folder, tmp_path, monkeypatch):
    cached, commit, attempts = tmp_path / f"models--ours--{family}", "1" * 40, []
    shutil.copytree(model_folder(family), cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setenv("KNNMT_NOTES_DIR", str(tmp_path / "notes"))

    def refuse(*address, **_):
        attempts.append(address)
        raise RuntimeError("There is no network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    for _ in ("through transformers", "from the notes"):
        model = Model(find_checkpoint(f"ours/{family}"), Direction("en", "de"), Runtime())
        assert len(Translator(model).translate(["a b"])) == 1
    assert model.checkpoint.id == commit and attempts == []
