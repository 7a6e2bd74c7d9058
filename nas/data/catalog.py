"""The data sets that can be downloaded, and how to know the official ones."""

import os
from dataclasses import dataclass, field

DIGIT_CLASSES = tuple("0123456789")
NATIVE_SIZE = 32
DIGITS_SIZE = 16


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str | None = None


@dataclass(frozen=True)
class PublicData:
    name: str
    num_classes: int
    classes: tuple[str, ...]
    flips: bool
    counts: dict[str, int]
    columns: tuple[str, str]
    """Of the images and the labels, in the mirror's parquet files."""
    mirror: str
    originals: tuple[Download, ...]
    fingerprints: dict[str, str] = field(default_factory=dict)

    def mirror_downloads(self) -> tuple[Download, ...]:
        host = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        return tuple(Download(f"{host}/datasets/{self.mirror}/{s}-00000-of-00001.parquet") for s in self.counts)


_CIFAR_HOST = "https://www.cs.toronto.edu/~kriz"
_SVHN_HOST = "http://ufldl.stanford.edu/housenumbers"
# As in the original files. The mirror has "cra" for "crab".
_CIFAR100_CLASSES = (
    "apple", "aquarium_fish", "baby", "bear", "beaver", "bed", "bee", "beetle", "bicycle", "bottle", "bowl", "boy",
    "bridge", "bus", "butterfly", "camel", "can", "castle", "caterpillar", "cattle", "chair", "chimpanzee", "clock",
    "cloud", "cockroach", "couch", "crab", "crocodile", "cup", "dinosaur", "dolphin", "elephant", "flatfish", "forest",
    "fox", "girl", "hamster", "house", "kangaroo", "keyboard", "lamp", "lawn_mower", "leopard", "lion", "lizard",
    "lobster", "man", "maple_tree", "motorcycle", "mountain", "mouse", "mushroom", "oak_tree", "orange", "orchid",
    "otter", "palm_tree", "pear", "pickup_truck", "pine_tree", "plain", "plate", "poppy", "porcupine", "possum",
    "rabbit", "raccoon", "ray", "road", "rocket", "rose", "sea", "seal", "shark", "shrew", "skunk", "skyscraper",
    "snail", "snake", "spider", "squirrel", "streetcar", "sunflower", "sweet_pepper", "table", "tank", "telephone",
    "television", "tiger", "tractor", "train", "trout", "tulip", "turtle", "wardrobe", "whale", "willow_tree", "wolf",
    "woman", "worm",
)  # fmt: skip

CATALOG = {
    "cifar10": PublicData(
        name="cifar10",
        num_classes=10,
        classes=("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
        flips=True,
        counts={"train": 50_000, "test": 10_000},
        columns=("img", "label"),
        mirror="uoft-cs/cifar10/resolve/0b2714987fa478483af9968de7c934580d0bb9a2/plain_text",
        originals=(Download(f"{_CIFAR_HOST}/cifar-10-python.tar.gz", "md5:c58f30108f718f92721af3b95e74349a"),),
        fingerprints={
            "train": "d59acf989e068e709ce686cda292672c7b212c08d29d3d3e6d8c3aa99eba6a85",
            "test": "899683d46c3a8c66fd56e1af12202e69fe5a4517be10b0f68e04c78fe585c57c",
        },
    ),
    "cifar100": PublicData(
        name="cifar100",
        num_classes=100,
        classes=_CIFAR100_CLASSES,
        flips=True,
        counts={"train": 50_000, "test": 10_000},
        columns=("img", "fine_label"),
        mirror="uoft-cs/cifar100/resolve/aadb3af77e9048adbea6b47c21a81e47dd092ae5/cifar100",
        originals=(Download(f"{_CIFAR_HOST}/cifar-100-python.tar.gz", "md5:eb9058c3a382ffc7106e4002c42a8d85"),),
    ),
    "svhn": PublicData(
        name="svhn",
        num_classes=10,
        classes=DIGIT_CLASSES,
        flips=False,
        counts={"train": 73_257, "test": 26_032},
        columns=("image", "label"),
        mirror="ufldl-stanford/svhn/resolve/main/cropped_digits",
        originals=(
            Download(f"{_SVHN_HOST}/train_32x32.mat", "md5:e26dedcc434d2e4c54c9b2d4a06d8373"),
            Download(f"{_SVHN_HOST}/test_32x32.mat", "md5:eb5a983be6a315427106f1b164d9cef3"),
        ),
    ),
}

BUILT_IN = (*CATALOG, "digits")
LEARNT_EARLY = ("digits",)
"""The paper's networks are below 1% error on these after a quarter of a default rung."""
