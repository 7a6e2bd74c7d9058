import hashlib
import pickle
import shutil
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from torchvision import datasets

import nas
from nas.data import download
from nas.data.catalog import CATALOG, Download
from nas.data.images import Images
from nas.files import cache_dir
from tests.image_sets import load, noise, write_parquet

PIXELS, LABELS = noise(20), np.arange(20) % 10


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    """A small CIFAR-10 on a mirror and an original host, both on loopback. Gives the paths asked for."""
    site, asked = tmp_path / "site", []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    for split in ("train", "test"):
        write_parquet(site / f"datasets/mirror/{split}-00000-of-00001.parquet", PIXELS, LABELS)
    (batches := tmp_path / "original/cifar-10-batches-py").mkdir(parents=True)
    batch = {"data": PIXELS.transpose(0, 3, 1, 2).reshape(20, -1), "labels": LABELS.tolist()}
    (batches / "batch").write_bytes(pickle.dumps(batch))
    (batches / "meta").write_bytes(pickle.dumps({"label_names": list(CATALOG["cifar10"].classes)}))
    for listed in ("train_list", "test_list"):
        monkeypatch.setattr(datasets.CIFAR10, listed, [["batch", md5(batches / "batch")]])
    monkeypatch.setattr(
        datasets.CIFAR10, "meta", {"filename": "meta", "key": "label_names", "md5": md5(batches / "meta")}
    )
    shutil.make_archive(site / "cifar", "gztar", batches.parent)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        small = replace(
            CATALOG["cifar10"],
            counts={"train": 20, "test": 20},
            fingerprints={"train": Images(PIXELS, LABELS, LABELS).fingerprint()},
            mirror="mirror",
            originals=(Download(f"{url}/cifar.tar.gz", f"md5:{md5(site / 'cifar.tar.gz')}"),),
        )
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setitem(CATALOG, "cifar10", small)
        yield asked
        server.shutdown()


def test_the_mirror_comes_first_and_only_once(hosts, cli):
    assert cli("fetch", "cifar10")[0] == 0
    assert all("mirror" in path for path in hosts)
    hosts.clear()
    assert load("cifar10").info.official
    assert not hosts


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
        write_parquet(path, noise(20, seed=1), LABELS)
    assert load("cifar10").info.official
    assert "/cifar.tar.gz" in hosts


def test_a_wrong_checksum_leaves_nothing_to_be_taken_for_data(hosts, tmp_path):
    shutil.rmtree(tmp_path / "site/datasets")
    (tmp_path / "site/cifar.tar.gz").write_bytes(b"something else")
    with pytest.raises(nas.InputError, match="MD5"):
        nas.fetch_data("cifar10")
    assert [path for path in cache_dir().iterdir() if path.suffix != ".lock"] == []


def test_what_a_killed_download_left_is_not_trusted(hosts):
    (staging := cache_dir() / ".cifar10.partial").mkdir(parents=True)
    (staging / "train-00000-of-00001.parquet").write_bytes(b"half")
    assert load("cifar10").info.official
    assert all("mirror" in path for path in hosts)


@pytest.mark.parametrize("listening", [False, True])
def test_without_an_answer_the_error_names_the_ways_out(monkeypatch, cli, tmp_path, listening):
    monkeypatch.setattr(download, "ANSWER_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        monkeypatch.setenv("HF_ENDPOINT", url := f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setitem(CATALOG, "cifar10", replace(CATALOG["cifar10"], originals=(Download(f"{url}/x"),)))
        status, output = cli("search")
    assert status == 2
    assert "--data-dir" in output
    assert "--dataset digits" in output
    assert not (tmp_path / "studies").exists()
