import subprocess
import sys

import pytest

from steadyreel.cli.commands import COMMANDS, training
from steadyreel.cli.commands.videos import Stabilize
from steadyreel.cli.flags import parse_command
from steadyreel.cli.main import main
from steadyreel.errors import UsageError
from tests.clips import shaky_clip


def exit_status(*arguments):
    try:
        return main(list(map(str, arguments)))
    except SystemExit as stop:
        return stop.code


def modules_after(script):
    ending = "\nimport sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script + ending], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_every_commands_help_comes_without_torch_or_ray():
    script = f"""
import contextlib
from steadyreel.cli.main import main
for arguments in [[], *[[name] for name in {list(COMMANDS)}]]:
    with contextlib.suppress(SystemExit):
        main([*arguments, "--help"])
"""
    modules = modules_after(script)
    assert {f"steadyreel.cli.commands.{module}" for module, _ in COMMANDS.values()} <= modules
    assert not {"torch", "ray", "av", "cv2"} & modules


def test_one_file_needs_no_ray(tmp_path):
    shaky_clip(tmp_path / "a.mp4")
    call = ["stabilize", str(tmp_path / "a.mp4"), str(tmp_path / "out"), "--method", "tracker"]
    assert "ray" not in modules_after(f"from steadyreel.cli.main import main\nassert main({call}) == 0")
    assert (tmp_path / "out/videos/a.mp4.mp4").exists()


def test_exit_statuses(tmp_path, capsys):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/empty.mp4").touch()
    out = [tmp_path / "out", "--method", "tracker", "--in-process"]
    assert exit_status("stabilize", tmp_path / "in", *out) == 0
    assert exit_status("stabilize", tmp_path / "in/empty.mp4", *out) == 1
    for wrong in (["--workers", "0"], ["--since", "yesterday"], ["--no-such-flag"]):
        assert exit_status("stabilize", tmp_path / "in", *out, *wrong) == 2
    assert exit_status("stabilise") == exit_status() == 2
    capsys.readouterr()
    assert exit_status("stabilize", tmp_path / "missing", *out) == 2
    assert capsys.readouterr().err == f"steadyreel stabilize: {tmp_path}/missing does not exist\n"


@pytest.fixture
def parse(tmp_path):
    def parse(settings, *flags, name="stabilize", command=Stabilize):
        (tmp_path / "settings.toml").write_text(settings, "utf-8-sig", newline="\r\n")
        return parse_command(name, command, [*flags, "--settings", str(tmp_path / "settings.toml")])

    return parse


def test_flags_win_over_the_commands_table_and_that_over_the_top_of_the_file(parse):
    settings = """
        workers = 2
        limit = 5
        redo = true
        since = 2027-01-31
        ignore = [0, 0, 1, 0.25]
        [stabilize]
        limit = 7
        min-crop = 0.9
        [train]
        steps = 1
    """
    command = parse(settings, "in", "out", "--workers", "3", "--no-redo")
    corpus = command.corpus
    assert (corpus.workers, corpus.limit, corpus.redo, corpus.since) == (3, 7, False, "2027-01-31")
    assert (command.settings.path.min_crop, command.settings.processing.ignore) == (0.9, ((0, 0, 1, 0.25),))


def test_ignore_takes_several_regions_and_the_flags_replace_the_files(parse):
    top, bottom, settings = (0, 0, 1, 0.25), (0, 0.7, 1, 1), "ignore = [[0, 0, 1, 0.25], [0, 0.7, 1, 1]]"
    for flags, regions in {
        "in out": (top, bottom),
        "--ignore 0 .7 1 1 in out": (bottom,),
        "--ignore 0 .7 1 1 in out --ignore 0 0 1 .25": (bottom, top),
    }.items():
        assert parse(settings, *flags.split()).settings.processing.ignore == regions


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("min_corp = 0.9", "no setting 'min_corp'. Did you mean 'min_crop'"),
        ("[stabilise]\ncrf = 1", "no setting 'stabilise'"),
        ('workers = "many"', "workers = 'many'"),
        ("workers = true", "workers = True"),
        ('method = "magic"', "'generator' or 'tracker'"),
        ("workers = 0", "--workers must be above 0"),
        ("workers = 2 4", "line 1"),
    ],
)
def test_a_mistake_in_the_settings_file_is_named(parse, settings, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse(settings, "in", "out")


def test_the_recipe_decides_which_flags_train_has(parse):
    assert type(parse('recipe = "paper"', "in", "out", name="train", command=training.Train)) is training.TrainPaper
    overruled = parse('recipe = "paper"', "in", "out", "--recipe", "compact", name="train", command=training.Train)
    assert type(overruled) is training.Train
