"""OpenCV's face models. They come as ONNX files with no settings, so those are stated here."""

from pathlib import Path

from viva._models.onnx_recipe import OnnxRecipe

# Where both networks were trained to see the eyes, the nose and the corners of the mouth.
_ALIGNED = {
    "crop": {"width": 112, "height": 112},
    "landmarks": [
        [38.2946, 51.6963],
        [73.5318, 51.5014],
        [56.0252, 71.7366],
        [41.5493, 92.3655],
        [70.7299, 92.2041],
    ],
}


# By hub id. Each file is relative to its repository.
FACE_MODELS = {
    "opencv/face_detection_yunet": OnnxRecipe(
        Path("face_detection_yunet_2023mar.onnx"),
        "input",
        {
            "task": "face_detection",
            "preprocessing": {"max_long_side": 640},
            "max_overlap": 0.3,
            # OpenCV's own default of 0.9 misses most faces of a crowd.
            "thresholds": {"floor": 0.6, "default": 0.8},
        },
    ),
    "opencv/face_recognition_sface": OnnxRecipe(
        Path("face_recognition_sface_2021dec.onnx"),
        "data",
        {
            "task": "face_recognition",
            "preprocessing": _ALIGNED | {"mean": [0] * 3, "std": [1 / 255] * 3},
            "dimensions": 128,
            "thresholds": {"floor": 0, "default": 0.363},
        },
    ),
    "opencv/facial_expression_recognition": OnnxRecipe(
        Path("facial_expression_recognition_mobilefacenet_2022july.onnx"),
        "data",
        {
            "task": "emotion",
            "preprocessing": _ALIGNED | {"mean": [0.5] * 3, "std": [0.5] * 3},
            "labels": ["angry", "disgust", "fearful", "happy", "neutral", "sad", "surprised"],
            "scoring": "softmax",
            "thresholds": {"floor": 0},
        },
    ),
}
