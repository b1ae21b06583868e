name: parameter-server
framework: tensorflow
code: .
outputs: [model.json]
roles:
  chief:
    command: python parameter_server.py
  # These two never exit by themselves, and are stopped when the chief is done.
  worker:
    replicas: 2
    service: true
    command: python parameter_server.py
  ps:
    service: true    # with no command, it is a plain tf.distribute.Server
