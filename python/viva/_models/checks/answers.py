"""What each default must answer.

A model whose own weights the tests run is held to the numbers that it gave there. The others have
run only as copies, or never, and are held only to what any sound model of their kind would say.
"""

import difflib
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from viva._models.checks import pictures
from viva._models.checks.portraits import FACE_BOX, PEOPLE, portrait
from viva._models.checks.trial import Check, Trial, expect
from viva._models.ocr import TEXT_FINDER, TEXT_READER
from viva._values import Detection

# Made with Piper's voice en_US-ljspeech-medium.
_SPEECH = Path(__file__).with_name("speech.opus")
_SPOKEN = "Heavy rain is expected along the coast tomorrow morning."


def _overlap(box: Iterable[float], other: Iterable[float]) -> float:
    """Intersection over union."""
    a, b = (np.reshape(list(corners), (2, 2)) for corners in (box, other))
    shared = np.clip(np.minimum(a[1], b[1]) - np.maximum(a[0], b[0]), 0, None).prod()
    return float(shared / ((a[1] - a[0]).prod() + (b[1] - b[0]).prod() - shared))


def _rounded(numbers: Iterable[float], digits: int = 2) -> list[float]:
    return [round(float(number), digits) for number in numbers]


def _listed(found: Sequence[Detection]) -> str:
    described = [f"{d.label!r} ({d.score:.2f}) at {_rounded(d.box)}" for d in found[:4]]
    return ", ".join(described + ["and more"] * (len(found) > 4)) or "nothing"


def _is_like(text: str, truth: str) -> bool:
    return difflib.SequenceMatcher(None, text.lower(), truth.lower()).ratio() >= 0.8


def _finds_things(trial: Trial, call: str, *, count: int, overlap: float) -> None:
    [found] = trial.on_pictures(call, pictures.things())
    seen = {
        label
        for label, box in pictures.THINGS.items()
        if any(d.label == label and _overlap(d.box, box) >= overlap for d in found)
    }
    things = ", ".join(f"{label!r} at {_rounded(box)}" for label, box in pictures.THINGS.items())
    expect(len(seen) >= count, f"{count} of {things}", _listed(found))


def _classifies(trial: Trial) -> None:
    known = {"street sign": 0.97, "wall clock": 0.82, "orange": 0.24}
    shown = pictures.stop_sign(), pictures.clock(), pictures.orange()
    answers = trial.on_pictures("image_classification(frame, min_score => 0.01)", *shown)
    for (label, score), found in zip(known.items(), answers, strict=True):
        holds = any(d.label == label and abs(d.score - score) <= 0.05 for d in found)
        got = ", ".join(f"{d.label!r} ({d.score:.2f})" for d in found[:3])
        expect(holds, f"{label!r} ({score})", got)


def _embeds(trial: Trial, start: Sequence[float]) -> None:
    """`start` is what `transformers` gives."""
    [vector] = trial.on_pictures("embedding(frame)", pictures.orange())
    got = vector[: len(start)]
    holds = len(got) == len(start) and np.allclose(got, start, rtol=0, atol=0.005)
    expect(holds, f"an orange's vector to begin with {list(start)}", _rounded(got, 3))


def _matches_sentences(trial: Trial, cosines: Sequence[Sequence[float]]) -> None:
    both = "[similarity(frame, 'An orange'), similarity(frame, 'A STOP sign')]"
    got = trial.on_pictures(both, pictures.orange(), pictures.stop_sign())
    expect(
        np.allclose(got, cosines, rtol=0, atol=0.01),
        f"cosines of {cosines} between two pictures and their names",
        [_rounded(row, 3) for row in got],
    )


def _answers(trial: Trial) -> None:
    trial.show(pictures.orange())
    for call, answer in {
        "ask(frame, 'Is there an orange?')": True,
        "ask(frame, 'Is there a dog?')": False,
        "ask(frame, 'What colour is the fruit?', choices => ['blue', 'green', 'orange'])": "orange",
        "caption(frame, 'What fruit is this? Answer in one word.')": "Orange.",
    }.items():
        [got] = trial.values_of(call)
        expect(got == answer, f"{answer!r} from {call} of an orange", repr(got))


def _finds_faces(trial: Trial) -> None:
    *faces, none = trial.on_pictures(
        "face_detection(frame)", *(portrait(person) for person in PEOPLE), pictures.stop_sign()
    )
    for found in faces:
        holds = len(found) == 1 and _overlap(found[0].box, FACE_BOX) >= 0.5
        expect(holds, f"one face at {list(FACE_BOX)}", _listed(found))
    expect(not none, "no face on a road sign", _listed(none))


def _tells_faces_apart(trial: Trial) -> None:
    first = [portrait(person) for person in PEOPLE]
    second = [portrait(person, "grin", zoom=0.85, tilt=-0.12) for person in PEOPLE]
    vectors = trial.on_pictures("face_embedding(frame)", *first, *second)
    missing = sum(vector is None for vector in vectors)
    expect(not missing, f"a vector for each of {len(vectors)} faces", f"none for {missing}")
    cosines = np.array(vectors[: len(PEOPLE)]) @ np.array(vectors[len(PEOPLE) :]).T
    same = np.eye(len(PEOPLE), dtype=bool)
    own, others = cosines[same], cosines[~same]
    expect(
        own.mean() >= others.mean() + 0.15 and others.max() <= 0.8,
        "cosines of at most 0.8 between people, and a mean 0.15 higher within each person",
        f"{_rounded(others)} between and {_rounded(own)} within",
    )


def _sees_grins(trial: Trial) -> None:
    grins = [portrait(person, "grin", zoom) for person in PEOPLE for zoom in (1, 1.3)]
    frowns = [portrait(person, "frown", zoom) for person in PEOPLE for zoom in (1, 1.3)]
    labels = trial.on_pictures("emotion_detection(frame)[1].label", *grins, *frowns)
    of_grins, of_frowns = labels[: len(grins)], labels[len(grins) :]
    expect(
        of_grins.count("happy") > of_frowns.count("happy"),
        "'happy' for more grins than frowns",
        f"{of_grins} for the grins and {of_frowns} for the frowns",
    )


def _finds_text(trial: Trial) -> None:
    picture, boxes = pictures.notice()
    [found] = trial.on_pictures("ocr(frame)", picture)
    holds = len(found) == len(boxes) and all(
        _overlap(line.box, box) >= 0.4 for line, box in zip(found, boxes, strict=True)
    )
    expect(holds, f"text at {[_rounded(box) for box in boxes]}", [_rounded(d.box) for d in found])


def _reads(trial: Trial) -> None:
    [found] = trial.on_pictures("ocr(frame)", pictures.notice()[0])
    read, printed = " ".join(line.label for line in found), " ".join(pictures.LINES)
    expect(_is_like(read, printed), repr(printed), repr(read))


def _hears(trial: Trial) -> None:
    trial.ingest([_SPEECH])
    sentences = trial.values_of("get_sentence_segment(frame)")
    heard = " ".join(dict.fromkeys(filter(None, sentences)))
    expect(_is_like(heard, _SPOKEN), repr(_SPOKEN), repr(heard[:100]))


# By hub id.
CHECKS = {
    "facebook/detr-resnet-50": Check(
        partial(
            _finds_things, call="object_detection(frame, min_score => 0.9)", count=3, overlap=0.85
        )
    ),
    "ustc-community/dfine-nano-coco": Check(
        partial(
            _finds_things, call="object_detection(frame, min_score => 0.25)", count=2, overlap=0.5
        )
    ),
    "timm/resnet18.a1_in1k": Check(_classifies),
    "google/siglip2-base-patch16-224": Check(
        partial(_matches_sentences, cosines=[[0.172, 0.043], [0.035, 0.174]])
    ),
    "facebook/dinov2-small": Check(
        partial(_embeds, start=[-0.047, -0.011, 0.057, -0.049, 0.096, -0.039, 0.029, 0.013])
    ),
    "opencv/face_detection_yunet": Check(_finds_faces, partner="face_recognition"),
    "opencv/face_recognition_sface": Check(_tells_faces_apart, partner="face_detection"),
    "opencv/facial_expression_recognition": Check(_sees_grins, partner="face_detection"),
    TEXT_FINDER: Check(_finds_text, partner="ocr"),
    TEXT_READER: Check(_reads, partner="text_detection"),
    "openai/whisper-base": Check(_hears),
    "google/owlvit-base-patch32": Check(
        partial(
            _finds_things, call=f"find(frame, {list(pictures.THINGS)}, 0.15)", count=3, overlap=0.75
        )
    ),
    "HuggingFaceTB/SmolVLM-256M-Instruct": Check(_answers),
}
