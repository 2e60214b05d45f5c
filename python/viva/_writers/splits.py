"""Which videos of a training set are held out for validation."""

import random
from collections import Counter
from collections.abc import Mapping

from viva._errors import QueryError

_SHUFFLES = 20


def hold_out(
    images: Counter[str], classes: Mapping[str, set[str]], share: float, seed: int
) -> set[str]:
    """Choose whole videos for validation, which together have about `share` of the images.

    `classes` are, for each video, the folders that its images go into. Both sides get each.
    """
    if share == 0:
        return set()
    if len(images) < 2:
        raise QueryError(
            "the split is by video, and these rows lie in one; add videos, or pass validation=0"
        )
    rng = random.Random(seed)
    every = set().union(*classes.values())
    lacking = every
    partial: set[str] = set()
    for _ in range(_SHUFFLES):
        chosen = _split(rng.sample(sorted(images), len(images)), images, classes, share)
        held = set().union(*(classes[video] for video in chosen))
        if held == every:
            return chosen
        if not partial and _are_numbered_alike(every, held):
            partial = chosen
        lacking = min(lacking, every - held, key=len)
    if not partial:
        raise _one_sided(lacking)
    return partial


def check_classes(train: set[str], val: set[str]) -> None:
    """Raises unless a loader gives each class of `val` the number that it has in `train`."""
    if not _are_numbered_alike(train, val):
        raise _one_sided(train ^ val)


def _are_numbered_alike(train: set[str], val: set[str]) -> bool:
    """Loaders number the classes of a part by the sorted names of its folders."""
    return sorted(val) == sorted(train)[: len(val)]


def _one_sided(classes: set[str]) -> QueryError:
    return QueryError(
        f"no split by video was found that has {', '.join(sorted(classes)[:5])} on both sides, so a "
        "loader would number the classes of train and val differently; add videos, leave those "
        "rows out, or pass validation=0"
    )


def _split(
    videos: list[str], images: Counter[str], classes: Mapping[str, set[str]], share: float
) -> set[str]:
    """One greedy split. It prefers earlier videos, and leaves each class a video to train on."""
    left = Counter(name for video in videos for name in classes[video])
    wanted = share * images.total()
    chosen: set[str] = set()
    held: set[str] = set()

    def take(video: str) -> None:
        nonlocal wanted
        if video not in chosen and all(left[name] > 1 for name in classes[video]):
            chosen.add(video)
            held.update(classes[video])
            left.subtract(classes[video])
            wanted -= images[video]

    # First a video for each class, if need be one that is too large; then up to the share.
    fitting = [video for video in videos if images[video] < 2 * wanted]
    for video in [*fitting, *sorted(videos, key=images.__getitem__)]:
        if not classes[video] <= held:
            take(video)
    for video in videos:
        if images[video] < 2 * wanted:
            take(video)
    return chosen
