import json
import pickle
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from steadyreel.errors import UsageError
from steadyreel.model.paper.generator import PaperGenerator
from steadyreel.model.paper.settings import PaperSettings
from steadyreel.model.tensor_file import TensorFormat
from steadyreel.model.weights import load_generator, save_generator

SETTINGS = PaperSettings(width=2, localiser="measuring", transformers=(0, 2), history_length=3)


@pytest.fixture
def weights(tmp_path):
    save_generator(PaperGenerator(SETTINGS), tmp_path / "generator.safetensors")
    return tmp_path / "generator.safetensors"


def rewrite(path, version=1, **changes):
    tensors, facts = TensorFormat("weights", 1).read(path)
    TensorFormat("weights", version).write(path, tensors, facts | changes)


def test_the_file_alone_rebuilds_the_generator(weights, tmp_path):
    generator = load_generator(weights)
    save_generator(generator, tmp_path / "again.safetensors")

    assert generator.settings == SETTINGS
    assert (tmp_path / "again.safetensors").read_bytes() == weights.read_bytes()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "no weights file"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4] + b"flip"), "checksum"),
        (lambda path: save_file({"a": torch.ones(1)}, path), "not a steadyreel weights file"),
        (
            lambda path: save_file({"a": torch.ones(1)}, path, {"steadyreel": json.dumps({"kind": "weights"})}),
            "damaged",
        ),
        (lambda path: TensorFormat("checkpoint", 1).write(path, {}, {}), "not a steadyreel weights file"),
        (lambda path: rewrite(path, version=2), "upgrade steadyreel"),
        (lambda path: rewrite(path, recipe="os.system"), "knows compact and paper"),
        (lambda path: rewrite(path, settings={"width": 4}), "does not fit"),
        (lambda path: rewrite(path, settings={"depth": 4}), "does not fit"),
    ],
)
def test_a_wrong_or_damaged_file_is_refused_with_the_cause(weights, spoil, message):
    spoil(weights)

    with pytest.raises(UsageError, match=message):
        load_generator(weights)


def test_a_pickle_is_not_run(weights, tmp_path):
    class Marks:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    weights.write_bytes(pickle.dumps(Marks()))

    with pytest.raises(UsageError, match="not a safetensors"):
        load_generator(weights)
    assert not (tmp_path / "unpickled").exists()
