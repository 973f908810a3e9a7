"""Small pictures of spheroids, and the files in which microscopes save them.

Each writer takes pixels as (position, time, z, channel, y, x), 0.65 µm to a pixel and a day between time points.
"""

import struct
from xml.sax.saxutils import quoteattr

import cv2
import numpy as np
import tifffile

PIXEL_UM, DAY_S = 0.65, 86_400


def picture(seed, *, dark=False, blur=0.0, side=48):
    """A spheroid in brightfield or, if `dark`, in fluorescence. No two seeds give the same."""
    rng = np.random.default_rng(seed)
    disc = cv2.circle(np.zeros((side, side + 8), np.float32), (side // 2, side // 2), side // 5 + seed % 4, 1, -1)
    disc = cv2.GaussianBlur(disc, (0, 0), 0.6 + blur)
    return rng.normal(20 + 130 * disc if dark else 190 - 110 * disc, 2).clip(1, 255).astype(np.uint8)


def scan(n_positions=2, n_times=2, *, side=48):
    """Three z-planes, of which the middle one is sharp, of a dye and of brightfield."""
    shape = (n_positions, n_times, 3, 2)
    planes = [
        picture(seed, dark=channel == 0, blur=3 * abs(z - 1), side=side)
        for seed, (_, _, z, channel) in enumerate(np.ndindex(shape))
    ]
    return np.reshape(planes, (*shape, side, side + 8))


def write_ome_tiff(path, pixels, wells, channels):
    with tifffile.TiffWriter(path, ome=True) as file:
        for well, position in zip(wells, pixels, strict=True):
            sizes = {"PhysicalSizeX": PIXEL_UM, "PhysicalSizeY": PIXEL_UM, "TimeIncrement": DAY_S}
            told = {"axes": "TZCYX", "Name": well, "Channel": {"Name": channels}} | sizes
            file.write(position, photometric="minisblack", metadata=told)


def write_zarr(path, pixels, wells, channels, *, zarr_format=2):
    import zarr

    def describe(group, **told):
        group.attrs.update({"ome": told} if zarr_format == 3 else told)

    root = zarr.open_group(path, mode="w", zarr_format=zarr_format)
    describe(root, plate={"wells": [{"path": f"{well[0]}/{well[1:]}"} for well in wells]})
    axes = [{"name": "t", "type": "time", "unit": "hour"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    scale = [{"type": "scale", "scale": [24, 1, 1, PIXEL_UM, PIXEL_UM]}]
    for well, position in zip(wells, pixels, strict=True):
        group = root.require_group(well[0]).create_group(well[1:])
        describe(group, well={"images": [{"path": "0"}]})
        describe(
            image := group.create_group("0"),
            multiscales=[{"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": scale}]}],
            omero={"channels": [{"label": name} for name in channels]},
        )
        image.create_array("0", data=position.swapaxes(1, 2), chunks=(1, 1, 1, *position.shape[-2:]))


def write_czi(path, pixels, wells, channels):
    """Zeiss's library cannot write scenes' names or times, so they are added to its metadata afterwards."""
    from pylibCZIrw import czi

    with czi.create_czi(str(path)) as file:
        for scene, time, z, channel in np.ndindex(pixels.shape[:4]):
            at = {"T": time, "Z": z, "C": channel}
            file.write(pixels[scene, time, z, channel][..., None], location=(5000 * scene, 0), plane=at, scene=scene)
        file.write_metadata(channel_names=dict(enumerate(channels)), scale_x=PIXEL_UM / 1e6, scale_y=PIXEL_UM / 1e6)
    with czi.open_czi(str(path)) as file:
        xml = file.raw_metadata
    scenes = "".join(f'<Scene Index="{n}" Name="P1"><Shape Name="{well}"/></Scene>' for n, well in enumerate(wells))
    times = f"<T><Positions><Interval><Increment>{DAY_S}</Increment></Interval></Positions></T>"
    xml = xml.replace("<Dimensions>", f"<Dimensions><S><Scenes>{scenes}</Scenes></S>{times}", 1).encode()
    with path.open("r+b") as file:
        end = file.seek(0, 2)
        file.write(struct.pack("<16sqqii248x", b"ZISRAWMETADATA", 256 + len(xml), 256 + len(xml), len(xml), 0) + xml)
        file.seek(92)
        file.write(struct.pack("<q", end))


def write_lif(path, pixels, wells, channels):
    _, n_times, n_planes, n_channels, height, width = pixels.shape
    plane = height * width
    axes = [(1, width, (width - 1) * PIXEL_UM / 1e6, 1), (2, height, (height - 1) * PIXEL_UM / 1e6, width)]
    axes += [
        (3, n_planes, 1e-5, plane * n_channels),
        (4, n_times, (n_times - 1) * DAY_S, plane * n_channels * n_planes),
    ]
    image = "<Data><Image><ImageDescription><Channels>"
    for n in range(n_channels):
        image += '<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" NameOfMeasuredQuantity="" Min="0" '
        image += f'Max="255" Unit="" LUTName="Gray" IsLUTInverted="0" BytesInc="{n * plane}" BitInc="0"/>'
    image += "</Channels><Dimensions>"
    for axis, n, length, step in axes:
        image += f'<DimensionDescription DimID="{axis}" NumberOfElements="{n}" Origin="0" Length="{length}" '
        image += f'Unit="{"s" if axis == 4 else "m"}" BitInc="0" BytesInc="{step}"/>'
    image += "</Dimensions></ImageDescription><Attachment>"
    image += "".join(f"<WideFieldChannelInfo UserDefName={quoteattr(name)}/>" for name in channels)
    image += "</Attachment></Image></Data>"
    elements = "".join(
        f'<Element Name="{well[0]}"><Data/><Children><Element Name="{int(well[1:])}"><Data/><Children>'
        f'<Element Name="R1">{image}'
        f'<Memory Size="{pixels[0].nbytes}" MemoryBlockID="MemBlock_{n}"/></Element>' + "</Children></Element>" * 2
        for n, well in enumerate(wells)
    )
    xml = f'<LMSDataContainerHeader Version="2"><Element Name="run"><Children>{elements}</Children></Element>'
    xml += "</LMSDataContainerHeader>"
    with path.open("wb") as file:
        file.write(struct.pack("<IIBI", 0x70, 5 + 2 * len(xml), 0x2A, len(xml)) + xml.encode("utf-16-le"))
        for n, position in enumerate(pixels):
            name = f"MemBlock_{n}"
            file.write(struct.pack("<IIBQBI", 0x70, 14 + 2 * len(name), 0x2A, position.nbytes, 0x2A, len(name)))
            file.write(name.encode("utf-16-le") + position.tobytes())


def _variant(name, value):
    """A named value in the binary form of Nikon's metadata."""
    title = f"{name}\0".encode("utf-16-le")
    if isinstance(value, dict | list):
        parts = [_variant(*item) for item in (value.items() if isinstance(value, dict) else (("", v) for v in value))]
        body = b"".join(parts)
        kind, data = 11, struct.pack("<IQ", len(parts), 14 + len(title) + len(body)) + body + bytes(8 * len(parts))
    elif isinstance(value, str):
        kind, data = 8, f"{value}\0".encode("utf-16-le")
    else:
        kind, data = {bool: (1, "?"), int: (3, "<I"), float: (6, "<d")}[type(value)]
        data = struct.pack(data, value)
    return bytes([kind, len(title) // 2]) + title + data


def write_nd2(path, pixels, wells, channels, *, n_frames=None):
    """With `n_frames`, the scan is stopped early."""
    n_positions, n_times, n_planes, n_channels, height, width = pixels.shape
    frames = [(time, position, z) for time, position, z in np.ndindex(n_times, n_positions, n_planes)][:n_frames]
    stack = {"uiCount": n_planes, "dZLow": 0.0, "dZHigh": 2.0, "dZStep": 1.0, "dZHome": 1.0, "iType": 2}
    experiment = {"eType": 4, "uLoopPars": stack}
    points = {"Points": [{"dPosName": well, "dPosX": 0.0} for well in wells]}
    experiment = {"eType": 2, "uLoopPars": points, "ppNextLevelEx": [experiment]}
    timing = {"uiCount": n_times, "dStart": 0.0, "dPeriod": 1e3 * DAY_S, "dDuration": 0.0}
    experiment = {"eType": 1, "uLoopPars": timing, "ppNextLevelEx": [experiment]}
    attributes = {"uiWidth": width, "uiHeight": height, "uiComp": n_channels, "uiWidthBytes": width * n_channels}
    attributes |= {"uiBpcInMemory": 8, "uiBpcSignificant": 8, "uiSequenceCount": len(frames), "eCompression": 2}
    planes = {f"a{n}": {"sDescription": name, "pFluorescentProbe": {"m_sName": ""}} for n, name in enumerate(channels)}
    told = {
        "bCalibrated": True,
        "dCalibration": PIXEL_UM,
        "sPicturePlanes": {"uiCount": n_channels, "sPlaneNew": planes},
    }
    # A stage takes its time, and never keeps to the second.
    milliseconds = [1e3 * (DAY_S * time + 40 * position + z + 0.7 * time) for time, position, z in frames]

    with path.open("wb") as file:
        index = []

        def chunk(name, data):
            index.append(name + struct.pack("<QQ", file.tell(), len(data)))
            name = name.ljust(4072, b"\0") if name.startswith(b"ImageDataSeq") else name
            file.write(struct.pack("<IIQ", 0x0ABECEDA, len(name), len(data)) + name + data)

        chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"))
        chunk(b"ImageAttributesLV!", _variant("SLxImageAttributes", attributes))
        chunk(b"ImageMetadataLV!", _variant("SLxExperiment", experiment))
        chunk(b"ImageMetadataSeqLV|0!", _variant("SLxPictureMetadata", told))
        chunk(b"CustomData|AcqTimesCache!", np.float64(milliseconds).tobytes())
        for n, (time, position, z) in enumerate(frames):
            chunk(b"ImageDataSeq|%d!" % n, bytes(8) + np.moveaxis(pixels[position, time, z], 0, -1).tobytes())
        end = b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", file.tell())
        chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", b"".join(index[1:]) + end)


WRITERS = {
    "scan.nd2": write_nd2,
    "scan.czi": write_czi,
    "scan.lif": write_lif,
    "scan.ome.tif": write_ome_tiff,
    "scan.zarr": write_zarr,
    "scan.ome.zarr": lambda *arguments: write_zarr(*arguments, zarr_format=3),
}
