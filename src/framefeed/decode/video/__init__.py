"""Exact frames from any video that FFmpeg reads, decoding no more than they need.

`scan` builds an `index`, which `cache` keeps. For each read, `source` has `schedule` choose the
packets, and a `cursor` decode them from a `container` into `pictures`.
"""
