"""Small training pairs with known shake, and shards of them."""

import cv2
import numpy as np
import torch
from safetensors.torch import save_file

from steadyreel.core.mesh import LATTICE, warps_of
from steadyreel.core.warp import warped
from steadyreel.model.data.frames import encoded, frames_table
from steadyreel.model.data.shards import INDEX_NAME, Shards, index_bytes, write_shard
from steadyreel.model.paper.settings import PaperSettings, PaperTraining
from steadyreel.model.training.settings import LoopSettings, TrainingPlan


def scenery(seed=0, width=160, height=90):
    noise = np.random.default_rng(seed).integers(0, 256, (height // 8, width // 8, 3), np.uint8)
    return cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)


def shaken(frames, seed=0):
    """A still scene, its frames under a shaking camera, and their true transforms and flow."""
    scene = scenery(seed)
    transforms = np.tile(np.eye(3), (frames, 1, 1))
    transforms[:, :2, 2] = np.random.default_rng(seed).normal(0, 0.02, (frames, 2))
    unstable = np.stack([warped(scene, warp) for warp in warps_of(np.linalg.inv(transforms))])
    flow = warps_of(transforms @ np.linalg.inv(np.concatenate([transforms[:1], transforms[:-1]]))) - LATTICE
    return scene, unstable, transforms, flow


def pair_table(name, frames, seed=0, fps=30, truth=True):
    scene, unstable, *known = shaken(frames, seed)
    pictures = [encoded(frame) for frame in unstable], [encoded(scene)] * frames
    return frames_table(name, 16 / 9, list(np.arange(frames) / fps), *pictures, *(known if truth else ()))


def write_pair(folder, name, frames, seed=0, truth=True):
    """The same as videos, in the layout that `extract` reads."""
    from steadyreel.media.writer import write_video  # the trainer's tests run without PyAV

    scene, unstable, transforms, flow = shaken(frames, seed)
    for side, pictures in (("stable", [scene] * frames), ("unstable", unstable)):
        (folder / side).mkdir(parents=True, exist_ok=True)
        write_video(folder / side / f"{name}.mp4", pictures)
    if truth:
        (folder / "truth").mkdir(exist_ok=True)
        np.savez(folder / "truth" / f"{name}.npz", version=1, transforms=transforms, flow=flow)


def shards_of(folder, training, validation=()):
    folder.mkdir(parents=True, exist_ok=True)
    splits = {"training": training, "validation": validation}
    for split, videos in splits.items():
        write_shard(folder / f"{split}.parquet", videos)
    (folder / INDEX_NAME).write_bytes(index_bytes("shards", {split: [f"{split}.parquet"] for split in splits}))
    return Shards.in_folder(folder)


def small_shards(folder):
    training = [pair_table(f"train{seed}", 12, seed) for seed in range(4)]
    return shards_of(folder, training, [pair_table("held", 10, seed=9)])


def tiny_vgg(path):
    """Random weights in VGG's layout: two blocks of two convolutions, and a classifier to pass over."""
    random = torch.Generator().manual_seed(0)
    tensors = {"head.fc.weight": torch.zeros(2, 2)}
    for number, inputs in {0: 3, 2: 4, 5: 4, 7: 4}.items():
        tensors[f"features.{number}.weight"] = torch.randn(4, inputs, 3, 3, generator=random) / 4
        tensors[f"features.{number}.bias"] = torch.zeros(4)
    save_file(tensors, path)
    return str(path)


def tiny_plan(steps, loop=None, **training):
    """The paper's recipe, two channels wide, without VGG unless it is asked for."""
    training = {"steps": steps, "run_length": 2, "perceptual_weight": 0.0, "perceptual_side": 32} | training
    return TrainingPlan("paper", PaperSettings(width=2), PaperTraining(**training), loop or LoopSettings())
