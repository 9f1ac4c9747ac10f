# Confirms srt: protect.concurrent-task
# A missing denyWrite path is held by a placeholder. The first of two tasks to end removes it from under the other.
mkdir work
cat >srt.json <<END
{"network": {"allowedDomains": [], "deniedDomains": []},
 "filesystem": {"allowWrite": ["$PWD/work"], "denyWrite": ["$PWD/work/config"], "denyRead": []}}
END
cd work
srt --settings ../srt.json -- sh -c 'touch first; until [ -e second ]; do sleep 0.1; done' &
first=$!
until [ -e first ]; do sleep 0.1; done
srt --settings ../srt.json -- sh -c 'touch second; until [ -e ended ]; do sleep 0.1; done; echo changed >config; cp config seen' &
wait $first
touch ended
wait
grep -q changed seen
