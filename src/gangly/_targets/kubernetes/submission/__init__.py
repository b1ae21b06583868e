"""From a job to its objects on a cluster.

`looking` asks the cluster, `planning` decides, purely, what to make of the job there, and
`creating` makes that, whole or not at all.
"""
