"""The 2×2 average pool as a reshape and a mean, which trains faster on a GPU."""

from torch import Tensor, nn


class MeanPool(nn.AvgPool2d):
    def __init__(self) -> None:
        super().__init__(2)

    def forward(self, features: Tensor) -> Tensor:
        if not self.training:
            return super().forward(features)
        batch, channels, height, width = features.shape
        whole = features.permute(0, 2, 3, 1)[:, : height - height % 2, : width - width % 2]
        return whole.reshape(batch, height // 2, 2, width // 2, 2, channels).mean((2, 4)).permute(0, 3, 1, 2)
