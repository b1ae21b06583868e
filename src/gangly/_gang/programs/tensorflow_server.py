"""The task that TF_CONFIG names, as a server that does what the chief asks."""


def main() -> None:
    import tensorflow as tf

    task = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    tf.distribute.Server(
        task.cluster_spec(), job_name=task.task_type, task_index=task.task_id, protocol="grpc"
    ).join()


if __name__ == "__main__":
    main()
