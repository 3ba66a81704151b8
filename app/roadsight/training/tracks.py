"""Turns unlabelled video into identities: each track's views are one vehicle."""

from pathlib import Path

from roadsight.evaluation.layouts import Labelled, named_crops
from roadsight.footage.discovery import discover
from roadsight.footage.survey import survey
from roadsight.networks.detector import Detector
from roadsight.scan.stretch import scan_stretch
from roadsight.training.recipe import DataSet

SMALLEST_VIEW = 32  # pixels


def track_crops(data: DataSet, work: Path) -> list[Labelled]:
    folder = data.crops_folder(work)
    if not folder.exists():
        (partial := folder.with_suffix(".partial")).mkdir(parents=True, exist_ok=True)
        detector, vehicle = Detector(work / "detector-int8.onnx", threads=0), 0
        for camera, video in enumerate(found.path for found in discover([data.path]) if found.kind == "video"):
            for stretch in survey(video).stretches:
                for track in scan_stretch(video, stretch, detector).tracks:
                    if track.convincing and max(track.shots[0].box[2:]) >= SMALLEST_VIEW:
                        vehicle += 1
                        for number, shot in enumerate(track.shots):
                            (partial / f"{vehicle}_c{camera}_{number}.jpg").write_bytes(shot.jpeg)
        partial.rename(folder)
    return named_crops(folder)
