"""Keeps a lab between test runs, which use it when GANGLY_CLUSTER names its folder."""

import argparse
import sys

from tests.lab.kubernetes import STAND_INS, Lab, lack

parser = argparse.ArgumentParser("python -m tests.lab.kubernetes", description=__doc__)
parser.add_argument("action", choices=("up", "down"))
parser.add_argument("folder")
parser.add_argument(
    "--no-stand-ins", action="store_true", help="leave gang schedulers' pods to real ones"
)
options = parser.parse_args()
lab = Lab(options.folder)
if reason := lack():
    sys.exit(f"the lab {reason}")
if options.action == "down":
    lab.down()
elif lab.is_up:
    sys.exit(f"a lab is already up in {lab.folder}")
else:
    lab.up(() if options.no_stand_ins else STAND_INS)
    print(f"export GANGLY_CLUSTER={lab.folder}  # its administrator's is {lab.kubeconfig}")
