"""Retrieval by sentence, SK-MT's gate, and KSTER."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from knnmt_exp import pipeline
from knnmt_exp.combiners import skmt
from knnmt_exp.combiners.base import Knn
from knnmt_exp.combiners.kster import Kster
from knnmt_exp.corpus.tokens import Ragged
from knnmt_exp.memory.fuzzy import Match, fuzzy_matches
from knnmt_exp.retrievers.within import Within
from tests import tiny
from tests.stores import evidence_of, in_ram

SOURCES = [source for source, _ in tiny.pairs(5, seed=9)]


def with_sources(*sources):
    store = in_ram(torch.zeros(len(sources), 2), [0] * len(sources))
    entries, offsets = store.shards[0].entries, np.cumsum([0, *map(len, sources)])
    entries.sentences = replace(entries.sentences, sources=Ragged(np.concatenate(sources), offsets))
    return store


def test_bm25_finds_the_candidates_and_edit_distance_ranks_them():
    # Token 9 is every source's prefix. Pair 1 has the query's tokens, in another order.
    store = with_sources([9, 7, 8], [9, 4, 3, 2, 1], [9, 1, 2, 3, 5], [9, 1, 6], [9, 1, 2, 3, 5])
    query = [[9, 1, 2, 3, 4]]
    assert fuzzy_matches(store, query, 1, frame=1, candidates=1) == [[Match(0.0, 0, 1)]]
    # Of the two equal pairs, only the newer counts.
    assert fuzzy_matches(store, query, 2, frame=1) == [[Match(0.75, 0, 4), Match(0.25, 0, 3)]]
    hiding = replace(store, shards=(replace(store.shards[0], hidden=frozenset({1, 4})),))
    assert fuzzy_matches(hiding, [[*query[0], 99]], 1, 1, 1) == [[Match(0.6, 0, 2)]]


@given(st.lists(st.sets(st.integers(0, 7), max_size=4), min_size=1, max_size=6), st.randoms())
def test_each_sentence_searches_its_own_rows_as_sentences_finish(chosen, chance):
    torch.manual_seed(0)
    keys = torch.randn(24, 4).half().float()
    first, second = (
        in_ram(half, range(at, at + 12), 3) for at, half in ((0, keys[:12]), (12, keys[12:]))
    )
    store = replace(first, shards=first.shards + second.shards)
    search = Within(store, [[Match(0, *divmod(pair, 4)) for pair in each] for each in chosen])
    active = list(range(len(chosen)))
    while active:
        sentences, queries = (
            torch.tensor(active).repeat_interleave(2),
            torch.randn(2 * len(active), 4),
        )
        found = search(queries, sentences, 5)
        for i, sentence in enumerate(sentences.tolist()):
            rows = [row for row in range(24) if row // 3 in chosen[sentence]]
            best = sorted((float((keys[row] - queries[i]).square().sum()), row) for row in rows)[:5]
            assert found.tokens[i][found.valid[i]].tolist() == [row for _, row in best]
            assert found.distances[i, : len(best)].tolist() == pytest.approx(
                [d for d, _ in best], rel=1e-4
            )
        active = chance.sample(active, len(active) - 1)


def test_over_every_pair_both_retrievers_find_what_the_whole_store_does(configure, builds):
    def translated(**retriever):
        knn = {"combiner": {"name": "fixed"}, "knn": {"temperature": 5}}
        return pipeline.translator(configure(retriever=retriever, **knn)).translate(SOURCES)

    encoded_afresh = translated(name="skmt", pairs=30)
    assert builds["keys"] == 0
    assert encoded_afresh == translated(name="subset", pairs=30) == translated(name="tokens")
    assert translated(name="subset", pairs=1) != encoded_afresh
    assert translated(name="none") == pipeline.translator(configure(system="nmt")).translate(
        SOURCES
    )


def test_a_store_with_no_keys_is_exported_changed_and_explained(cli, tmp_path, builds):
    (source, target), *_ = tiny.pairs(1, seed=0)
    alone = ("store=ours", "combiner=fixed", "knn.lambda=1", "knn.k=1", "search.max_length_ratio=2")
    assert cli("stage=datastore", "retriever=skmt", "export=ours")[0] == 0
    tiny.write_pairs(tmp_path / "new", [("a day", "ein tag")])
    tiny.write_pairs(tmp_path / "old", [(source, target)])
    assert cli("stage=add", "store=ours", "input=new.en")[1] == "ours: 1 added, 31 stored\n"
    tiny.write_pairs(tmp_path / "both", [(source, target), ("a day", "ein tag")])

    def translations():
        assert cli("stage=evaluate", "data.test=both", "output_dir=out", *alone)[0] == 0
        return (tmp_path / "out" / "hypotheses.txt").read_text().splitlines()

    assert translations() == [target, "ein tag"]
    assert cli("stage=explain", "input=old.en", "output=page.html", *alone)[0] == 0
    assert source in (tmp_path / "page.html").read_text()
    assert cli("stage=remove", "store=ours", "input=old.en")[0] == 0
    assert translations()[0] != target
    assert builds["keys"] == 0


def test_the_published_gate_by_hand():
    found = in_ram([[5.0, 0], [7, 1], [20, 0]]).search(torch.tensor([[0.0, 0], [40, 0]]), 2)
    knn = Knn(k=2, lambda_=1, temperature=10, scale=30)
    shares = skmt.Skmt(tau=100).shares(evidence_of(found, torch.zeros(2, 3), knn))
    first = 1 / (1 + math.exp((25 - 50) / 100))
    torch.testing.assert_close(shares, torch.tensor([[0.75 * first, 0.75 * (1 - first)], [0, 0]]))


def test_kster_by_hand():
    query, knn = torch.tensor([[2.0]]), Knn(k=3, lambda_=1, temperature=1, scale=4)
    network = Kster().network(knn, 1)
    weights = {"bandwidth": [[1.0, -1.0]], "mixing.0": [[1.0, 2.0]], "mixing.2": [[0.5]]}
    network.load_state_dict(
        {f"{name}.weight": torch.tensor(each) for name, each in weights.items()}
        | {f"{name}.bias": torch.zeros(1) for name in weights}
    )
    found = in_ram([[3.0], [5.0]]).search(query, 3)
    evidence = replace(evidence_of(found, torch.zeros(1, 2), knn), query=query)
    # In units of 2: the query is 1, and the keys are 1.5 and 2.5, so 0.5 and 1.5 away.
    first = 1 / (1 + math.exp((0.5 - 1.5) / math.exp(1 - 2)))
    lambda_ = 1 / (1 + math.exp(-0.5 * (1 + 2 * (1.5 * first + 2.5 * (1 - first)))))
    expected = torch.tensor([[lambda_ * first, lambda_ * (1 - first), 0]])
    torch.testing.assert_close(Kster().with_network(network).shares(evidence), expected)


@pytest.mark.parametrize(
    "store", [{"retriever": "skmt"}, {"compression": {"name": "projection", "steps": 0}}]
)
def test_kster_trains_on_any_kind_of_store(store, configure):
    translator = pipeline.translator(configure(combiner={"name": "kster", "epochs": 1}, **store))
    assert translator.retrieval.combiner._trained.bandwidth.weight.any()
    assert any(line.text for line in translator.translate(SOURCES))
