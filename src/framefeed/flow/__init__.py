"""Dense optical flow, its pictures and its files."""

from framefeed.flow.flo import read_flo, write_flo
from framefeed.flow.function import optical_flow
from framefeed.flow.wheel import flow_to_rgb

__all__ = ["flow_to_rgb", "optical_flow", "read_flo", "write_flo"]
