"""Videos with known sound, subtitles and closed captions."""

from pathlib import Path

import av
import numpy as np
from footage import ffmpeg

RATE = 16_000
SPOKEN = {
    "weather": "Heavy rain is expected along the coast tomorrow morning.",
    "senator": "The senator spoke about the price of medicine.",
    "football": "The home team won the football match by three goals.",
    "library": "A new library will open near the station in April.",
}


def samples_of(path):
    """As FFmpeg's own tool decodes a whole file."""
    raw = ffmpeg("-i", path, f"-af aresample={RATE}:ochl=mono:rematrix_maxval=1 -f f32le -")
    return np.frombuffer(raw, np.float32)


def utterance(name):
    return samples_of(Path(__file__).parent / "speech" / f"{name}.opus")


def speech(seconds, **starts):
    """Silence, with each named sentence from its time on."""
    samples = np.zeros(seconds * RATE, np.float32)
    for name, start in starts.items():
        words = utterance(name)
        samples[int(start * RATE) :][: len(words)] = words
    return samples


def make_film(path, samples=None, *, seconds=None, rate=10, options=""):
    """A blank picture, as long as the sound if there is any."""
    seconds = seconds or len(samples) / RATE
    sound = "" if samples is None else f"-f f32le -ar {RATE} -ac 1 -i -"
    ffmpeg(
        f"-f lavfi -i color=size=32x32:rate={rate}:duration={seconds} {sound} -g 20 -threads 1",
        options or "-c:v libx264 -preset ultrafast -c:a flac",
        Path(path),
        stdin=b"" if samples is None else samples.astype(np.float32).tobytes(),
    )
    return Path(path)


def _clock(seconds, point):
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}".replace(".", point)


def srt(cues):
    return "".join(
        f"{n}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{text}\n\n"
        for n, (start, end, text) in enumerate(cues, 1)
    )


def vtt(cues):
    return "WEBVTT\n\n" + "".join(
        f"{_clock(start, '.')} --> {_clock(end, '.')}\n{text}\n\n" for start, end, text in cues
    )


def ass(cues):
    events = "".join(
        f"Dialogue: 0,{_clock(start, '.')[1:-1]},{_clock(end, '.')[1:-1]},Default,,0,0,0,,"
        + text.replace("\n", r"\N")
        + "\n"
        for start, end, text in cues
    )
    return (
        "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
        f"Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n{events}"
    )


# The commands of CEA-608.
LOAD, ROLL_UP, ERASE, RETURN, SHOW, BOTTOM_ROW = (bytes([0x14, code]) for code in b" %,-/p")


def add_captions(source, path, script, field=0):
    """Copies an MP4 of H.264 or HEVC. `script` has the bytes that go with a frame, by its number."""
    with av.open(source) as old, av.open(path, "w") as new:
        stream = old.streams.video[0]
        copy = new.add_stream_from_template(stream)
        header = b"\x06" if stream.codec_context.name == "h264" else b"\x4e\x01"
        for packet in old.demux(stream):
            if not packet.size:
                continue
            said = script.get(round(packet.pts * stream.time_base * stream.average_rate), b"")
            captioned = av.Packet(_caption_unit(header, said, field) + bytes(packet))
            for name in ("pts", "dts", "duration", "time_base", "is_keyframe"):
                setattr(captioned, name, getattr(packet, name))
            captioned.stream = copy
            new.mux(captioned)
    return path


def _caption_unit(header, said, field):
    odd = bytes(b | (b.bit_count() % 2 == 0) << 7 for b in said + b"\0" * (2 - len(said) % 2))
    triples = b"".join(bytes([0xFC | field]) + odd[i : i + 2] for i in range(0, len(odd), 2))
    payload = b"\xb5\0\x31GA94\3" + bytes([0x40 | len(odd) // 2, 0xFF]) + triples + b"\xff"
    unit = header + bytes([4, len(payload)]) + payload + b"\x80"
    return len(unit).to_bytes(4) + unit
