"""Why this PyTorch cannot use an NVIDIA GPU, and which build can."""

import torch

from nas.system.nvidia_cards import Card

# The oldest compute capability that each CUDA's builds of PyTorch have kernels for, and the oldest driver.
_CUDA_12_CARD, _CUDA_12_DRIVER = (5, 0), 525
_CUDA_13_CARD, _CUDA_13_DRIVER = (7, 5), 580
_CUDA_13_ONLY_CARD = (10, 0)


def explain_unusable(card: Card | None) -> str:
    """The cause and the cure, in whole sentences."""
    built_for = f"CUDA {torch.version.cuda}" if torch.version.cuda else "ROCm" if torch.version.hip else "the CPU only"
    build = f"PyTorch {torch.__version__} is built for {built_for}"
    if card is None:
        return (
            f"{build}, and no NVIDIA driver shows that GPU. In a container, pass the GPU in (--nv or --gpus). "
            "Another maker's GPU needs PyTorch's ROCm or XPU build."
        )
    major, minor = card.capability
    found = f"The GPU is {card.name}, of compute capability {major}.{minor}, with driver {card.driver}"
    return f"{found}, and {build}. {_cure(card)}"


def _cure(card: Card) -> str:
    driver, installed = int(card.driver.partition(".")[0]), (torch.version.cuda or "").partition(".")[0]
    if card.capability < _CUDA_12_CARD:
        return "No PyTorch that this program runs on supports so old a card."
    if driver < (needed := _CUDA_13_DRIVER if card.capability >= _CUDA_13_ONLY_CARD else _CUDA_12_DRIVER):
        return f"The driver is too old: update it to {needed} or later."
    wanted = "13.0" if card.capability >= _CUDA_13_CARD and driver >= _CUDA_13_DRIVER else "12.6"
    if (installed == "13" and wanted == "13.0") or (
        torch.version.cuda == "12.6" and card.capability < _CUDA_13_ONLY_CARD
    ):
        return "That build suits it, so see with nvidia-smi whether the GPU is full, taken or faulty."
    return (
        f"Install torch and torchvision in their build for CUDA {wanted} (cu{wanted.replace('.', '')}), "
        "as pytorch.org/get-started/locally shows."
    )
