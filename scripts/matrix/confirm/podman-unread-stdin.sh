# Confirms podman: collect.stdin-never-read
# If input is still unread when the container ends, the last of its output can be lost. It is a race, so try often.
. "$(dirname "$0")/podman.inc"
size=1048576
head -c 5242880 /dev/zero >input
arrives() {
    { confined --interactive --log-driver=none $root head -c $size /dev/zero <"$1"; echo $? >status; } |
        python3 -c 'import os, time
while data := os.read(0, 8192): time.sleep(0.001); os.write(1, data)' | wc -c
}
test "$(arrives /dev/null)" -eq $size
for _ in $(seq 240); do
    count=$(arrives input)
    if [ "$count" -gt 0 ] && [ "$count" -lt $size ] && [ "$(cat status)" -eq 0 ]; then
        echo "$count of $size bytes arrived"
        exit 0
    fi
done
exit 1
