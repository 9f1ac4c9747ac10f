# Confirms codex: protect.concurrent-task
# A missing read-only path is held by a placeholder. The first of two tasks to end removes it from under the other.
. "$(dirname "$0")/codex.inc"
rule="\"$PWD/work/config\" = \"read\""
confined "$rule" sh -c 'touch first; until [ -e second ]; do sleep 0.1; done' &
first=$!
until [ -e work/first ]; do sleep 0.1; done
confined "$rule" sh -c 'touch second; until [ -e ended ]; do sleep 0.1; done; echo changed >config; cp config seen' &
wait $first
touch work/ended
wait
grep -q changed work/seen
