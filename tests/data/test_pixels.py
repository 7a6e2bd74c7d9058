import json
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import onnx
import pytest
from PIL import Image

import nas
from nas.data.decoding import Item, decode
from search_spaces.errors import InputError
from search_spaces.shapes import Shape
from tests.conftest import FIXTURES
from tests.image_sets import load, noise, save


def decoded(*paths, size=16):
    return decode([Item(str(path), path) for path in paths], Shape.rgb(size))


def write_deep(path, values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    as_tiff = partial(imagecodecs.tiff_encode, photometric="rgb" if values.ndim == 3 else None)
    Path(path).write_bytes((imagecodecs.png_encode if path.endswith("png") else as_tiff)(values))


def test_every_way_to_store_a_picture_decodes_alike(tmp_path):
    grey = noise(1, 24)[0, :16, :, 0]
    image, exif = Image.fromarray(grey), Image.Exif()
    exif[0x0112] = 6
    image.convert("RGB").save("rgb.png")
    image.save("grey.BMP")
    image.convert("P").save("palette.gif")
    image.convert("RGBA").save("alpha.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save("deep.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save("deep.tiff")
    image.transpose(Image.Transpose.ROTATE_90).save("turned.png", exif=exif)
    pixels, digests, *_ = decoded(*tmp_path.glob("[a-z]*.*"))
    assert len(pixels) == 7
    assert (pixels == pixels[0]).all()
    assert len(set(digests)) == 1


def test_transparent_pixels_are_white():
    for dtype in (np.uint8, np.uint16):
        assert (decode([Item("", np.zeros((8, 8, 4), dtype))], Shape.rgb(8)).pixels == 255).all()


@pytest.mark.parametrize(
    ("ending", "dtype", "black", "step", "colour"),
    [
        ("png", "uint16", 0, 4, False),
        ("png", "uint16", 1000, 16, False),
        ("png", "uint16", 0, 16, True),
        ("tif", "uint16", 0, 16, True),
        ("tif", "int16", -1000, 8, False),
        ("tif", "int32", 10**6, 1000, False),
        ("tif", "uint32", 2**31 - 9000, 100, False),
        ("tif", "float32", -3, 0.001, False),
        ("tif", "float64", 270, 0.1, False),
        ("tif", "float32", 0, 0.0001, True),
        ("npz", "uint16", 0, 16, True),
        ("npz", "float32", -128, 1, True),
    ],
)
def test_deep_pixels_keep_their_contrast_on_one_scale(ending, dtype, black, step, colour):
    pixels = noise(30, 16) if colour else noise(30, 16)[..., 0]
    pixels[::2] //= 4  # A class that is darker must stay so.
    values = (black + step * pixels.astype(float)).astype(dtype)
    np.savez("d.npz", x=values, y=np.arange(30) % 2)
    for n in range(30):
        save(f"bytes/{n % 2}/{n}.png", pixels[n])
        if ending != "npz":
            write_deep(f"d/{n % 2}/{n}.{ending}", values[n])
    for _ in ("decoded", "cached"):
        data = load("d.npz" if ending == "npz" else "d")
        assert data.info.fingerprint == load("bytes").info.fingerprint
        assert (data.info.scale.black, data.info.scale.white) == pytest.approx((black, black + 255 * step))


@pytest.mark.parametrize("padding", [np.nan, -32768e3, -3.4e38])
def test_stuck_pixels_and_padding_do_not_cost_the_contrast(padding):
    values = noise(20, 32)[..., 0].astype(np.float32) * 16
    values[:, 0, 0], values[::3, -2:] = 65535, padding
    np.savez("d.npz", x=values, y=np.arange(20) % 2)
    assert load("d.npz").train.pixels.std() > 70


def test_the_scale_goes_with_the_model():
    pixels = noise(24, 16)[..., 0]
    for n, split in enumerate(["train"] * 20 + ["test"] * 4):
        write_deep(f"d/{split}/{n % 2}/{n}.png", pixels[n].astype(np.uint16) * 2 + 1000)
    save("bytes.png", pixels[20])
    nas.run_retrain(archs=[FIXTURES / "small.json"], dataset="d", epochs=3, latency_batch=1, out="run")
    deep, plain, other = nas.classify("run", ["d/test/0/20.png", "bytes.png", "d/test/1/21.png"])
    assert deep.probability == plain.probability != other.probability
    metadata = {each.key: each.value for each in onnx.load(nas.export_onnx("run")).metadata_props}
    assert json.loads(metadata["pixel_scale"]) == {"black": 1000, "white": 1510}


@pytest.mark.parametrize(
    "exif",
    [b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0junk", b"Exif\0\0MM\0*\0\0\0\x08\0\x09\x01\x12\0\x63"],
)
@pytest.mark.parametrize("ending", ["jpg", "png", "webp"])
def test_malformed_exif_data_is_passed_over(exif, ending):
    image = Image.fromarray(noise(1)[0])
    image.save(f"clean.{ending}")
    image.save(f"odd.{ending}", exif=exif)
    assert len(set(decoded(f"clean.{ending}", f"odd.{ending}").digests)) == 1


def test_a_photo_is_turned_even_if_its_other_tags_cannot_be_written():
    # Orientation 6, and a resolution that is text.
    tags = b"\x01\x12\0\x03\0\0\0\x01\0\x06\0\0" + b"\x01\x1a\0\x02\0\0\0\x02a\0\0\0"
    image = Image.fromarray(noise(1)[0])
    image.save("upright.png")
    image.transpose(Image.Transpose.ROTATE_90).save("odd.png", exif=b"MM\0*\0\0\0\x08\0\x02" + tags + bytes(4))
    assert len(set(decoded("upright.png", "odd.png").digests)) == 1


def test_a_200_megapixel_photo_loads_and_a_larger_one_is_refused():
    Image.new("L", (16320, 12240), 90).save("photo.jpg")
    limit = Image.MAX_IMAGE_PIXELS
    assert (decoded("photo.jpg").pixels == 90).all()
    assert limit == Image.MAX_IMAGE_PIXELS
    Path("huge.pgm").write_bytes(b"P5 30000 30000 255\n")
    with pytest.raises(InputError, match=r"huge\.pgm.*300000000 pixels"):
        decoded("huge.pgm")


def test_a_broken_tiff_is_named():
    write_deep("whole.tif", noise(1)[0].astype(np.float32))
    Path("cut.tif").write_bytes(Path("whole.tif").read_bytes()[:100])
    with pytest.raises(InputError, match=r"Cannot read the image cut\.tif"):
        decoded("cut.tif")
