"""Whether data is what a study searched on, split by split."""

import base64
from dataclasses import replace

import numpy as np

from nas.data.images import Images, digest_of
from nas.data.splits import Data, SearchSplits
from nas.storage.studies.records import SplitsRecord
from nas.storage.studies.snapshot import Study


def record_splits(splits: SearchSplits) -> SplitsRecord:
    held_back = np.concatenate([splits.select.digests, splits.confirm.digests])
    return SplitsRecord(
        members={name: _members(part) for name, part in splits._asdict().items()},
        held_back=base64.b64encode(held_back.astype("<i8").tobytes()).decode(),
    )


def split_changes(study: Study, data: Data, splits: SearchSplits) -> list[str]:
    """What differs beyond the training images as a whole, which the study's settings cover."""
    if study.splits:
        return [
            f"the images to {name} on: {_compare(study.splits.members[name][0], len(part))}"
            for name, part in splits._asdict().items()
            if study.splits.members[name] != _members(part)
        ]
    # Format 1 has no such record. It knew no groups, and its scores say how many images it selected on.
    scores = (trial.outcome.score for trial in study.trials if trial.outcome and trial.outcome.score)
    if (score := next(scores, None)) and score.counts != splits.select.counts(len(score.counts)):
        return [f"the images to select on: {_compare(sum(score.counts), len(splits.select))}"]
    parted = replace(data, train=_ungrouped(data.train), validation=data.validation and _ungrouped(data.validation))
    if score and list(map(_members, parted.search_splits())) != list(map(_members, splits)):
        return ["its splits part images of one source, which now stay together unless you give --groups none"]
    return []


def has_selected_on(study: Study, data: Data, test: Images) -> bool:
    """Whether any of the test images may be among those on which the study chose its networks."""
    if study.splits:
        return bool(np.isin(test.digests, np.frombuffer(base64.b64decode(study.splits.held_back), "<i8")).any())
    then, now = study.settings.data, data.info
    is_other_set = then.name != now.name and then.classes != now.classes
    if not (then.balanced and now.balanced) or is_other_set or then.fingerprint == now.fingerprint:
        return False
    # Format 1 does not say which images it held back, so only a test set that has stayed the same is safe.
    has_groups = data.summary.groups and data.summary.groups.count
    is_resized = then.shape != now.shape and then.images == now.images and not (now.scale or has_groups)
    return then.classes != now.classes or not (data.has_own_test or is_resized)


def _members(images: Images) -> tuple[int, int]:
    return len(images), digest_of(images.labels.astype("<i8").tobytes() + images.digests.astype("<i8").tobytes())


def _ungrouped(images: Images) -> Images:
    return replace(images, groups=images.digests)


def _compare(then: int, now: int) -> str:
    return f"{then:,} in the study, {now:,} now" if then != now else f"{then:,} in the study, and others now"
