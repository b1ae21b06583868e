import resource

from tests.formats.samples import ADS, JOB, OWN, VOLCANO

SLIPPED = VOLCANO.replace("minAvailable: 3", "minAvailable:3  # all")


def test_the_report_has_place_cause_code_and_remedy(gangly):
    gangly.write("jobs/a.yaml", JOB)
    gangly.write("jobs/b.yaml", OWN.replace("replicas", "replcas"))
    result = gangly("check", "jobs", code=1)
    assert result.stdout.splitlines() == [
        "jobs/a.yaml: ok: train (job: 6 main)",
        "jobs/b.yaml:12: error: roles.worker.replcas is not a known key [unknown-key]",
        "  Did you mean `replicas`?",
    ]
    assert result.stderr == "gangly: 2 jobs in 2 files: 1 error, 0 warnings, 0 notes\n"


def test_json_has_an_item_for_each_job_and_unreadable_file(gangly):
    first, second, absent = gangly.json("check", "-", "x", input=f"{SLIPPED}---\n{OWN}", code=1)
    assert (first["file"], first["dialect"], first["name"]) == ("<stdin>", "volcano", "train")
    (finding,) = first["findings"]
    assert [finding[key] for key in ("level", "code", "line")] == ["warning", "missing-space", 6]
    assert "minAvailable" in finding["message"]
    assert second["roles"] == [{"name": "worker", "replicas": 2, "gpus": 8}]
    assert [absent[key] for key in ("file", "dialect", "name", "roles")] == ["x", None, None, []]


def test_a_warning_fails_only_a_strict_check_until_it_is_fixed(gangly):
    path = gangly.write("job.yaml", SLIPPED)
    gangly("check", "job.yaml")
    gangly("check", "job.yaml", "--strict", code=1)
    assert path.read_text() == SLIPPED
    assert "job.yaml:6: fixed: " in gangly("check", "job.yaml", "--strict", "--fix").stdout
    assert path.read_text() == SLIPPED.replace(":3", ": 3")
    assert gangly.json("check", "job.yaml", "--fix")[0]["fixed"] == []


def test_a_full_disk_leaves_the_file_whole(gangly):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    path = gangly.write("job.yaml", SLIPPED)
    gangly.env["PYTHONDONTWRITEBYTECODE"] = "1"
    assert "[not-fixed]" in gangly("check", ".", "--fix", code=1, preexec_fn=limit).stdout
    assert (path.read_text(), list(gangly.folder.iterdir())) == (SLIPPED, [path])


def test_bad_usage(gangly):
    gangly("check", code=2)
    assert "Save it first" in gangly("check", "-", "--fix", input=SLIPPED, code=2).stderr


def test_names_cannot_forge_a_line_or_steer_the_terminal(gangly):
    gangly.write("a\nb\x1b[2J.yaml", OWN.replace("resnet", '"x\\ny\\e[2J"'))
    (line,) = gangly("check", ".").stdout.splitlines()
    assert line.isprintable()


def test_a_second_tag_replaces_the_first_and_a_port_is_no_tag(gangly):
    gangly.write("ads.yaml", ADS.replace("example.org/train:1", '"@image"'))
    gangly.write("train.py", "")
    for saved in (":1.0\ntag = latest", ""):
        gangly.write("config.ini", f"[main]\nregistry = registry.example:5000/team/dt{saved}")
        said = gangly("run", "ads.yaml", "--rehearse", "--dry-run").stderr
        assert "image registry.example:5000/team/dt:latest" in said


def test_an_ads_file_needs_no_tools_or_credentials_and_leaves_no_trace(gangly, shared):
    gangly.env |= {"HOME": str(gangly.folder), "PATH": gangly.env["PATH"].partition(":")[0]}
    path = gangly.write("ads.yaml", (shared / "corpus/jobs/ads-18.yaml").read_text())
    assert gangly.json("check", path)[0]["dialect"] == "ads"
    dry = gangly("run", path, "--dry-run")
    assert dry.stdout.count("  gpus: 1\n") == 2
    refusal = gangly("run", path, code=125).stderr
    for obstacle in ("train.py is not among", "no engine", "remote storage", "asks for 3 GPUs"):
        assert obstacle in dry.stderr
        assert obstacle in refusal
    assert list(gangly.folder.iterdir()) == [path]
    assert not gangly.home.exists()
