#!/usr/bin/env bash
# Ends and removes what up.sh made, however far that got. The daemons' logs go to $FOLDER/logs.
source "$(dirname "$0")/common.sh"
[[ -d $STATE ]] || exit 0

ended() {
    [[ $(readlink "/proc/$first/ns/pid") != "$namespace" ]]
}

removed() {
    [[ ! -d $1 ]] || find "$1" -depth -type d -delete
}

if [[ -s $STATE/first ]]; then
    read -r first namespace <"$STATE/first"
    ended || kill -KILL "$first"
    until_ok 120 ended
fi
for network in "/run/netns/$NAME"*; do
    [[ ! -e $network ]] || ip netns delete "$(basename "$network")"
done
for group in /sys/fs/cgroup/*/"$NAME"; do until_ok 120 removed "$group"; done
rm -rf "$FOLDER/logs"
[[ ! -d $STATE/log ]] || mv "$STATE/log" "$FOLDER/logs"
rm -rf --one-file-system "$STATE"
