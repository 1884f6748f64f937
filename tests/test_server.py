"""A real server on loopback, asked as its real clients ask."""

import http.client
import json
import logging
import os
import random
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from deep_translator import LibreTranslator
from libretranslatepy import LibreTranslateAPI

from knnmt_exp import pipeline
from knnmt_exp.artifacts.locks import lock_folder
from knnmt_exp.compute.runtime import CPU, Runtime
from knnmt_exp.decoding.translator import Translation, Translator
from knnmt_exp.memory.exported import ExportedMemory
from knnmt_exp.memory.index import IndexSettings
from knnmt_exp.pipeline import Settings
from knnmt_exp.server.app import Server, bound_socket
from knnmt_exp.server.batcher import CPU_BATCH, SMALL_CALL, Batcher
from knnmt_exp.server.settings import ServeSettings
from tests import memories
from tests.memories import saved
from tests.test_store import OLD

KEY, WAY = "a-key-of-ours", {"source": "en", "target": "de"}
STORED = [
    ("Save the list.", "Speichere die Liste."),
    ("The folder is new.", "Der Ordner ist neu."),
    ("%s owns %d items", "%2$d Einträge gehören %1$s"),
    ("{who} sold {n} items", "{n} Stück hat {who} verkauft"),
    ("Press <b>Start</b> now.", "Jetzt <b>Start</b> drücken."),
]
KILLS = int(os.environ.get("KNNMT_KILLS", 2))


class Client:
    def __init__(self, url, key=KEY):
        self.url, self.fields = url, WAY | {"api_key": key}

    def post(self, path, headers=None, **fields):
        return requests.post(
            self.url + path, json=self.fields | fields, headers=headers, timeout=60
        )

    def translate(self, q, under="", **fields):
        return self.post(f"{under}/translate", q=q, **fields).json()["translatedText"]

    def apertium(self, query):
        """urllib leaves the bar as it is, as OmegaT does."""
        with urllib.request.urlopen(f"{self.url}/translate?{query}&markUnknown=no") as reply:
            return json.load(reply)


@contextmanager
def serving(engines, **options):
    settings = ServeSettings(port=0, api_key=KEY, **options)
    with bound_socket(settings) as listener:
        listener.listen()
        server = Server(engines, settings, listener)
        (thread := threading.Thread(target=server.run)).start()
        try:
            requests.get(f"{server.url}/languages", timeout=300)
            yield Client(server.url)
        finally:
            server.stop()
            thread.join()


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Of the real t5-small."""
    folder = tmp_path_factory.mktemp("served")
    terms = saved(folder / "terms.csv", memories.table([("printer", "Druckwerk")]))

    def settings(**values):
        return Settings.from_dict({"cache_dir": folder / "cache", **values})

    engines = {}
    for name, pairs in (("ours", STORED), ("legal", [("Save the list.", "Liste sichern.")])):
        memory = saved(folder / f"{name}.csv", memories.table(pairs))
        pipeline.datastore(settings(data={"train": memory}, export=folder / name))
        engines[name] = pipeline.engine(settings(store=folder / name, glossary=terms))
    return SimpleNamespace(folder=folder, settings=settings, engines=engines)


@pytest.fixture(scope="module")
def client(stores):
    with serving(stores.engines, max_queue=8, max_batch=20, names=("mt.example",)) as client:
        yield client


def test_the_real_python_clients(client):
    api = LibreTranslateAPI(client.url, KEY)
    assert api.languages() == [
        {"code": "en", "name": "English", "targets": ["de"]},
        {"code": "de", "name": "German", "targets": []},
    ]
    assert api.detect("Hello")[0]["language"] == "en"
    assert api.translate("Save the list.", "en", "de") == "Speichere die Liste."
    deep = LibreTranslator("auto", "de", KEY, custom_url=f"{client.url}/")
    assert "Druckwerk" in deep.translate("The printer is new.")


def test_weblate_s_marks_come_back_and_find_stored_matches(client):
    texts = [
        "[X0X] sold [X11X] items",
        "",
        "Press [X6X]Start[X14X] now.",
        "Delete the file [X16X].",
    ]
    sold, blank, press, draft = client.translate(texts, target="de_DE")
    assert [sold, blank] == ["[X11X] Stück hat [X0X] verkauft", ""]
    assert press == "Jetzt [X6X]Start[X14X] drücken."
    assert "Datei [X16X]" in draft
    # Weblate would put back %s and %d, without the numbers that let the stored pair swap them.
    assert re.findall(r"X(\d)X", client.translate("[X0X] owns [X8X] items")) == ["0", "8"]


def test_omegat_gets_translations_and_errors_in_the_body(client):
    assert client.apertium(
        f"q=Press+%3Cb0%3EStart%3C%2Fb0%3E+now.&langpair=en_US|de&key={KEY}"
    ) == {
        "responseData": {"translatedText": "Jetzt <b0>Start</b0> drücken."},
        "responseDetails": None,
        "responseStatus": 200,
    }
    for query, status in ((f"langpair=de|en&key={KEY}", 400), ("langpair=en|de&key=null", 403)):
        reply = client.apertium(f"q=a&{query}")
        assert reply["responseStatus"] == status and reply["responseDetails"]
    pairs = requests.get(f"{client.url}/listPairs").json()["responseData"]
    assert pairs == [{"sourceLanguage": "en", "targetLanguage": "de"}]


def test_dialect_s_correction_changes_a_similar_sentence_in_the_next_request(client, stores):
    assert requests.get(f"{client.url}/spec").json()["info"]["title"] == "LibreTranslate"
    assert requests.get(f"{client.url}/frontend/settings").json()["suggestions"]
    similar = "Save the table in the folder."
    assert "Ordner" in client.translate(similar)
    pair = {"q": "Save the report in the folder.", "s": "Sichere den Bericht im Ablagefach."}
    form = {name: (None, value) for name, value in (client.fields | pair).items()}
    assert requests.post(f"{client.url}/suggest", files=form).json() == {"success": True}
    assert "Ablagefach" in client.translate(similar)
    assert "Ablagefach" not in client.translate(similar, "/legal")
    assert on_disk(stores.folder / "ours")[pair["q"]] == pair["s"]


def on_disk(store):
    return dict(pair[:2] for pair in ExportedMemory(store, IndexSettings(), CPU).store.pairs())


def test_add_and_remove_count_without_a_restart(client, stores):
    fix = saved(stores.folder / "fix.csv", memories.table([("Save the list.", "Liste ablegen.")]))
    change = stores.settings(store=stores.folder / "legal", input=fix)
    pipeline.run("add", change)
    with lock_folder(stores.folder / "legal"):  # as while the next command is at work
        assert client.translate("Save the list.", "/legal") == "Liste ablegen."
    pipeline.run("remove", change)
    assert client.translate("Save the list.", "/legal") == "Liste sichern."


def test_a_correction_that_waits_for_its_store_stalls_no_translation(client, stores):
    with ThreadPoolExecutor() as pool:
        with lock_folder(stores.folder / "legal"):
            waiting = pool.submit(client.post, "/legal/suggest", q="Stop.", s="Halt.")
            assert "Hund" in client.translate("The dog sleeps.", "/legal")
            assert not waiting.done()
        assert waiting.result().ok


def test_a_doubt_comes_with_its_reason(client):
    reply = client.post("/translate", q=["Save the list.", "{n, plural, one {a"], source="auto")
    assert reply.json()["translatedText"][1] == "{n, plural, one {a"
    assert reply.json()["detectedLanguage"][0]["language"] == "en"
    sound, broken = reply.json()["warning"]
    assert sound is None and broken.startswith("Left untranslated: ")


def test_html_stays_html(client):
    page = '<p>Save the list.</p><script>say("Save the list.")</script><i translate="no">Save</i>'
    assert client.translate(page, format="html") == page.replace(*STORED[0], 1)


@pytest.mark.parametrize(
    ("path", "sent", "status", "words"),
    [
        ("/translate", b'{"q": "a', 400, "not valid JSON"),
        ("/translate", b'{"q": "\\ud800"}', 400, "not valid JSON"),
        ("/translate", b"[" * 50_000, 400, "not valid JSON"),
        ("/translate", b"[]", 400, "JSON object"),
        ("/translate", b'{"q": "caf\xe9"}', 400, "UTF-8"),
        ("/translate", {"q": "a", "target": "xx"}, 400, "has en to de"),
        ("/translate", {"q": "a", "source": "de", "target": "en"}, 400, "not supported"),
        ("/translate", {"q": ""}, 400, "q is missing or empty"),
        ("/translate", {"q": []}, 400, "q is missing or empty"),
        ("/translate", {"q": 5}, 400, "q should be a valid string"),
        ("/translate", {"q": "a", "format": "pdf"}, 400, "format should be 'text'"),
        ("/translate", {"q": ["a"] * 21}, 400, "serve.max_batch"),
        ("/translate", {"q": "a", "api_key": "wröng"}, 403, "Invalid API key"),
        ("/suggest", {"q": "a", "s": "b", "api_key": None}, 403, "obtain an API key"),
        ("/suggest", {"q": "a", "s": " "}, 400, "blank"),
        ("/suggest", {"q": "Open %s", "s": "Öffnen"}, 400, "placeholders"),
        ("/suggest", {"q": "a", "s": "b" * 10_001}, 413, "10000 characters"),
        ("/other/translate", {"q": "a"}, 404, "/ours, /legal"),
        ("/", {}, 404, "POST /translate"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_its_cause_and_the_server_goes_on(client, path, sent, status, words):
    body = sent if isinstance(sent, bytes) else json.dumps(client.fields | sent)
    reply = requests.post(client.url + path, body, headers={"Content-Type": "application/json"})
    assert reply.status_code == status and words in reply.json()["error"]
    assert client.translate("Save the list.") == "Speichere die Liste."


def test_too_much_is_refused_however_it_is_sent(client):
    url = f"{client.url}/translate"
    with pytest.raises(urllib.error.HTTPError) as whole:  # it reads only when it has sent all
        urllib.request.urlopen(url, b"q=" + b"a" * 20_000_000)
    assert whole.value.code == 413 and "serve.max_body" in json.load(whole.value)["error"]
    assert requests.post(url, (b"a" * 10_000 for _ in range(30))).status_code == 413
    assert requests.post(url, params={"q": "a" * 300_000}).status_code == 413
    announced = http.client.HTTPConnection(client.url.removeprefix("http://"), timeout=10)
    announced.request("POST", "/translate", headers={"Content-Length": str(10**9)})
    assert announced.getresponse().status == 413
    announced.close()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Host": "LOCALHOST:5000"}, 200),
        ({"Host": "[::1]:5000"}, 200),
        ({"Host": "mt.example", "Origin": "https://mt.example"}, 200),
    ],
)
def test_a_page_of_another_origin_can_neither_read_nor_write(client, headers, status):
    source, target = STORED[0]
    replies = [
        client.post("/suggest", headers, q=source, s=target if status == 200 else "Fremd."),
        requests.get(f"{client.url}/listPairs", headers=headers),
    ]
    assert [reply.status_code for reply in replies] == [status, status]
    assert client.translate(source) == target


@pytest.fixture
def held(monkeypatch):
    """The model notes each batch, and waits until it is released."""
    model = SimpleNamespace(batches=[], release=threading.Event())

    def translate(translator, lines, mark_unknown):
        model.batches.append(lines)
        model.release.wait(60)
        return [Translation(line[::-1], False) for line in lines]

    monkeypatch.setattr(Translator, "translate", translate)
    yield model
    model.release.set()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_full_queue_refuses_at_once(client, held):
    with ThreadPoolExecutor(9) as pool:
        asked = [pool.submit(client.post, "/translate", q=f"Wait {n}") for n in range(9)]
        until(lambda: any(each.done() for each in asked))
        refused = next(each for each in asked if each.done()).result()
        held.release.set()
    assert refused.status_code == 429 and "serve.max_queue" in refused.json()["error"]
    assert sorted(each.result().status_code for each in asked) == [200] * 8 + [429]


def test_calls_share_a_batch_a_long_one_waits_and_an_abandoned_one_is_dropped(held, monkeypatch):
    monkeypatch.setattr("knnmt_exp.server.batcher.SMALL_CALL", 0)
    translator, stays, left = Translator(None), threading.Event(), threading.Event()
    long = [f"a line of a long text, number {n}" for n in range(CPU_BATCH // 10)]
    with Batcher(Runtime(threads=1)) as batcher, ThreadPoolExecutor(4) as pool:
        whole = pool.submit(batcher.decode, translator, long, stays)
        until(lambda: held.batches)
        short = [pool.submit(batcher.decode, translator, [text], stays) for text in ("ab", "cd")]
        dropped = pool.submit(batcher.decode, translator, ["gone"], left)
        until(lambda: batcher._large_calls._has_calls(4))
        left.set()
        held.release.set()
    assert {"ab", "cd"} < set(held.batches[1]) and len(held.batches) > 2
    assert [each.result()[0].text for each in short] == ["ba", "dc"]
    assert [each.text[::-1] for each in whole.result()] == long
    assert isinstance(dropped.exception(), CancelledError)
    assert not any("gone" in batch for batch in held.batches)


@pytest.mark.parametrize("large", [["x" * 4 * SMALL_CALL], ["xxx"] * SMALL_CALL], ids=len)
def test_a_small_call_does_not_wait_for_a_large_one(large, monkeypatch):
    started, release, stays = threading.Event(), threading.Event(), threading.Event()

    def translate(translator, lines, mark_unknown):
        if large[0] in lines:
            started.set()
            release.wait(60)
        return [Translation(line[:2], False) for line in lines]

    monkeypatch.setattr(Translator, "translate", translate)
    with Batcher(Runtime(threads=1)) as batcher, ThreadPoolExecutor(1) as pool:
        slow = pool.submit(batcher.decode, Translator(None), large, stays)
        started.wait(60)
        assert batcher.decode(Translator(None), ["cd"], stays)[0].text == "cd" and not slow.done()
        release.set()
        assert [translation.text for translation in slow.result()] == ["xx"] * len(large)


def connect(client):
    return socket.create_connection(("127.0.0.1", int(client.url.rpartition(":")[2])), timeout=20)


def is_closed(connection, seconds):
    connection.settimeout(seconds)
    try:
        while connection.recv(65_536):
            pass
    except TimeoutError:
        return False
    except ConnectionError:
        pass
    return True


def test_idle_and_trickling_clients_time_out_and_cannot_flood_the_log(stores, caplog):
    with serving(stores.engines, idle_seconds=0.3) as client:
        with connect(client) as idle, connect(client) as trickling:
            trickling.sendall(b"GET /spec HTTP/1.1\r\nHost: localhost\r\n\r\nGET /")
            with suppress(ConnectionError):
                for _ in range(100):
                    trickling.sendall(b"a")
                    if is_closed(trickling, 0.05):
                        break
                else:
                    pytest.fail("a byte now and then keeps a connection open")
            assert is_closed(idle, 5)
        for _ in range(20):
            with connect(client) as confused:
                confused.sendall(b"\x16 not HTTP\r\n\r\n")
                assert is_closed(confused, 5)
    assert caplog.text.count("Invalid HTTP request") == 1


def test_a_request_that_takes_long_is_not_idle(stores, held):
    held.release.set()
    with serving({"ours": stores.engines["ours"]}, idle_seconds=0.2) as client:
        held.release.clear()
        threading.Timer(0.6, held.release.set).start()
        assert client.post("/translate", q="Wait a while").ok


def test_a_failure_logs_no_sentence(client, monkeypatch, caplog):
    with monkeypatch.context() as patch, caplog.at_level(logging.INFO):
        patch.setattr(Translator, "translate", lambda _, lines, **__: {}[lines[0]])
        assert client.post("/translate", q="Our merger is near.").status_code == 500
    assert "KeyError" in caplog.text and "merger" not in caplog.text
    assert "Hund" in client.translate("The dog sleeps.")


def test_a_store_that_is_copied_over_or_swapped_is_served_as_it_then_is(configure, tmp_path):
    store, source = tmp_path / "live", max(OLD, key=lambda pair: len(pair.source)).source
    pipeline.datastore(configure(export=str(store)))
    backup = shutil.copytree(store, tmp_path / "backup")
    gone = saved(tmp_path / "gone.txt", source)
    with serving({"live": pipeline.engine(configure(store=str(store)))}) as client:
        original = client.translate(source)
        for restore in ("copy", "swap"):
            pipeline.run("remove", configure(store=str(store), input=str(gone)))
            assert client.post("/suggest", q=source, s="anders").ok
            assert client.translate(source) == "anders"
            if restore == "copy":
                for file in store.glob("part-*/*"):  # what cp does first to each
                    file.write_bytes(b"")
                assert client.post("/translate", q="the small old dog sees a day").ok
                subprocess.run(["cp", "-r", f"{backup}/.", store], check=True)
            else:
                store.rename(tmp_path / "aside")
                assert "not a store" in client.post("/translate", q=source).json()["error"]
                backup.rename(store)
            assert client.translate(source) == original


def test_without_a_store_corrections_are_refused_and_weblate_s_probe_passes(configure):
    french = pipeline.engine(configure(data={"tgt": "fr"}, model={"prefix": "a"}, system="nmt"))
    with serving({"plain": french}) as client:
        assert client.translate(["test"]) == ["test"]
        assert client.post("/translate", q=["other"]).status_code == 400
        assert "store=DIR" in client.post("/suggest", q="a", s="b", target="fr").json()["error"]


def test_what_cannot_be_served_is_refused_before_any_work(cli, builds, monkeypatch, tmp_path):
    monkeypatch.setenv("KNNMT_API_KEY", "")
    status, _, err = cli("stage=serve", "serve.host=0.0.0.0")
    assert status == 1 and "serve.api_key" in err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, _, err = cli("stage=serve", f"serve.port={port}", "serve.api_key=s3,cr=t")
    assert (status, builds) == (1, {}) and "serve.port" in err
    assert not leaks("cr=t", tmp_path, err)


def leaks(text, folder, said):
    files = filter(Path.is_file, folder.rglob("*"))
    return text in said or any(text.encode() in file.read_bytes() for file in files)


@pytest.fixture
def start(arguments, configure, tmp_path):
    """Start the command line's own server, on a tiny model."""
    pipeline.datastore(configure(export=str(tmp_path / "ours")))
    started = []

    def start(*overrides, **options):
        job = arguments("stage=serve", "serve.port=0", f"serve.api_key={KEY}", *overrides)
        started.append(
            process := subprocess.Popen(
                [sys.executable, "-m", "knnmt_exp", *job, "output_dir=run"],
                cwd=tmp_path,
                env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
                stderr=subprocess.PIPE,
                text=True,
                **options,
            )
        )
        url = next(filter(None, (re.search(r"http://\S+", line) for line in process.stderr)))[0]
        return process, Client(url)

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_neither_idle_connections_nor_stuck_requests_keep_a_server_from_answering_or_stopping(
    start, tmp_path
):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))

    process, client = start(
        "store=ours", "serve.idle_seconds=600", "serve.stop_seconds=0.2", preexec_fn=few_descriptors
    )
    unfinished = b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"
    with ExitStack() as held, lock_folder(tmp_path / "ours"):
        for number in range(400):
            with suppress(ConnectionError):
                held.enter_context(connect(client)).sendall(unfinished if number % 2 else b"")
        assert client.translate(OLD[0].source) == OLD[0].target
        stuck = http.client.HTTPConnection(client.url.removeprefix("http://"), timeout=60)
        stuck.request("POST", "/suggest", json.dumps(client.fields | {"q": "ab", "s": "cd"}))
        requests.get(f"{client.url}/languages")
        process.send_signal(signal.SIGTERM)
        said = process.communicate(timeout=20)[1]
        assert stuck.getresponse().status == 503
    assert process.returncode == 0 and "Stopped." in said and len(said.splitlines()) < 5


def test_no_acknowledged_correction_is_lost_to_a_kill_and_sigterm_finishes(start, tmp_path):
    acknowledged, numbers, chance = {}, count(), random.Random(1)

    def correct(client):
        with suppress(requests.RequestException):
            for number in numbers:
                pair = {"q": f"the secret {number}", "s": f"das geheimnis {number}"}
                assert client.post("/suggest", **pair).json() == {"success": True}
                acknowledged[pair["q"]] = pair["s"]

    for _ in range(KILLS):
        process, client = start("store=ours")
        with ThreadPoolExecutor(4) as pool:
            enough, clients = len(acknowledged) + 5, [pool.submit(correct, client) for _ in "1234"]
            try:
                until(lambda enough=enough: len(acknowledged) >= enough)
                time.sleep(chance.uniform(0, 0.2))
            finally:
                process.kill()
        assert not any(each.exception() for each in clients)
        assert acknowledged.items() <= on_disk(tmp_path / "ours").items()

    process, client = start("serve.stores=[ours]", "wandb.mode=offline")
    assert client.translate(list(acknowledged)[-200:]) == list(acknowledged.values())[-200:]
    assert client.apertium(f"q=the+secret&langpair=en|de&key={KEY}")["responseStatus"] == 200
    with lock_folder(tmp_path / "ours"):  # so that the correction is still waiting at the signal
        last = http.client.HTTPConnection(client.url.removeprefix("http://"), timeout=60)
        last.request("POST", "/ours/suggest", json.dumps(client.fields | {"q": "ab", "s": "cd"}))
        requests.get(f"{client.url}/languages")
        process.send_signal(signal.SIGTERM)
        time.sleep(0.5)
    assert json.load(last.getresponse()) == {"success": True}
    said = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and "1 corrected" in said
    assert [*tmp_path.glob("run/wandb/*/*.wandb")]
    assert not leaks(KEY, tmp_path / "run", said) and not leaks("secret", tmp_path / "run", said)
