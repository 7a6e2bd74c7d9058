import hashlib
import os
import pickle
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from torchvision import datasets

import nas
from nas.data import transfer
from nas.data.catalog import CATALOG, Download
from nas.data.images import Images
from nas.system.files import cache_dir
from tests.conftest import require_program
from tests.image_sets import load, noise, write_parquet

PIXELS, LABELS = noise(100), np.arange(100) % 10
TRAIN, TEST = (f"/datasets/mirror/{split}-00000-of-00001.parquet" for split in ("train", "test"))
ARCHIVE = "/cifar.tar.gz"
CHUNK = 2**16


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """Serves a folder, with ranges. Each GET first uses up one of the faults that are listed for its path."""

    def do_HEAD(self):
        if not self.next_fault("HEAD"):
            self.answer(200)

    def do_GET(self):
        host = self.server
        host.asked.append((self.path, self.headers["Range"]))
        host.tokens.add(self.headers["Authorization"])
        fault, path = self.next_fault(self.path), host.site / self.path[1:]
        if fault == "hang up":
            return
        if isinstance(fault, tuple) or not path.exists():
            self.answer(*fault or [404])
            return
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and host.has_ranges else 0
        rest = path.read_bytes()[start:]
        self.answer(416 if not rest else 206 if start else 200, {"Content-Length": len(rest)})
        self.wfile.write(rest[:CHUNK] if fault == "drop" else rest)

    def next_fault(self, key):
        return (self.server.faults.get(key) or [None]).pop(0)

    def answer(self, status, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(site, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as host:
        host.site, host.asked, host.tokens, host.faults, host.has_ranges = site, [], set(), {}, True
        host.url = f"http{'s' * bool(tls)}://127.0.0.1:{host.server_port}"
        if tls:
            host.socket = tls.wrap_socket(host.socket, server_side=True)
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield host
        finally:
            host.shutdown()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that a download would have slept."""
    slept = []
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(transfer, "FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(transfer, "time", SimpleNamespace(sleep=slept.append))
    return slept


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    """A small CIFAR-10 on a mirror and an original host, both on loopback."""
    site = tmp_path / "site"
    for split in ("train", "test"):
        write_parquet(site / f"datasets/mirror/{split}-00000-of-00001.parquet", PIXELS, LABELS)
    (batches := tmp_path / "original/cifar-10-batches-py").mkdir(parents=True)
    batch = {"data": PIXELS.transpose(0, 3, 1, 2).reshape(100, -1), "labels": LABELS.tolist()}
    (batches / "batch").write_bytes(pickle.dumps(batch))
    (batches / "meta").write_bytes(pickle.dumps({"label_names": list(CATALOG["cifar10"].classes)}))
    for listed in ("train_list", "test_list"):
        monkeypatch.setattr(datasets.CIFAR10, listed, [["batch", md5(batches / "batch")]])
    monkeypatch.setattr(
        datasets.CIFAR10, "meta", {"filename": "meta", "key": "label_names", "md5": md5(batches / "meta")}
    )
    shutil.make_archive(site / "cifar", "gztar", batches.parent)

    with serving(site) as mirror, serving(site) as original:
        small = replace(
            CATALOG["cifar10"],
            counts={"train": 100, "test": 100},
            fingerprints={"train": Images.of(PIXELS, LABELS, LABELS).fingerprint()},
            mirror="mirror",
            originals=(Download(original.url + ARCHIVE, f"md5:{md5(site / 'cifar.tar.gz')}"),),
        )
        monkeypatch.setenv("HF_ENDPOINT", mirror.url)
        monkeypatch.setitem(CATALOG, "cifar10", small)
        yield SimpleNamespace(mirror=mirror, original=original)


def test_the_mirror_comes_first_and_only_once(hosts, cli):
    assert cli("fetch", "cifar10")[0] == 0
    assert load("cifar10").info.official
    assert (hosts.mirror.asked, hosts.original.asked) == ([(TRAIN, None), (TEST, None)], [])


def test_an_empty_folder_is_no_download(hosts, tmp_path):
    (tmp_path / "data/cifar10").mkdir(parents=True)
    assert len(list(nas.fetch_data("cifar10", data_dir="data").glob("*.parquet"))) == 2


def test_a_download_reports_its_progress(hosts):
    class Watcher(nas.Progress):
        def advance(self, task, done, total):
            tasks.add(task)

    tasks = set()
    nas.fetch_data("cifar10", progress=Watcher())
    assert "Downloading train-00000-of-00001.parquet" in tasks


@pytest.mark.parametrize("fault", ["missing", "cut off", "other images"])
def test_a_bad_mirror_gives_way_to_the_original_host(hosts, tmp_path, fault):
    path = tmp_path / "site/datasets/mirror/train-00000-of-00001.parquet"
    if fault == "missing":
        path.unlink()
    elif fault == "cut off":
        path.write_bytes(path.read_bytes()[:999])
    else:
        write_parquet(path, noise(100, seed=1), LABELS)
    assert load("cifar10").info.official
    assert hosts.original.asked == [(ARCHIVE, None)]
    assert [path.name for path in (cache_dir() / "cifar10").iterdir()] == ["cifar-10-batches-py"]


def test_a_wrong_checksum_leaves_nothing_to_be_taken_for_data(hosts, tmp_path):
    shutil.rmtree(tmp_path / "site/datasets")
    (tmp_path / "site/cifar.tar.gz").write_bytes(b"something else")
    with pytest.raises(nas.InputError, match="MD5"):
        nas.fetch_data("cifar10")
    assert [path for path in cache_dir().rglob("*") if path.is_file() and path.stat().st_size] == []


@pytest.mark.parametrize("suffix", ["", ".part"])
def test_damaged_leftovers_are_downloaded_again(hosts, suffix):
    (staging := cache_dir() / ".cifar10.partial/mirror").mkdir(parents=True)
    (staging / f"train-00000-of-00001.parquet{suffix}").write_bytes(bytes(CHUNK))
    assert load("cifar10").info.official
    assert hosts.mirror.asked[-2:] == [(TRAIN, None), (TEST, None)]
    assert not hosts.original.asked


def test_a_file_that_was_whole_but_not_yet_renamed_is_kept(hosts):
    (staging := cache_dir() / ".cifar10.partial/mirror").mkdir(parents=True)
    size = (staging / "train-00000-of-00001.parquet.part").write_bytes((hosts.mirror.site / TRAIN[1:]).read_bytes())
    nas.fetch_data("cifar10")
    assert hosts.mirror.asked == [(TRAIN, f"bytes={size}-"), (TEST, None)]


@pytest.mark.parametrize(("source", "path"), [("mirror", TRAIN), ("original", ARCHIVE)])
def test_a_dropped_connection_is_resumed_for_as_long_as_it_gains(hosts, monkeypatch, source, path):
    monkeypatch.setattr(transfer, "MAX_RETRIES", 1)
    hosts.mirror.faults[TRAIN] = [(404,)]
    (host := getattr(hosts, source)).faults[path] = ["drop"] * 3
    assert load("cifar10").info.official
    assert host.asked[:4] == [(path, None), *((path, f"bytes={count * CHUNK}-") for count in (1, 2, 3))]


def test_a_server_without_ranges_starts_the_file_again(hosts):
    hosts.mirror.has_ranges, hosts.mirror.faults[TRAIN] = False, ["drop"]
    folder = nas.fetch_data("cifar10")
    assert md5(folder / "train-00000-of-00001.parquet") == md5(hosts.mirror.site / TRAIN[1:])


def test_a_server_that_never_gets_further_is_given_up(hosts):
    hosts.mirror.has_ranges, hosts.mirror.faults[TRAIN] = False, ["drop"] * 99
    nas.fetch_data("cifar10")
    assert len(hosts.mirror.asked) == transfer.MAX_RETRIES + 1


def test_a_busy_server_is_waited_for_as_long_as_it_asks(hosts, pauses):
    date = formatdate(time.time() + 100, usegmt=True)
    waits = [(429, {"Retry-After": 7}), (503, {"Retry-After": date}), (503, {"Retry-After": "soon"}), "hang up"]
    hosts.mirror.faults = {"HEAD": ["hang up"], TEST: waits}
    nas.fetch_data("cifar10")
    assert pauses == [7, pytest.approx(100, abs=20), 0.04, 0.08]
    assert hosts.mirror.asked == [(TRAIN, None)] + [(TEST, None)] * 5


def test_the_next_command_goes_on_where_a_failed_one_ended(hosts):
    hosts.mirror.faults[TEST], hosts.original.faults[ARCHIVE] = ["drop", (429, {"Retry-After": 7200})], [(503,)] * 99
    with pytest.raises(nas.InputError, match=r"429, and asked to wait 2.0 h.*503.*is kept"):
        nas.fetch_data("cifar10")
    hosts.mirror.asked.clear()
    assert load("cifar10").info.official
    assert hosts.mirror.asked == [(TEST, f"bytes={CHUNK}-")]
    assert not (cache_dir() / ".cifar10.partial").exists()


def test_only_the_hub_gets_the_token(hosts, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_s3cr\n")
    hosts.mirror.faults = {TRAIN: [(302, {"Location": hosts.original.url + TRAIN})], TEST: [(404,)]}
    nas.fetch_data("cifar10")
    assert hosts.original.asked == [(TRAIN, None), (ARCHIVE, None)]
    assert (hosts.mirror.tokens, hosts.original.tokens) == ({"Bearer hf_s3cr"}, {None})


@pytest.mark.parametrize(("token", "cause"), [("hf_s3cr\nmore", "HF_TOKEN holds"), ("hf_s3cr", "refuses the token")])
def test_a_bad_token_is_named_but_not_shown(hosts, monkeypatch, cli, token, cause):
    monkeypatch.setenv("HF_TOKEN", token)
    hosts.mirror.faults[TRAIN] = [(401,)]
    _, output = cli("fetch", "cifar10")
    assert cause in " ".join(output.split())
    assert "s3cr" not in output


def test_a_certificate_error_says_so_and_its_cure_works(hosts, monkeypatch, tmp_path):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([require_program("openssl"), *request.split()], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain("cert", "key")
    hosts.original.faults[ARCHIVE] = [(404,)]
    with serving(hosts.mirror.site, tls) as secure:
        monkeypatch.setenv("HF_ENDPOINT", secure.url)
        with pytest.raises(nas.InputError, match=r"certificate is not trusted: self.signed.*REQUESTS_CA_BUNDLE"):
            nas.fetch_data("cifar10")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert"))
        nas.fetch_data("cifar10")
        assert len(secure.asked) == 2


@pytest.mark.parametrize("umask", [0o002, 0o077])
@pytest.mark.parametrize("mirror_faults", [[], [(404,)]], ids=["mirror", "original"])
def test_everything_in_the_cache_follows_the_umask(hosts, umask, mirror_faults):
    hosts.mirror.faults[TRAIN] = list(mirror_faults)
    before = os.umask(umask)
    try:
        load("cifar10")
    finally:
        os.umask(before)
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in cache_dir().rglob("*")}
    assert modes == {(True, 0o777 & ~umask), (False, 0o666 & ~umask)}


def test_cifar100_has_its_official_class_names():
    classes = CATALOG["cifar100"].classes
    assert (len(set(classes)), classes[26]) == (100, "crab")
    assert list(classes) == sorted(classes)


@pytest.mark.parametrize("listening", [False, True])
def test_without_an_answer_the_error_names_the_ways_out(monkeypatch, cli, tmp_path, listening):
    monkeypatch.setattr(transfer, "ANSWER_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        monkeypatch.setenv("HF_ENDPOINT", url := f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setitem(CATALOG, "cifar10", replace(CATALOG["cifar10"], originals=(Download(f"{url}/x"),)))
        status, output = cli("search")
    assert status == 2
    assert ("no answer" if listening else "no connection") in output
    assert "--data-dir" in output
    assert "--dataset digits" in output
    assert not (tmp_path / "studies").exists()
