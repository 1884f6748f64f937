"""A real server against its own engine: the wait, the throughput, and its memory over time."""

import argparse
import http.client
import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks.harness import Row, publish, race, seconds
from knnmt_exp import pipeline
from knnmt_exp.compute.runtime import resolve
from knnmt_exp.engine.engine import Engine

CLIENTS = 16
Post = Callable[..., None]


@contextmanager
def served(store: Path, threads: str) -> Iterator[tuple[Post, psutil.Process]]:
    """A copy of the store, since corrections change it."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(store, Path(folder, "store"))
        job = ["stage=serve", "store=store", "serve.port=0", f"runtime.threads={threads}"]
        command = [sys.executable, "-m", "knnmt_exp", *job]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
            assert server.stderr
            try:
                found = (re.search(r"Listening on http://(\S+)", line) for line in server.stderr)
                address = next(filter(None, found))[1]
                threading.Thread(target=server.stderr.read, daemon=True).start()
                yield partial(post, address), psutil.Process(server.pid)
            finally:
                server.terminate()
                server.wait()


def post(address: str, q: str | list[str], s: str | None = None) -> None:
    with closing(http.client.HTTPConnection(address)) as connection:
        body = json.dumps({"q": q, "s": s, "source": "en", "target": "de"})
        connection.request("POST", "/suggest" if s else "/translate", body)
        if (reply := connection.getresponse()).status != 200:
            raise RuntimeError(reply.read().decode())


def together(ask: Post, *columns: Sequence[str | None]) -> None:
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(ask, *columns))


def waits(engine: Engine, ask: Post, lines: list[str]) -> Row:
    """The two take turns, sentence by sentence."""
    times = [
        (seconds(partial(engine.translate, [line])), seconds(partial(ask, line))) for line in lines
    ]
    own, through_http = (1e3 * statistics.median(each) for each in zip(*times, strict=True))
    name = "one client's median wait, ms"
    return {"measure": name, "engine": own, "server": through_http, "ratio": through_http / own}


def throughput(engine: Engine, ask: Post, lines: list[str], rounds: int) -> Row:
    contestants = {
        "engine": partial(engine.translate, lines),
        "server": partial(together, ask, lines),
    }
    rates = {name: len(lines) / time for name, time in race(contestants, rounds).items()}
    name = f"sentences a second: one list, and {CLIENTS} clients"
    return {"measure": name, **rates, "ratio": rates["server"] / rates["engine"]}


def memory(ask: Post, server: psutil.Process, lines: list[str], requests: int) -> Iterator[Row]:
    """Each request is a new run of up to six words. One in fifty is a correction."""
    chance, step = random.Random(1), requests // 5

    def phrase() -> str:
        words = chance.choice(lines).split()
        start = chance.randrange(len(words))
        return " ".join(words[start : start + chance.randint(2, 6)])

    for done in range(step, requests + 1, step):
        texts = [phrase() for _ in range(step)]
        together(ask, texts, [None if n % 50 else f"{text} neu" for n, text in enumerate(texts)])
        yield {
            "requests": done,
            "resident MB": server.memory_info().rss / 1e6,
            "open files": server.num_fds(),
            "threads": server.num_threads(),
        }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.server", description=__doc__)
    add = parser.add_argument
    add("store", type=Path, help="from English to German")
    add("text", type=Path, help="a sentence a line")
    add("--sentences", type=int, default=500, help="for the throughput; 0 leaves out the timings")
    add("--alone", type=int, default=50, help="sentences for the wait")
    add("--rounds", type=int, default=3)
    add("--requests", type=int, default=5_000, help="for the memory; 0 leaves it out")
    add("--threads", default="auto")
    add("--out", type=Path, default=Path("outputs/benchmarks/server.md"))
    given, tables = parser.parse_args(), []
    lines = list(filter(str.strip, given.text.read_text("utf-8").splitlines()))
    settings = pipeline.Settings.from_dict(
        {"store": given.store, "runtime": {"threads": given.threads}}
    )
    pipeline.set_up_process(settings.runtime)
    with served(given.store, given.threads) as (ask, server):
        if given.sentences:
            engine = pipeline.engine(settings)
            engine.translate(lines[-8:])
            ask(lines[-8:])
            wait = waits(engine, ask, lines[: given.alone])
            tables.append([wait, throughput(engine, ask, lines[: given.sentences], given.rounds)])
        if given.requests:
            tables.append(list(memory(ask, server, lines, given.requests)))
    publish(given.out, f"stage=serve with {given.store.name}", resolve(settings.runtime), *tables)


if __name__ == "__main__":
    main()
