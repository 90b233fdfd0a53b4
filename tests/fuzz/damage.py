"""The ways in which a file goes bad. Each edits a bytearray, as a `random.Random` decides."""

_EXTREMES = [0, 1, 2, 7, 8, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1]
_WORDS = [
    *(b"\n", b"\r", b"\0", b'"', b",", b";", b"\t", b" ", b"#", b"-", b":", b"/", b"..", b"{0..9}"),
    *(b"nan", b"inf", b"1e999", b"9" * 30, b"\xef\xbb\xbf", "²".encode(), "\u2028".encode()),
    *(b"\xff\xd9", b"\xff\xd0", b"\xff\xc0", b"\xff\xda", b"\0\0\1"),
]


def damaged(data, rng):
    """A copy of `data` with one to four flaws."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 2, 4])):
        if data:
            rng.choice(_FLAWS)(data, _place(data, rng), rng)
    return bytes(data)


def _place(data, rng):
    """Headers and tables lie at either end, so the ends get more than their share."""
    near_an_end = min(int(rng.expovariate(1 / rng.choice([30, 300]))), len(data) - 1)
    return rng.choice([near_an_end, len(data) - 1 - near_an_end, rng.randrange(len(data))])


def _length(rng):
    return rng.randint(1, rng.choice([4, 32, 512]))


def _flip_a_bit(data, at, rng):
    data[at] ^= 1 << rng.randrange(8)


def _set_a_number(data, at, rng):
    size = rng.choice([1, 2, 4])
    number = rng.choice(_EXTREMES) % 256**size
    data[at : at + size] = number.to_bytes(size, rng.choice(["big", "little"]))


def _overwrite(data, at, rng):
    size = min(_length(rng), len(data) - at)
    data[at : at + size] = rng.choice([rng.randbytes(size), bytes(size), b"\xff" * size])


def _cut(data, at, rng):
    del data[at:]


def _drop(data, at, rng):
    del data[at : at + _length(rng)]


def _repeat(data, at, rng):
    start = rng.randrange(len(data))
    data[at:at] = data[start : start + _length(rng)]


def _insert_a_word(data, at, rng):
    data[at : at + rng.randrange(3)] = rng.choice(_WORDS)


# Most flaws keep the length, since a shift spoils all that follows and is found at once.
_FLAWS = [*[_flip_a_bit, _set_a_number] * 3, _overwrite, _cut, _drop, _repeat, _insert_a_word]
