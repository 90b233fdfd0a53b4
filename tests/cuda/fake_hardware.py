"""NVDEC and nvJPEG for the simulated GPU: the CPU's decoders, with their results on the card."""

import io
from types import SimpleNamespace

import av
import numpy as np
from PIL import Image

from framefeed.decode.video.container import Container
from tests.cuda import simulator

_SURFACES = {"yuv420p": "nv12", "yuv420p10le": "p010le", "yuv444p10le": "yuv444p10msble"}


class CudaFrame:
    """As FFmpeg gives it: written on the default stream, and reused as soon as it is dropped."""

    format = av.VideoFormat("cuda")

    def __init__(self, frame):
        self._frame, self.sw_format = frame, av.VideoFormat(_SURFACES[frame.format.name])
        dtype, shift = (np.uint8, 0) if frame.format.name == "yuv420p" else (np.uint16, 6)
        y, u, v = (
            np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] << shift
            for plane in frame.planes
        )
        self._memory = np.zeros((len(y) + len(u), 256), dtype)
        self._memory[: len(y), : y.shape[1]] = y
        self._memory[len(y) :, : 2 * u.shape[1]] = np.dstack([u, v]).reshape(len(u), -1)
        start, pitch = self._memory.ctypes.data, self._memory.strides[0]
        self.planes = [
            SimpleNamespace(buffer_ptr=start + row * pitch, line_size=pitch, height=h, width=w)
            for row, (h, w) in ((0, y.shape), (len(y), u.shape))
        ]
        with simulator.use_stream(simulator.DEFAULT):
            simulator.allocate(self, start, self._memory.nbytes, home=None).use()

    def __getattr__(self, name):
        return getattr(self._frame, name)


class Nvdec:
    """Fails once it has taken `patience` packets."""

    def __init__(self, monkeypatch):
        self.opened, self.packets, self.patience = [], 0, float("inf")
        real_open, open_decoder, nvdec = av.open, Container.open_decoder, self
        accelerated = set()

        def open_file(*arguments, hwaccel=None, **options):
            demuxer = real_open(*arguments, **options)
            if hwaccel:
                self.opened.append(hwaccel)
                accelerated.add(demuxer)
            return demuxer

        class Decoder:
            def __init__(self, decoder):
                vars(self)["decoder"] = decoder

            def __getattr__(self, name):
                return getattr(self.decoder, name)

            def __setattr__(self, name, value):
                setattr(self.decoder, name, value)

            def decode(self, packet):
                nvdec.packets += 1
                if nvdec.packets > nvdec.patience:
                    raise av.error.InvalidDataError(1, "Invalid data")
                return [CudaFrame(frame) for frame in self.decoder.decode(packet)]

        def open_either(container, **options):
            decoder = open_decoder(container, **options)
            return Decoder(decoder) if container.demuxer in accelerated else decoder

        monkeypatch.setattr(av, "open", open_file)
        monkeypatch.setattr(Container, "open_decoder", open_either)


class Nvimgcodec:
    """The part of nvImageCodec 0.9 that framefeed uses. It has no progressive decoder."""

    ColorSpec = SimpleNamespace(SRGB="srgb")
    BackendKind = SimpleNamespace(HW_GPU_ONLY=1, GPU_ONLY=2, HYBRID_CPU_GPU=3)
    Backend, DecodeParams = int, SimpleNamespace

    def __init__(self):
        self.decoders, self.shapes = 0, []

    def Region(self, start_y, start_x, end_y, end_x):
        return np.s_[start_y:end_y, start_x:end_x]

    def CodeStream(self, data, region=None):
        return SimpleNamespace(
            data=data,
            region=region,
            get_sub_code_stream=lambda region: self.CodeStream(data, region),
        )

    def Decoder(self, device_id, max_num_cpu_threads, backends, options):
        self.decoders += 1
        return self

    def decode(self, code, *, params, cuda_stream):
        assert not params.apply_exif_orientation
        assert cuda_stream == simulator.current_stream().cuda_stream
        image = Image.open(io.BytesIO(code.data))
        if image.info.get("progressive"):
            return None
        pixels = np.array(np.asarray(image.convert("RGB"))[code.region or ...])
        if code.region and pixels.shape[1] < image.width:
            pixels[:, -1] = 0  # Old versions spoil the rim.
        self.shapes.append(pixels.shape)
        return _Image(pixels)


class _Image:
    def __init__(self, pixels):
        self._pixels, self.__cuda_array_interface__ = pixels, pixels.__array_interface__
        stream = simulator.current_stream()
        simulator.allocate(self, pixels.ctypes.data, pixels.nbytes, stream).use()
