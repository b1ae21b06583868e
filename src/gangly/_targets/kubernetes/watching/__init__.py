"""Everything that follows submission. `watcher.Watcher` is the way in.

`sight` asks the cluster; `standing` and `waiting` decide, purely, what that means; `logs` keeps a
copy of each container's output on the submitter's side, from which all output is read.
"""
