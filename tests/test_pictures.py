import struct
import subprocess
import sys
import zlib
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from drawing import Car, portrait, road, scene
from roadsight import Query, RoadsightError
from roadsight.errors import UnreadableError
from roadsight.footage.stills import encode, read_picture

CAR = portrait("red")


@pytest.mark.parametrize("name, mode", [
    ("a.jpg", "RGB"), ("cmyk.jpg", "CMYK"), ("a.png", "P"), ("a.webp", "RGB"), ("a.avif", "RGB"),
    ("a.heic", "RGB"), ("a.tif", "RGB"), ("a.bmp", "RGB"), ("машина 车.png", "RGBA"),
])  # fmt: skip
def test_every_format_gives_the_same_picture_and_the_same_hit(case, tmp_path, name, mode):
    Image.fromarray(CAR).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name, quality=90)
    assert np.abs(read_picture(tmp_path / name).astype(int) - CAR).mean() < 5
    assert case.search(Query([case.probe(tmp_path / name)]))[0].sighting.colour == "red"


@pytest.mark.parametrize("name", ["a.jpg", "a.heic", "a.avif", "a.webp", "a.tif"])
def test_exif_rotation_is_applied_once(tmp_path, name):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(CAR)).save(tmp_path / name, exif=exif.tobytes(), quality=90)
    assert np.abs(read_picture(tmp_path / name).astype(int) - CAR).mean() < 5


def test_transparency_is_white_and_sixteen_bits_are_scaled(tmp_path):
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    Image.fromarray(np.uint16([[0, 32768, 65535]])).save(tmp_path / "deep.png")
    assert read_picture(tmp_path / "clear.png").min() == 255
    assert read_picture(tmp_path / "deep.png")[0, :, 0].tolist() == [0, 128, 255]


def test_the_vehicle_is_found_in_a_phone_screenshot(case):
    screen = np.full((1400, 640, 3), 250, np.uint8)
    screen[:60], screen[500:860] = 20, scene([Car("blue", parked=0.3, width=0.4)])
    probe = case.probe(encode(screen, "PNG"))
    assert 500 < probe.box[1] < 860 and case.search(Query([probe]))[0].sighting.colour == "blue"


def test_a_probe_with_no_vehicle_says_so(case):
    assert case.probe(encode(road((640, 360)))).vehicles == ()


def test_a_probe_that_is_no_picture_is_named(case, tmp_path):
    (tmp_path / "letter.jpg").write_text("Dear Sir")
    with pytest.raises(RoadsightError, match=r"letter\.jpg: it is not a JPEG"):
        case.probe(tmp_path / "letter.jpg")


def test_too_many_probes_are_refused(case, red_car):
    with pytest.raises(RoadsightError, match="at most 1,000 probes"):
        Query([case.probe(red_car, crop=True)] * 1001)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_a_picture_or_a_frame_past_the_limit_is_refused_under_a_cap_on_memory(tmp_path):
    small = encode(CAR, "PNG")
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + small[24:29]
    (tmp_path / "huge.png").write_bytes(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])
    (tmp_path / "huge.mp4").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 Ip A1:1 C420jpeg\nFRAME\n" + bytes(999))
    capped = ["sh", "-c", 'ulimit -d 1000000; exec "$@"', "sh", sys.executable, "-m", "roadsight"]
    done = subprocess.run(
        [*capped, "index", tmp_path / "case", *tmp_path.glob("huge.*"), "--fast"], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert (
        "huge.png: it has more than 250,000,000 pixels" in done.stderr
        and "huge.mp4: its frames are 16000 x 16000" in done.stderr
    )


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "BMP"]), st.integers(0, 400), st.binary(max_size=3))
def test_a_mangled_picture_is_read_or_refused(form, place, noise):
    Image.fromarray(CAR[:24, :24]).save(buffer := BytesIO(), form)
    data = buffer.getvalue()
    try:
        assert read_picture(data[:place] + noise + data[place + 2 :]).shape[2] == 3
    except UnreadableError as error:
        assert str(error)
