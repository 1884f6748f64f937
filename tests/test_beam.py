import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from knnmt_exp.compute.kernels import frozen_linear, top_k
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.compute.workers import map_batches
from knnmt_exp.decoding.beam import BeamSearch

EOS, START = 0, 3


class Bigrams:
    """Each sentence has a table of next-token probabilities given the last token."""

    def __init__(self, tables):
        self.tables = torch.as_tensor(tables).log()

    def candidates(self, tokens, n):
        return top_k(self.tables.take_along_dim(tokens[:, :, None], 1).flatten(0, 1), n)

    def reorder(self, parents):
        pass

    def keep(self, sentences):
        self.tables = self.tables[sentences]


def search(tables, limits, beams, penalty=0.0, **options):
    return BeamSearch(beams, penalty, START, EOS, **options)(Bigrams(tables), torch.tensor(limits))


GARDEN_PATH = [[1.0, 0, 0], [0.4, 0.3, 0.3], [0.9, 0.05, 0.05], [0.0, 0.6, 0.4]]


def test_a_beam_finds_what_greedy_search_misses():
    # 1 then end: 0.6 x 0.4 = 0.24. 2 then end: 0.4 x 0.9 = 0.36.
    assert search([GARDEN_PATH], [5], beams=1) == [[1, EOS]]
    assert search([GARDEN_PATH], [5], beams=2) == [[2, EOS]]


def test_the_length_penalty_favours_the_longer_sentence():
    # Ending at once: ln 0.55 = -0.60. After one token: ln 0.45 = -0.80, or -0.40 a token.
    table = [[1.0, 0, 0], [1.0, 0, 0], [1.0, 0, 0], [0.55, 0.45, 0.0]]
    assert search([table], [5], beams=2, penalty=0.0) == [[EOS]]
    assert search([table], [5], beams=2, penalty=1.0) == [[1, EOS]]


def test_each_sentence_stops_at_its_own_limit():
    endless = [[0.0, 1, 0]] * 4
    assert search([endless, endless], [2, 4], beams=2) == [[1, 1], [1, 1, 1, 1]]


def random_tables(seed, count):
    return torch.randn(count, 4, 3, generator=torch.Generator().manual_seed(seed)).softmax(2)


@given(st.integers(0, 10_000))
def test_a_wide_beam_equals_brute_force(seed):
    tables = random_tables(seed, 1)
    paths = [(*p, EOS) for n in range(4) for p in itertools.product((1, 2), repeat=n)]
    paths += itertools.product((1, 2), repeat=4)
    best = max(
        paths, key=lambda p: math.prod(tables[0, a, b] for a, b in itertools.pairwise((START, *p)))
    )
    assert search(tables, [4], beams=32) == [list(best)]


@given(
    st.integers(0, 10_000), st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 4)
)
def test_neither_the_batch_nor_rare_checks_change_a_result(seed, limits, check_every):
    tables = random_tables(seed, len(limits))
    alone = [search(tables[i : i + 1], [n], 2, 1.0)[0] for i, n in enumerate(limits)]
    assert search(tables, limits, 2, 1.0, check_every=check_every) == alone


@given(st.integers(1, 6_000), st.integers(1, 9))
def test_top_k_equals_torch(size, k):
    scores = torch.randn(3, size, generator=torch.Generator().manual_seed(size))
    scores[0, -1] = 9
    values, indices = top_k(scores, k)
    assert torch.equal(values, scores.topk(min(k, size)).values)
    assert torch.equal(scores.gather(1, indices), values)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_frozen_linear_equals_the_plain_product(dtype):
    torch.manual_seed(0)
    weight, bias, x = torch.randn(7, 16), torch.randn(7), torch.randn(3, 2, 16)
    found = frozen_linear(weight.to(dtype), bias.to(dtype))(x.to(dtype)).float()
    tolerance = 1e-5 if dtype == torch.float32 else 0.1
    torch.testing.assert_close(found, x @ weight.T + bias, atol=tolerance, rtol=0)


def test_workers_have_one_thread_each_keep_the_order_and_may_nest():
    runtime = Runtime(threads=3)

    def work(n):
        return sum(m for _, m in map_batches(abs, range(n), runtime)), torch.get_num_threads()

    torch.set_num_threads(2)
    try:
        found = list(map_batches(work, range(20), runtime))
        with ThreadPoolExecutor(1) as newcomer:
            assert torch.get_num_threads() == newcomer.submit(torch.get_num_threads).result() == 2
    finally:
        torch.set_num_threads(1)
    assert found == [(n, (n * (n - 1) // 2, 1)) for n in range(20)]
