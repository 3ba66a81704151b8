"""The same traffic must give the same vehicles at the same times, however it was recorded."""

import struct
from fractions import Fraction
from itertools import islice

import av
import cv2
import numpy as np
import pytest

from conftest import FAST, sightings
from drawing import SIZE, TRAFFIC, scene, write_video
from roadsight import Case
from roadsight.boxes import iou
from roadsight.footage import survey
from roadsight.footage.video import read_frames, shown_times

EVEN = np.arange(150) / 25


def recorded(**how):
    return lambda path: write_video(path, **how)


def joined(*parts):
    """Transport streams laid end to end, as a recorder that restarts its encoder writes them."""
    return lambda path: path.write_bytes(
        b"".join(write_video(path, form="mpegts", **part).read_bytes() for part in parts)
    )


def sound_first(container):
    stream = container.add_stream("aac", 8000, layout="mono")
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 48000), np.float32), "fltp", "mono")
    silence.sample_rate = 8000
    return lambda: container.mux(stream.encode(silence) + stream.encode(None))


def data_first(container):
    container.add_data_stream("bin_data")


def woven(picture, seconds):
    picture[1::2] = scene(TRAFFIC, seconds + 0.02)[1::2]
    return picture


def raw_packets(path, codec):
    form = {"libx264": "h264", "libx265": "hevc"}[codec]
    with av.open(
        write_video(path, codec=codec, form=form, options={"bf": "0", "tune": "zerolatency"}), format=form
    ) as raw:
        return [(bytes(packet), packet.is_keyframe) for packet in raw.demux() if packet.size]


def ip_camera(tag, codec):
    def write(path):
        chunks = [struct.pack("<4sIII", tag, *SIZE, 0)]
        for number, (payload, key) in enumerate(raw_packets(path, codec)):
            clock = (2**32 - 3000 + 40 * number) % 2**32
            chunks += [
                struct.pack("<4sIII", b"HXVF", len(payload), clock, 2 - key),
                payload,
                struct.pack("<4sIII", b"HXAF", 4, clock, 0),
                bytes(4),
            ]
        path.write_bytes(b"".join(chunks))

    return write


def dahua(path):
    date, frames = (24 << 26) | (3 << 22) | (5 << 17) | (14 << 12), []
    for number, (payload, key) in enumerate(raw_packets(path, "libx264")):
        extension = bytes([0x80, 0, SIZE[0] // 8, SIZE[1] // 8, 0x81, 0, 8, 25])
        length = 24 + len(extension) + len(payload) + 8
        head = struct.pack(
            "<4s4BIIIHBB",
            b"DHAV",
            0xFD if key else 0xFC,
            0,
            0,
            0,
            number,
            length,
            date + number // 25,
            40 * number,
            len(extension),
            0,
        )
        frames += [head, extension, payload, b"dhav", struct.pack("<I", length)]
    path.write_bytes(b"".join(frames))


def wrong_duration(path):
    data = write_video(path).read_bytes()
    place = data.index(b"\x44\x89\x88") + 3
    path.write_bytes(data[:place] + struct.pack(">d", 1500) + data[place + 8 :])


def titled_in_chinese(path):
    """Many recorders write their tags in GBK, which is not valid UTF-8."""
    write_video(
        path,
        before=lambda container: container.metadata.update(title="GATE"),
        prepare=lambda stream: stream.metadata.update(handler_name="GATE"),
    )
    data = path.read_bytes()
    assert data.count(b"GATE") == 2
    path.write_bytes(data.replace(b"GATE", "东门".encode("gbk")))


RECORDINGS = {
    "h264.mp4": recorded(),
    "h264.MOV": recorded(form="mov"),
    "h264.avi": recorded(),
    "h264.ts": recorded(),
    "hevc.mkv": recorded(codec="libx265"),
    "hevc-ten-bit.mp4": recorded(codec="libx265", pixels="yuv420p10le"),
    "mpeg4.avi": recorded(codec="mpeg4", options={"bf": "2"}),
    "mpeg4.asf": recorded(codec="mpeg4"),
    "mjpeg.avi": recorded(codec="mjpeg", pixels="yuvj420p"),
    "mpeg2.mpg": recorded(codec="mpeg2video", options={"bf": "2"}),
    "program-stream.mp4": recorded(form="vob"),
    "no-ending": recorded(form="matroska"),
    "raw.h264": recorded(form="h264", rate=10),
    "raw.265": recorded(form="hevc", codec="libx265", rate=10),
    "raw_FR10.mjpeg": recorded(form="mjpeg", codec="mjpeg", pixels="yuvj420p", rate=10),
    "cif.mp4": recorded(
        size=(352, 288), prepare=lambda stream: setattr(stream.cctx, "sample_aspect_ratio", Fraction(16, 11))
    ),
    "uhd.mp4": recorded(size=(3840, 2160), rate=3, options={"preset": "ultrafast"}),
    "one-a-second.mp4": recorded(rate=1),
    "sixty-a-second.mp4": recorded(rate=60),
    "variable.mkv": recorded(
        times=np.r_[0, np.cumsum(np.random.default_rng(0).permutation([0.02, 0.04, 0.15] * 28))].round(3)
    ),
    "starts-late.ts": recorded(stamps=EVEN + 5000),
    "wraps.ts": recorded(stamps=EVEN + 2**33 / 90000 - 3),
    "jumps-back.ts": joined(
        {"times": EVEN[:75], "stamps": EVEN[:75] + 900}, {"times": EVEN[75:], "stamps": EVEN[75:] + 10}
    ),
    "changes-size.ts": joined(
        {"times": EVEN[:75], "stamps": EVEN[:75] + 1},
        {"times": EVEN[75:], "stamps": EVEN[75:] + 1, "size": (1280, 720)},
    ),
    "wrong-duration.mkv": wrong_duration,
    "gbk-tags.mp4": titled_in_chinese,
    "rotated.mp4": recorded(
        alter=lambda picture, _: np.rot90(picture), prepare=lambda stream: stream.set_display_rotation(-90)
    ),
    "upside-down.mp4": recorded(
        alter=lambda picture, _: np.rot90(picture, 2), prepare=lambda stream: stream.set_display_rotation(180)
    ),
    "interlaced.ts": recorded(alter=woven, options={"x264-params": "tff=1"}),
    "sound-first.mp4": recorded(before=sound_first),
    "data-first.ts": recorded(before=data_first),
    "camera.264": ip_camera(b"HXVS", "libx264"),
    "camera.265": ip_camera(b"HXVT", "libx265"),
    "recorder.dav": dahua,
}


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for name, write in RECORDINGS.items():
        (folder / "footage" / name).mkdir(parents=True)
        write(folder / "footage" / name / name)
    with Case.open(folder / "case", create=True) as opened:
        assert opened.index([folder / "footage"], FAST).failures == []
        yield opened


def source_called(case, name):
    return next(source for source in case.footage().sources.values() if source.path.endswith(name))


def red_centre(picture):
    columns = np.nonzero(picture[..., 0].astype(int) - picture[..., 1] > 90)[1]
    return (columns.min() + columns.max()) / 2 / picture.shape[1]


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_same_traffic_gives_the_same_vehicles(case, name):
    found = sightings(case, cameras=[name])
    assert [(seen.colour, seen.direction) for seen in found] == [("red", "right"), ("blue", "left")]
    for seen, car in zip(found, TRAFFIC, strict=True):
        seconds, picture = case.frame(seen.source, seen.seconds)
        assert seconds == seen.seconds
        assert picture.shape[1] / picture.shape[0] == pytest.approx(16 / 9, abs=0.01)
        assert iou(np.array([seen.box]), np.array([car.box(seconds, picture.shape[1::-1])])) > 0.6
        shot = cv2.imdecode(np.frombuffer(case.best_shot(seen.id), np.uint8), cv2.IMREAD_COLOR)
        assert shot.shape[1] == pytest.approx(seen.box[2], abs=1.5)
    assert found[0].source.duration == pytest.approx(6, abs=0.16)


@pytest.mark.parametrize("name", RECORDINGS)
def test_times_are_right_to_one_frame_however_the_video_is_cut(case, name, monkeypatch):
    monkeypatch.setattr(survey, "FIRST_STRETCH", 1)
    monkeypatch.setattr(survey, "STRETCH", 1)
    path, checked = case.file_of(source_called(case, name)), 0
    stretches = survey.survey(path).stretches
    assert len(stretches) > 1 or name == "one-a-second.mp4"
    for stretch in stretches:
        wanted = shown_times(stretch)[::2]
        frames = list(read_frames(path, stretch, wanted))
        assert [frame.seconds for frame in frames] == wanted.tolist()
        for frame in (frame for frame in frames if 1 <= frame.seconds <= 2.8):
            # The car moves 0.016 of the picture in a twenty-fifth of a second, so this is half a frame.
            assert red_centre(frame.picture) == pytest.approx(red_centre(scene(TRAFFIC, frame.seconds)), abs=0.008)
            checked += 1
    assert checked


@pytest.mark.parametrize("name", [name for name in RECORDINGS if name not in ("changes-size.ts", "uhd.mp4")])
def test_a_clip_holds_the_recorded_pixels(case, name, tmp_path):
    seen = sightings(case, cameras=[name])[1]
    clip, _ = case.export_footage(seen.id, tmp_path / "clip.mkv")
    stretch, recorded_frame = survey.survey(clip).stretches[0], case.frame(seen.source, seen.seconds)[1]
    frames = list(read_frames(clip, stretch, shown_times(stretch)))
    assert any(np.array_equal(frame.picture, recorded_frame) for frame in frames)
    assert len(frames) >= len(shown_times(stretch)) - 8  # an open group's first frames need the group before


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_seek_gives_the_frame_that_playing_through_does(case, name):
    source = source_called(case, name)
    for seconds, picture in islice(case.frames(source, 0), 1, None, max(2, round(source.rate * 1.48))):
        assert np.array_equal(case.frame(source, seconds)[1], picture)


def test_stepping_visits_every_frame_both_ways(case):
    source = source_called(case, "h264.mp4")
    assert [round(case.frame(source, 2.0, step)[0], 3) for step in (-1, 0, 1)] == [1.96, 2.0, 2.04]
    assert case.frame(source, 0, -1)[0] == 0
    assert len(list(case.frames(source, 5))) == 25


def test_a_raw_streams_rate_says_where_it_came_from(case):
    origins = {name: source_called(case, name).rate_origin for name in ("raw.h264", "raw_FR10.mjpeg", "h264.mp4")}
    assert origins == {"raw.h264": "stream", "raw_FR10.mjpeg": "name", "h264.mp4": ""}
