"""What was made of the data, for the user to check."""

from nas.data.description import DataInfo
from nas.system.wording import counted, listed
from search_spaces.documents import Value

EXAMPLES = 5
_BRIEF_CLASSES = 20


class SplitSummary(Value):
    origin: str
    counts: tuple[int, ...] | None
    """By class. None where the split has not been opened."""


class LeftOut(Value):
    reason: str
    count: int
    examples: tuple[str, ...]


class GroupSummary(Value):
    """Of the groups of more than one image."""

    origin: str
    count: int
    images: int
    largest: int
    examples: tuple[tuple[str, ...], ...]

    @property
    def sentence(self) -> str:
        if not self.count:
            return f"No images share a source, {self.origin}."
        return (
            f"{counted(self.images, 'image')} are in {counted(self.count, 'group')} of up to {self.largest:,} that "
            f"share a source, {self.origin}. No split that is made here parts a group."
        )


class DataSummary(Value):
    data: DataInfo
    labels: str
    splits: dict[str, SplitSummary]
    groups: GroupSummary | None = None
    """None for the built-in sets, which keep their splits."""
    left_out: tuple[LeftOut, ...] = ()
    notes: tuple[str, ...] = ()

    def brief(self) -> list[str]:
        counts = self.splits["train"].counts or ()
        classes = [f"{name} ({count:,})" for name, count in zip(self.data.classes, counts, strict=True)]
        more = f", and {len(classes) - _BRIEF_CLASSES:,} more" * (len(classes) > _BRIEF_CLASSES)
        return [
            f"Classes and their training images, labelled by {self.labels}: "
            f"{', '.join(classes[:_BRIEF_CLASSES])}{more}.",
            *self.split_lines(),
            *([self.groups.sentence] if self.groups and self.groups.count else []),
            *self.remarks(examples=1),
        ]

    def split_lines(self) -> list[str]:
        return [
            f"{name.capitalize()}: {counted(sum(split.counts), 'image') + ' ' if split.counts else ''}"
            f"from {split.origin}."
            for name, split in self.splits.items()
        ]

    def remarks(self, examples: int = EXAMPLES) -> list[str]:
        lines = [
            f"Left out ({each.reason}): {counted(each.count, 'image')}, such as {', '.join(each.examples[:examples])}."
            for each in self.left_out
        ]
        for name, split in self.splits.items():
            if missing := [
                each for each, count in zip(self.data.classes, split.counts or (), strict=False) if not count
            ]:
                lines.append(f"The {name} split has no image of {listed(missing)}.")
        if scale := self.data.scale:
            lines.append(f"Pixels that are not bytes are scaled: {scale.black:g} is black, and {scale.white:g} white.")
        return [*lines, *self.notes]
