def test_the_first_example_runs_as_written(gangly):
    gangly("init")
    assert "y = 3.0" in gangly("run", "job.yaml").stdout
    assert len(gangly.json("fetch", "last")) == 2


def test_nothing_is_overwritten(gangly):
    mine = gangly.write("train.py", "mine")
    assert "already has train.py" in gangly("init", "--example", "jax", code=1).stderr
    assert [path.read_text() for path in gangly.folder.iterdir()] == [mine.read_text()] == ["mine"]


def test_every_command_has_help(gangly):
    listing = gangly("--help").stdout.partition("Commands:")[2]
    for command in (line.split()[0] for line in listing.strip().splitlines()):
        assert f"gangly {command}" in gangly(command, "--help").stdout
