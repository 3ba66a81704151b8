"""DETR finds the vehicles that a training set left unboxed."""

import json
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import DetrForObjectDetection

from roadsight.training.frames import frame_files, teacher_boxes, teacher_file
from roadsight.training.recipe import DataSet

TEACHER = "facebook/detr-resnet-50"
COCO_VEHICLES = [3, 4, 6, 8]
MEAN, SPREAD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
ROUND = 50  # frames a set, so that training can start on every set before the teacher has finished


@torch.inference_mode()
def teach(sets: list[DataSet], work: Path, device: torch.device) -> None:
    """Label each set's first `teach` frames, carrying on where an earlier run stopped."""
    queues = {}
    for data in sets:
        done = teacher_boxes(data, work)
        queues[data.name] = [f for f in frame_files(data, work)[: data.teach] if f.name not in done]
    if not any(queues.values()):
        return
    (work / "teacher").mkdir(parents=True, exist_ok=True)
    model = DetrForObjectDetection.from_pretrained(TEACHER).eval()
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for start in range(0, max(map(len, queues.values())), ROUND):
        with torch.autocast(device.type, torch.bfloat16):
            for data in sets:
                for file in queues[data.name][start : start + ROUND]:
                    with teacher_file(data, work).open("a") as out:
                        print(json.dumps([file.name, _vehicles(model, file, data, device)]), file=out)


def _vehicles(model: torch.nn.Module, file: Path, data: DataSet, device: torch.device) -> list[list[float]]:
    image = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert image is not None
    aspect = 1.6 if data.stretched else image.shape[1] / image.shape[0]
    height = ((480_000 if data.kind == "video" else 240_000) / aspect) ** 0.5
    image = cv2.resize(image, (round(height * aspect), round(height)), interpolation=cv2.INTER_AREA)
    output = model(torch.from_numpy((image / np.float32(255) - MEAN) / SPREAD)[None].permute(0, 3, 1, 2).to(device))
    scores = output.logits[0].float().softmax(-1)[:, COCO_VEHICLES].sum(-1, keepdim=True)
    centres, sizes = output.pred_boxes[0].float().split(2, dim=1)
    rows = torch.cat([centres - sizes / 2, centres + sizes / 2, scores], 1)[scores[:, 0] > 0.3]
    return [[round(value, 4) for value in row] for row in rows.tolist()]
