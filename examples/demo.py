"""The footage of `make run`, and the animation at the top of the README."""

from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import tyro
from PIL import Image

from steadyreel.core.mesh import LATTICE
from steadyreel.core.synthetic.camera import Lens, shake
from steadyreel.core.synthetic.scenery import clouds
from steadyreel.core.warp import warp_planes
from steadyreel.media.source import open_source
from steadyreel.media.writer import write_video

_SIZE, _FRAMES, _FPS = (640, 360), 120, 30
_SCENES = {"walking": ("walking", 0.02), "hand-held": ("hand", 0.025), "driving": ("vehicle", 0.015)}
_WALLS = [(214, 118, 84), (236, 200, 132), (112, 156, 176), (226, 222, 208), (150, 92, 96), (122, 160, 120)]


def film(folder: Path, /) -> None:
    """Films a drawn town three times, with a shaking camera. Scenes that are there already are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed, (name, (carrier, size)) in enumerate(_SCENES.items()):
        if not (path := folder / f"{name}.mp4").exists():
            rng = np.random.default_rng(seed)
            jolts, flat = shake(rng, _FRAMES, _FPS, carrier, size) * [1, 1, 0.3, 1], np.zeros(LATTICE.shape[:2])
            pan = np.outer(np.linspace(-0.08, 0.08, _FRAMES), [1, 0, 0, 0])
            views, town = Lens(16 / 9, 0.3, 0.2 * LATTICE[..., 1], flat).views(pan, jolts, jolts), _town(rng)
            write_video(path, (_shot(town, view, "Captions stay put" * (name == "walking")) for view in views), _FPS)


def animate(side_by_side: Path, gif: Path, /) -> None:
    """Makes a small GIF of the start of a video that `steadyreel compare` wrote."""
    frames = islice(open_source(side_by_side).frames(), 0, 60, 2)
    first, *others = (Image.fromarray(frame.rgb(576, 162)) for frame in frames)
    palette = first.quantize(32)
    first, *others = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in (first, *others))
    first.save(gif, save_all=True, append_images=others, duration=2000 / _FPS, loop=0)


def _town(rng: np.random.Generator) -> np.ndarray:
    width, height, ground = 1280, 720, 540
    canvas = np.linspace((90, 150, 220), (235, 235, 225), height)[:, None].repeat(width, axis=1).astype(np.uint8)
    for tallest, shade in ((400, 0.7), (270, 1.0)):
        left = 0
        while left < width:
            right, top = left + int(rng.integers(70, 150)), ground - int(rng.integers(tallest // 2, tallest))
            wall = np.multiply(_WALLS[rng.integers(len(_WALLS))], shade)
            canvas[top:ground, left:right], canvas[top : top + 6, left:right] = wall, 0.55 * wall
            for y in range(top + 20, ground - 30, 34):
                for x in range(left + 12, right - 20, 26):
                    canvas[y : y + 20, x : x + 13] = (250, 226, 150) if rng.random() < 0.25 else (52, 66, 88)
            left = right + int(rng.integers(0, 30))
    canvas[ground:], canvas[ground : ground + 16] = (84, 86, 94), (170, 168, 160)
    for x in range(0, width, 110):
        canvas[600:606, x : x + 60] = 235
        trunk = x + int(rng.integers(60))
        canvas[ground - 40 : ground + 8, trunk : trunk + 6] = 84, 60, 40
        cv2.circle(canvas, (trunk + 3, ground - 56), int(rng.integers(18, 30)), (58, 122, 66), -1, cv2.LINE_AA)
    grain = 2.5 * clouds(rng, width, height, 5) + 3 * clouds(rng, width, height, 60)
    return cv2.GaussianBlur(np.clip(canvas + grain[..., None], 0, 255).astype(np.uint8), (0, 0), 0.8)


def _shot(town: np.ndarray, view: np.ndarray, caption: str) -> np.ndarray:
    picture = np.empty((*_SIZE[::-1], 3), np.uint8)
    warp_planes([town], view * np.array([0.85, 0.85 * 16 / 9]), [picture], "cubic")
    for colour, radius in (((0, 0, 0), 2), ((255, 255, 255), 0)):
        ink = cv2.putText(np.zeros(_SIZE[::-1], np.uint8), caption, (195, 325), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)
        picture[cv2.dilate(ink, np.ones((2 * radius + 1,) * 2, np.uint8)) > 127] = colour
    return picture


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"film": film, "animate": animate})
