"""Confusion matrices, and the images that a run gets most wrong."""

import base64
import io
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.metrics import confusion_matrix

import nas
from nas.models.classifier import logits_of
from nas.reporting.contents import make_report
from nas.reporting.figures.network import most_confused
from tests.conftest import FIXTURES, TINY
from tests.image_sets import noise
from tests.reporting.conftest import settled
from tests.studies import read


def open_run(page):
    page.locator("#views").get_by_role("radio", name="Retrained").first.check()
    page.locator("#view-tables tbody tr").first.click()
    return settled(page)


def test_the_matrix_and_the_images_are_those_of_the_saved_model(digits, open_page):
    nas.run_search(**TINY, trials=1)
    done = nas.run_retrain(pins=True, epochs=0.3)
    test = digits.read_test().images
    logits = logits_of(nas.load(next(iter(done.runs))), test.pixels)
    page = open_run(open_page(done.report.read_text()))

    wrong, right = (
        np.array(each["z"], float) for each in page.eval_on_selector("#mistakes .plot", "plot => plot.data")
    )
    assert (np.fmax(wrong, right) == confusion_matrix(test.labels, logits.argmax(1))).all()

    losses = torch.nn.functional.cross_entropy(logits, torch.from_numpy(test.labels), reduction="none")
    worst = [at for at in losses.argsort(descending=True).tolist() if logits[at].argmax() != test.labels[at]][:12]
    pictures = page.locator(".pictures img")
    said = pictures.evaluate_all("all => all.map(each => each.alt)")
    assert said == [f"{test.labels[at]}, taken for {logits[at].argmax()}" for at in worst]
    strip = Image.open(io.BytesIO(base64.b64decode(pictures.first.get_attribute("src").partition(",")[2])))
    assert (np.asarray(strip) == np.hstack(test.pixels[worst])).all()


def test_a_users_images_are_embedded_only_on_request_and_without_reading_the_data(cli, open_page):
    np.savez("own.npz", x=noise(100, 16)[:, :, :12, 0], y=list("abcd") * 25)
    nas.run_search(**TINY | {"dataset": "own.npz"}, trials=1)
    done = nas.run_retrain(pins=True, epochs=0.3)
    Path("own.npz").unlink()
    (picture,) = next(iter(done.runs)).glob("mistakes-*.png")
    embedded = base64.b64encode(picture.read_bytes()).decode()

    assert embedded not in done.report.read_text()
    assert "--embed-images" in open_run(open_page(done.report.read_text())).inner_text("#mistakes")
    assert cli("report", "--embed-images")[0] == 0
    assert open_run(open_page(done.report.read_text())).locator(f"img[src$='{embedded}']").count() > 5
    assert embedded not in nas.write_report().read_text()

    picture.unlink()
    assert "not inside the study's" in open_run(open_page(nas.write_report(embed_images=True).read_text())).inner_text(
        "#mistakes"
    )


def test_a_run_of_format_1_shows_what_it_has(open_page):
    shutil.copytree(FIXTURES / "format-1" / "study", "studies/fixture")
    page = open_run(open_page(read()))
    assert "no confusion matrix" in page.inner_text("#mistakes")
    assert page.locator("#mistakes tbody tr").count() == len(read().runs[0].classes)
    assert page.locator("#weights figure").count() > 0
    assert any(each.name.startswith("weights") for each in make_report(read()).exhibits())


def test_of_many_classes_the_matrix_has_the_most_confused():
    shown = most_confused(Counter({(900, 500): 9, **{(label, label + 1): 1 for label in range(100)}}), 1000)
    assert len(shown) == 20 and shown[-2:] == [500, 900]
