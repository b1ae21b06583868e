"""Real frameworks across the lab's two nodes. A pod that asks for 3 GPUs has a node to itself."""

import zipfile


def nodes_of(cluster):
    return {pod["spec"].get("nodeName") for pod in cluster.pods()}


def test_ddp_across_two_nodes_from_an_ads_file(cluster, gangly):
    image = cluster.image("torch")
    cluster.take_gpus()
    gangly.write(
        "train.py",
        """
        import os, torch
        import torch.distributed as dist

        dist.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
        model(torch.tensor([[2.0 + 2 * dist.get_rank()]])).sum().backward()
        mean = model.module.weight.grad.item()
        print(os.environ["OCI__MODE"], dist.get_rank(), "of", dist.get_world_size(), "has", mean)
        dist.destroy_process_group()
        """,
    )
    gangly.write(
        "train.yaml",
        f"""
        kind: distributed
        apiVersion: v1.0
        spec:
          cluster:
            kind: pytorch
            spec:
              image: {image}
              main: {{replicas: 1}}
              worker: {{replicas: 1}}
          runtime:
            kind: python
            spec:
              entryPoint: /code/train.py
        """,
    )
    one_each = ("--gpus", 3, "--set", "roles.*.processes=1")
    done = gangly("run", "train.yaml", "--on", "kubernetes", *one_each)
    assert "MAIN 0 of 2 has 3.0" in done.stdout
    assert "WORKER 1 of 2 has 3.0" in done.stdout
    assert nodes_of(cluster) == set(cluster.nodes)


def test_mpi_across_two_nodes(cluster, gangly):
    image = cluster.image("science")
    cluster.take_gpus()
    script = (
        "from mpi4py import MPI; world = MPI.COMM_WORLD\n"
        "hosts = set(world.allgather(MPI.Get_processor_name()))\n"
        "print(f'rank {world.rank}: sum {world.allreduce(world.rank + 1)} on {len(hosts)} hosts')"
    )
    where = ("--on", "kubernetes", "--image", image, "--gpus", 3, "--set", "roles.*.processes=1")
    done = gangly("run", *where, "-n2", "--framework", "mpi", "--", "python", "-c", script)
    assert all(f"rank {rank}: sum 3 on 2 hosts" in done.stdout for rank in (0, 1))
    assert nodes_of(cluster) == set(cluster.nodes)


def test_a_tfjob_with_a_parameter_server_completes_with_no_operator(cluster, gangly):
    image = cluster.image("tensorflow")
    gangly.write(
        "task.py",
        """
        import json, os
        import tensorflow.compat.v1 as tf

        tf.disable_eager_execution()
        config = json.loads(os.environ["TF_CONFIG"])
        task = config["task"]
        server = tf.train.Server(config["cluster"], task["type"], task["index"])
        if task["type"] == "ps":
            server.join()
        with tf.device("/job:ps/task:0"):
            weight = tf.Variable(40)
        with tf.Session(server.target) as session:
            session.run(weight.initializer)
            print("the server holds", session.run(weight.assign_add(2)))
        """,
    )
    container = f"{{name: tensorflow, image: '{image}', command: [python, task.py]}}"
    gangly.write(
        "job.yaml",
        f"""
        apiVersion: kubeflow.org/v1
        kind: TFJob
        metadata: {{name: served}}
        spec:
          tfReplicaSpecs:
            PS: {{template: {{spec: {{containers: [{container}]}}}}}}
            Worker: {{template: {{spec: {{containers: [{container}]}}}}}}
        """,
    )
    done = gangly("run", "job.yaml", "--on", "kubernetes", "--code", ".")
    assert "the server holds 42" in done.stdout
    cluster.until(lambda: len(cluster.pods("Succeeded")) == 2)


def test_a_students_script_in_one_command_with_no_yaml(cluster, gangly):
    with zipfile.ZipFile(gangly.folder / "doubling-1-py3-none-any.whl", "w") as wheel:
        about = "doubling-1.dist-info"
        wheel.writestr("doubling.py", "def double(number): return 2 * number")
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: doubling\nVersion: 1\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{about}/RECORD", "")
    gangly.write("requirements.txt", "--no-index\n./doubling-1-py3-none-any.whl\n")
    gangly.write(
        "study.py",
        """
        from pathlib import Path
        from doubling import double

        result = str(double(int(Path("/proj/in.txt").read_text())))
        Path("/proj/out.txt").write_text(result)
        Path("model.txt").write_text(result)
        """,
    )
    (cluster.proj / "in.txt").write_text("21")
    # The lab's Python is mounted read-only, so the package goes to the user's own folder.
    setup = "setup=python -m pip install --user -r requirements.txt"
    gangly(
        *("run", "--on", "kubernetes", "--image", cluster.python_image, "--code", "."),
        *("--mount", f"{cluster.proj_in_pods}:/proj", "--set", setup, "--set", "outputs=model.txt"),
        *("--", "python", "study.py"),
    )
    assert (cluster.proj / "out.txt").read_text() == "42"
    gangly("fetch", "last", "--out", "got")
    assert (gangly.folder / "got" / "model.txt").read_text() == "42"
