"""Prints OpenCV's best face in each of two pictures, and their similarity: MODELS ONE OTHER."""

import json
import sys

import cv2

models, *files = sys.argv[1:]
recognizer = cv2.FaceRecognizerSF.create(f"{models}/opencv--face_recognition_sface/model.onnx", "")
faces, embeddings = [], []
for pixels in map(cv2.imread, files):
    height, width, _ = pixels.shape
    graph = f"{models}/opencv--face_detection_yunet/model.onnx"
    face = cv2.FaceDetectorYN.create(graph, "", (width, height), 0.8, 0.3).detect(pixels)[1][0]
    left, top, across, down = (face[:4] / [width, height, width, height]).tolist()
    faces.append([float(face[-1]), left, top, left + across, top + down])
    embeddings.append(recognizer.feature(recognizer.alignCrop(pixels, face)).copy())
print(json.dumps({"faces": faces, "similarity": recognizer.match(*embeddings)}))
