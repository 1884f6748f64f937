"""The CPU's kernels against their torch form, and 8 bits against 32."""

import os
import subprocess
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from knnmt_exp.compute.runtime import Runtime, RuntimeSettings, resolve
from knnmt_exp.decoding.translator import SearchSettings, Translator
from knnmt_exp.nmt.checkpoint import find_checkpoint
from knnmt_exp.nmt.kernels import kernels_for
from knnmt_exp.nmt.kernels.base import Heads
from knnmt_exp.nmt.kernels.torch_form import TorchKernels
from knnmt_exp.nmt.languages import Direction
from knnmt_exp.nmt.model import Model
from tests import tiny

SOURCES, TARGETS = zip(*tiny.pairs(7, seed=5), strict=True)
ORACLE = TorchKernels(Runtime())


def load(folder, precision="fp32"):
    return Model(find_checkpoint(str(folder)), Direction("en", "de"), Runtime(precision))


def normal(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def wander(model, beams):
    """Each step's states and best scores, along random beams of sentences that drop out."""
    chance, found = torch.Generator().manual_seed(0), []
    session = model.decoder.start(model.tokenizer.encode_sources(SOURCES), beams, max_length=9)
    tokens = torch.full((len(SOURCES), 1), model.tokenizer.prompt[-1])
    for step in range(9):
        prediction = session.step(tokens)
        found += [prediction.state("ffn_input"), prediction.best(3)[0]]
        session.reorder(torch.randint(tokens.shape[1], (len(tokens), beams), generator=chance))
        tokens = torch.randint(4, 20, (len(tokens), beams), generator=chance)
        if step % 3 == 2:  # the last sentence takes the first's place
            session.keep(torch.tensor([len(tokens) - 1, *range(1, len(tokens) - 1)]))
            tokens = tokens[1:]
    return found


@pytest.mark.parametrize(
    ("family", "beams"),
    [("t5", 4), ("flan", 7), ("marian", 3), ("fsmt", 1), ("nllb", 64), ("mbart", 2)],
)
@torch.inference_mode()
def test_both_forms_decode_and_force_alike(family, beams, model_folder, monkeypatch):
    def run():
        model = load(model_folder(family))
        pairs = model.tokenizer.encode_sources(SOURCES), model.tokenizer.encode_targets(TARGETS)
        forced = model.decoder.force(*pairs)
        return [*wander(model, beams), forced.state("decoder_output"), forced.best(2)[0]]

    on_kernels = run()
    monkeypatch.setattr("knnmt_exp.nmt.model.kernels_for", TorchKernels)
    torch.testing.assert_close(on_kernels, run(), atol=5e-4, rtol=5e-4)


@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=4),
    st.sampled_from([5, 16, 64, 80, 128]),
    st.booleans(),
)
def test_attention_in_fp16_suits_any_head_width(lengths, width, causal):
    heads, projected = Heads(3, width, normal(0, 3, 21)), normal(1, sum(lengths), 9 * width) / 2
    found = kernels_for(Runtime("int8")).within(heads, lengths, causal)(0, projected.numpy())
    expected = ORACLE.within(heads, lengths, causal)(0, projected)
    torch.testing.assert_close(torch.from_numpy(found), expected, atol=5e-3, rtol=0)


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("name", ["relu", "swish", "gelu_new"])
def test_activations_hold_far_from_zero(name, gated):
    x = torch.stack([normal(0, 64), torch.linspace(-300, 300, 64)])
    expected = ORACLE.activation(name, gated)(x)
    found = kernels_for(Runtime()).activation(name, gated)(x.numpy().copy())
    torch.testing.assert_close(torch.from_numpy(found), expected, atol=1e-4, rtol=1e-5)


@given(st.integers(1, 300), st.sampled_from([3, 32, 96]), st.sampled_from([1, 64, 130]))
def test_an_8_bit_product_is_close_and_each_row_is_on_its_own(rows, inputs, outputs):
    weight, bias, plus = normal(0, outputs, inputs), normal(1, outputs), normal(2, rows, outputs)
    x = normal(3, rows, inputs) * torch.logspace(-3, 3, rows)[:, None]
    linear = kernels_for(Runtime("int8")).linear(weight, bias)
    found = linear(x.numpy(), plus.numpy())
    error = (torch.from_numpy(found) - (x @ weight.T + bias + plus)).abs()
    assert (error <= 0.02 * x.norm(dim=1)[:, None] * weight.norm(dim=1) + 1e-5).all()
    assert (linear(x[-1:].numpy(), plus[-1:].numpy()) == found[-1]).all()


@pytest.mark.parametrize("filled", [1, 2, 3, 8, 32])
def test_no_sum_overflows_where_rotated_rows_are_equal_or_opposite(filled):
    rotation = reduce(torch.kron, [torch.tensor([[1.0, 1], [1, -1]])] * 5)
    signs = torch.tensor([[1.0, 1, 1, 1], [1, -1, 1, -1], [1, 1, 0, 0], [1, 0, 0, 0]]).repeat(1, 8)
    rows = (torch.cat([signs, -signs]) * (torch.arange(32) < filled) @ rotation).repeat(1, 3)
    found, expected = kernels_for(Runtime("int8")).linear(rows, None)(rows.numpy()), rows @ rows.T
    torch.testing.assert_close(torch.from_numpy(found), expected, atol=1, rtol=0.03)


@given(st.integers(1, 9), st.integers(2, 700), st.integers(1, 20), st.sampled_from([0.1, 1, 8]))
def test_the_8_bit_head_equals_a_softmax_over_everything(rows, size, n, sharpness):
    weight, bias = normal(0, size, 40) * sharpness / 6, normal(1, size)
    bias[0], n, states = -torch.inf, min(n, size - 1), {"decoder_output": normal(2, rows, 40)}
    found = kernels_for(Runtime("int8")).head(weight, bias)(states)
    expected, everything = ORACLE.head(weight, bias)(states), torch.arange(size).expand(rows, -1)
    close = {"atol": 0.01 * sharpness, "rtol": 0}
    torch.testing.assert_close(found.log_probs(everything), expected.log_probs(everything), **close)
    log_probs, tokens = found.best(n)
    torch.testing.assert_close(log_probs, expected.best(n)[0], **close)
    assert torch.equal(found.log_probs(tokens), log_probs)
    assert torch.equal(found.rows(slice(rows - 1, rows)).best(n)[1], tokens[-1:])
    assert all(len(set(row)) == n for row in tokens.tolist())


@pytest.mark.parametrize("family", ["flan", "marian", "mbart50"])
def test_8_bits_stay_near_32_and_ignore_the_batch(family, model_folder):
    model, exact = load(model_folder(family), "int8"), load(model_folder(family))
    sources, targets = (
        model.tokenizer.encode_sources(SOURCES),
        model.tokenizer.encode_targets(TARGETS),
    )
    together, truth = (dict(each.force(sources, targets, "ffn_input")) for each in (model, exact))
    keys, true_keys = (torch.cat([each[i].keys for i in truth]) for each in (together, truth))
    errors = (keys - true_keys).norm(dim=1) / true_keys.norm(dim=1)
    assert errors.median() < 0.2  # random weights magnify what a real model keeps to 3%
    for i, forced in together.items():
        ((_, alone),) = model.force([sources[i]], [targets[i]], "ffn_input")
        assert all(map(torch.equal, alone, forced))
    translator = Translator(model, SearchSettings(max_length_ratio=1))
    assert translator.generate(sources) == [translator.generate([each])[0] for each in sources]


def test_in_8_bits_a_short_text_is_shared_among_the_cores(model_folder):
    model = find_checkpoint(str(model_folder("t5"))), Direction("en", "de")
    one, four, exact = (
        Translator(Model(*model, Runtime(kind, threads=n)), SearchSettings(max_length_ratio=0))
        for kind, n in (("int8", 1), ("int8", 4), ("fp32", 4))
    )
    sources = [[4 + i % 16] * 15 + [1] for i in range(64)]
    assert [len(each.batches(sources)) for each in (one, four, exact)] == [1, 4, 1]
    assert four.generate(sources) == one.generate(sources)


def test_training_and_its_recipes_never_see_8_bits():
    native = torch.cpu.get_capabilities().get("avx512_bf16")
    runtime = resolve(RuntimeSettings(device="cpu", precision="int8"))
    assert runtime.for_training == Runtime("bf16" if native else "fp32")


def start(script, folder, **environment):
    command = [sys.executable, "-c", script]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent.parent), **environment}
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)


EXTREMES = """
import numpy as np
from knnmt_exp.compute.cpu.jit import FEATURES, kernel
from knnmt_exp.compute.cpu.products import Int8Linear
from knnmt_exp.compute.cpu.vectors import load, store

@kernel
def through_fp16(x, halves):
    store(halves, (0,), load(x, (0,), 4))
    store(x, (0,), load(halves, (0,), 4))

x = np.array([-65504, 0, 1e-6, 0.7], np.float32)
expected = x.astype(np.float16)
through_fp16(x, np.empty(4, np.uint16))
weight = np.array([[1, 1], [-1, -1], [1, -1], [1, 0.01]], np.float32).repeat(32, 0).reshape(4, 64)
print("avx2" in FEATURES, (x == expected).all(), *Int8Linear(weight)(np.ones((1, 64), "f"))[0])
"""


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs x86")
@pytest.mark.parametrize(("processor", "avx2"), [("haswell", "True"), ("generic", "False")])
def test_older_processors_get_the_extremes_right(processor, avx2, tmp_path):
    (tmp_path / "extremes.py").write_text(EXTREMES)
    job = start("import extremes", tmp_path, NUMBA_CPU_NAME=processor, NUMBA_CPU_FEATURES="")
    has_avx2, converts, *products = job.communicate()[0].split()
    assert (has_avx2, converts) == (avx2, "True")
    np.testing.assert_allclose([*map(float, products)], [64, -64, 0, 32.32], atol=0.6)


def test_parallel_jobs_compile_once_where_the_source_folder_takes_no_cache(tmp_path):
    (tmp_path / "__pycache__").touch()  # unlike permissions, this also stops root
    (tmp_path / "sums.py").write_text(
        "from knnmt_exp.compute.cpu.jit import kernel\n@kernel\ndef add(a, b): return a + b\n"
    )
    script = "from sums import add; print(add(1, 2), len(add.stats.cache_misses))"
    caches = {
        "XDG_CACHE_HOME": str(tmp_path / "user"),
        "HOME": str(tmp_path),
        "NUMBA_CACHE_DIR": "",
    }
    jobs = [start(script, tmp_path, **caches) for _ in range(2)]
    assert sorted(job.communicate()[0] for job in jobs) == ["3 0\n", "3 1\n"]
