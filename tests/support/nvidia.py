"""A stand-in nvidia-smi: a shell script that prints answers which a test may change at any time."""

import glob
import os
import shlex
import shutil
import sys

import pytest

without_real_gpus = pytest.mark.skipif(
    bool(glob.glob("/dev/nvidia[0-9]*")), reason="this machine cannot pass for one without a driver"
)

_SCRIPT = """\
#!/bin/sh
cd {answers} || exit 255
[ -e hang ] && echo $$ > hung && exec /bin/sleep 600
say() {{ while IFS= read -r line; do printf '%s\\n' "$line"; done < "$1"; }}
[ -e failure ] && say failure && read -r code < code && exit "$code"
case "$1" in
    -L) say list ;;
    topo) say topology ;;
    --query-compute-apps=gpu_uuid,pid,process_name) say programs ;;
    --query-gpu=uuid) say uuids ;;
    --query-gpu=uuid,mig.mode.current) say mig ;;
    --query-gpu={fields}) say details ;;
    *) echo "Invalid combination of input arguments."; exit 2 ;;
esac
"""
_FIELDS = "uuid,pci.bus_id,memory.total,memory.used,utilization.gpu,display_active"


class NvidiaSmi:
    """Made-up GPUs, with UUIDs in `ids`. Put `folder` on PATH, or use `environ()`."""

    def __init__(self, folder, count, name="Tesla P100-PCIE-16GB", tag=0):
        self.folder, self._answers = folder, folder / "nvidia-smi.answers"
        self._answers.mkdir(parents=True)
        self.ids = tuple(f"GPU-{n:08x}-{tag:04x}-4000-8000-00000000abcd" for n in range(count))
        self._programs, self._memory, self._displays, self._links = {}, {}, set(), {}
        listing = [f"GPU {n}: {name} (UUID: {uuid})" for n, uuid in enumerate(self.ids)]
        self.answer("list", listing or ["No devices found."])
        self.answer("uuids", self.ids)
        self.answer("mig", [f"{uuid}, [N/A]" for uuid in self.ids])
        self._publish()
        script = folder / "nvidia-smi"
        script.write_text(_SCRIPT.format(answers=shlex.quote(str(self._answers)), fields=_FIELDS))
        script.chmod(0o755)
        (folder / "libnvidia-ml.so.1").touch()  # cannot be loaded, and so hides a real one

    def environ(self, base=os.environ):
        """Under which gangly sees these GPUs alone, even on a machine with real ones."""
        environ = {name: value for name, value in base.items() if name != "CUDA_VISIBLE_DEVICES"}
        for name in ("PATH", "LD_LIBRARY_PATH"):
            environ[name] = os.pathsep.join(filter(None, (str(self.folder), base.get(name))))
        return environ

    def use(self, gpu, *pids, memory=None, program="python", display=False):
        """Sets who computes on a GPU, by index. With `memory` (MiB) alone, the pids are hidden."""
        self._programs[gpu] = [f"{self.ids[gpu]}, {pid}, {program}" for pid in pids]
        self._memory[gpu] = 2000 * len(pids) if memory is None else memory
        (self._displays.add if display else self._displays.discard)(gpu)
        self._publish()

    def free(self, gpu):
        self.use(gpu)

    def link(self, one, other, kind):
        """`kind` is a cell of `topo -m`, such as NV4 or PIX. Pairs begin as SYS."""
        self._links[frozenset((one, other))] = kind
        self._publish()

    def fail(self, code=18, text="Failed to initialize NVML: Driver/library version mismatch"):
        self.answer("code", [code])
        self.answer("failure", [text])

    def hang(self):
        """Returns the file in which a call that hangs leaves its pid."""
        self.answer("hang", [])
        return self._answers / "hung"

    def mend(self):
        for name in ("failure", "hang"):
            (self._answers / name).unlink(missing_ok=True)

    def replay(self, listing=None, query=None, topology=None):
        """Answers from captures of a real nvidia-smi. `query` has a header and every field."""
        if query:
            header, *rows = (line.split(", ") for line in query.read_text().splitlines())
            gpus = [dict(zip((name.split(" [")[0] for name in header), row)) for row in rows]
            lines = [f"GPU {gpu['index']}: {gpu['name']} (UUID: {gpu['uuid']})" for gpu in gpus]
            self.answer("list", lines)
            for name, fields in (("details", _FIELDS), ("mig", "uuid,mig.mode.current")):
                lines = [", ".join(gpu[field] for field in fields.split(",")) for gpu in gpus]
                self.answer(name, [line.replace(" MiB", "").replace(" %", "") for line in lines])
        for name, capture in (("list", listing), ("topology", topology)):
            if capture:
                self.answer(name, capture.read_bytes().decode().split("\n"))

    def answer(self, name, lines):
        draft = self._answers / "draft"
        draft.write_text("".join(f"{line}\n" for line in lines))
        draft.replace(self._answers / name)

    def _publish(self):
        numbers = range(len(self.ids))
        self.answer("programs", [line for lines in self._programs.values() for line in lines])
        self.answer("details", map(self._details, numbers))
        header = "\t\x1b[4m" + "".join(f"GPU{n}\t" for n in numbers) + "CPU Affinity\x1b[0m"
        rows = (
            "\t".join([f"GPU{n}", *(self._link(n, other) for other in numbers), "0-7"])
            for n in numbers
        )
        self.answer("topology", [header, *rows])

    def _details(self, gpu):
        used = self._memory.get(gpu, 0)
        display = "Enabled" if gpu in self._displays else "Disabled"
        bus = f"00000000:00:{gpu + 4:02X}.0"
        return f"{self.ids[gpu]}, {bus}, 16384, {used}, {90 if used else 0}, {display}"

    def _link(self, one, other):
        return " X " if one == other else self._links.get(frozenset((one, other)), "SYS")


def tensorflow_python(folder, *descriptions, fault=""):
    """A `python3` whose stand-in TensorFlow lists these GPUs, or first runs `fault`."""
    package = folder / "site" / "tensorflow" / "python" / "client"
    package.mkdir(parents=True, exist_ok=True)
    devices = [("CPU", ""), ("XLA_GPU", "device: XLA_GPU device")]
    devices += [("GPU", description) for description in descriptions]
    (package / "device_lib.py").write_text(
        f"import os, types\n{fault}\n"
        "assert 'CUDA_VISIBLE_DEVICES' not in os.environ\n"
        "def list_local_devices():\n"
        "    return [types.SimpleNamespace(device_type=kind, physical_device_desc=text)\n"
        f"            for kind, text in {devices!r}]\n"
    )
    python = shutil.which("python3", path=os.defpath) or sys.executable  # any account can run it
    site = shlex.quote(str(folder / "site"))
    (folder / "python3").write_text(f'#!/bin/sh\nPYTHONPATH={site} exec {python} -B -S "$@"\n')
    (folder / "python3").chmod(0o755)
    return folder / "python3"


def described_by_tensorflow(gpu):
    """One of NvidiaSmi's GPUs."""
    bus = f"0000:00:{gpu + 4:02x}.0"
    return f"device: {gpu}, name: Tesla P100-PCIE-16GB, pci bus id: {bus}, compute capability: 6.0"
