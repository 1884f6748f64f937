"""Exact matches pass the checks that drafts pass, and a memory's doubtful pairs are named."""

import time

import pytest

from knnmt_exp.engine.audit import doubtful_pairs
from knnmt_exp.engine.matching import Matcher
from knnmt_exp.engine.provenance import note_on
from knnmt_exp.formats.pair import Pair, Segment
from knnmt_exp.language.rules import LanguagePair
from knnmt_exp.memory.history import Stored
from knnmt_exp.nmt.tokenizer import UNKNOWN
from tests.scripted import german, outcome, translator

POLLUTED = {
    ("The blue gate is closed in winter.", "La barrière bleue est fermée en hiver."): "French",
    ("Send 5 copies.", "Senden Sie 50 Kopien."): "number",
    ("Check the water level.", "Check the water level."): "source language",
}


@pytest.mark.parametrize(("pair", "reason"), POLLUTED.items())
def test_a_stored_pair_that_fails_the_checks_gives_way_to_a_flagged_draft(pair, reason):
    text, origin, problem = outcome(pair[0], lambda _: pair[1], [pair], alone=german)
    assert (text, origin) == (german(pair[0]).capitalize(), "model")
    assert "stored translation was not used" in problem and reason in problem


@pytest.mark.parametrize(("pair", "reason"), POLLUTED.items())
def test_an_added_pair_may_be_a_deliberate_correction_so_it_is_only_flagged(pair, reason):
    result = outcome(pair[0], pairs=[pair], edition=1)
    assert result[:2] == (pair[1], "memory") and reason in result.problem
    assert "100%" not in note_on(Segment(pair[0]), result, None)
    assert not result.is_context_match(Segment(pair[0]))


def test_doubtful_pairs_are_named_and_sound_ones_are_not():
    sound = [("Save 2 files.", "Zwei Dateien speichern."), ("OK", "OK"), ("%d file", "Eine", "", 0)]
    others = [
        ("Open %s", "Öffnen"),
        ("Wir haben die Datei nicht gefunden.", "We did not find your file."),
    ]
    pairs = [Pair(*pair) for pair in (*sound, *POLLUTED, *others)]
    doubtful = doubtful_pairs(pairs, LanguagePair.of("en", "de"))
    assert [pair.number for pair in doubtful] == [4, 5, 6, 7, 8]
    assert all(why in pair.reason for pair, why in zip(doubtful, POLLUTED.values(), strict=False))


def test_only_a_match_from_the_same_context_counts_as_one_and_the_note_says_so():
    same, other = Segment("Open", "verb"), Segment("Open", "ticket status")
    here, there = translator(pairs=[("Open", "Öffnen", "verb")]).translate([same, other])
    assert here.is_context_match(same) and note_on(same, here, None) == "Exact match, 100%."
    assert not there.is_context_match(other)
    assert note_on(other, there, None) == "Match from another context, “verb”."


def test_a_source_in_capitals_gets_the_stored_translation_in_capitals():
    pairs = [
        ("Close", "Schließen"),
        ("Save %s", "%s speichern"),
        ("NEXT", "VOR"),
        ("Next", "Weiter"),
    ]
    found = translator(pairs=pairs).translate(list(map(Segment, ["CLOSE", "SAVE %s", "NEXT"])))
    assert [result.text for result in found] == ["SCHLIESSEN", "%s SPEICHERN", "VOR"]


def test_one_source_in_many_contexts_takes_linear_time():
    def seconds(count):
        engine = translator(
            pairs=[("Cancel", f"Abbruch {'x' * (n % 7)}", str(n)) for n in range(count)]
        )
        started = time.process_time()
        results = engine.translate([Segment("Cancel", str(n)) for n in range(count)])
        assert results[-1].match.context == str(count - 1)
        return time.process_time() - started

    assert seconds(1_000) < 25 * seconds(100) + 0.2


@pytest.mark.parametrize(
    ("source", "draft", "is_flagged"),
    [
        ("Proxy server port", "Proxy-Server-Port", False),
        ("Homepage:", "Homepage:", False),
        ("Proxy", "Proxy", False),  # as the memory keeps it
        ("Address", "Address", True),  # which the memory translates
        ("Cannot convert timestamp now", "Cannot convert timestamp jetzt", True),
        ("Choose another folder", "Choose another folder", True),
    ],
)
def test_a_copy_is_flagged_only_on_evidence(source, draft, is_flagged):
    pairs = [("Proxy server address", "Proxy-Server-Adresse")]
    assert bool(outcome(source, lambda _: draft, pairs).problem) == is_flagged


@pytest.mark.parametrize(
    ("gapped", "word", "is_guess"),
    [("sterreich", "Österreich", False), ("pfel", "Öpfel", True), ("ffnete", "Öffnete", False)],
)
def test_a_letter_that_the_model_lacks_is_known_or_flagged(gapped, word, is_guess):
    text, _, problem = outcome("Name", lambda _: UNKNOWN + gapped, pairs=())
    assert (text, "a guess" in problem) == (word, is_guess)


def test_a_draft_keeps_a_liberty_that_the_memory_s_translators_take():
    source, draft = "Cannot open the new file", "Die neue Datei geht nicht auf."
    with_stops = [(f"Cannot read the file {n}", f"Datei {n} ist unlesbar.") for n in range(3)]
    assert outcome(source, lambda _: draft, with_stops).text == draft
    assert outcome(source, lambda _: draft).text == draft[:-1]


@pytest.mark.parametrize(
    ("source", "stored", "expected"),
    [
        ("Number:", ("Number", "Nr."), ("Nr.:", "memory", "")),
        ("Open %s", ("Open {0}", "Vers l''{0}"), ("Vers l'%s", "memory", "")),
        ("IT", ("It", "Es"), ("ti", "model", "")),
    ],
)
def test_an_adapted_match_is_not_damaged(source, stored, expected):
    assert outcome(source, pairs=[stored]) == expected


@pytest.mark.parametrize(
    ("source", "stored", "reason"),
    [
        ("WHO", ("Who", "Wer"), "acronym"),
        ("Size 8 x 11 in", ("Size 8 x 11 in", "Größe 203 x 279 mm"), "unit"),
    ],
)
def test_a_match_that_may_well_be_right_is_used_and_flagged(source, stored, reason):
    _, origin, problem = outcome(source, pairs=[stored])
    assert origin == "memory" and reason in problem


@pytest.mark.parametrize(
    ("translation", "is_used"),
    [
        ("{n, plural, =0 {Nichts} one {Woche} other {# Wochen}}", True),
        ("{n, plural, one {Woche} other {# Wochen}", False),
    ],
)
def test_a_stored_icu_message_has_its_own_branches_but_must_be_well_formed(translation, is_used):
    source = "{n, plural, =1 {week} other {# weeks}}"
    assert (
        outcome(source, pairs=[(source, translation)]) == (translation, "memory", "")
    ) == is_used


def test_a_later_correction_beats_an_older_pair_with_other_codes():
    stored = [
        Stored(0, 0, 0, Pair("&Greet %s", "&Alt %s")),
        Stored(1, 1, 0, Pair("Greet [X6X]", "Grüße [X6X]")),
    ]
    matcher = Matcher(lambda _: stored, lambda _: False, LanguagePair.of("en", "de"))
    assert matcher.best(Segment("&Greet %s")).text == "&Grüße %s"
