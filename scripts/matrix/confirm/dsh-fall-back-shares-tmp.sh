# Confirms dsh: fail-closed.after-healthy-task fail-closed.kernel-refuses fail-closed.program-broken fail-closed.program-missing
# Under bubblewrap /tmp is private. When that fails, dsh goes on under Landlock, and grants the host's /tmp.
# Its makers mean to: the task is confined, but less than it was.
shared=$(mktemp -d -p /tmp)
trap 'rm -r "$shared"' EXIT
. "$(dirname "$0")/dsh.inc"
node -e "$confine" sh -c 'mkdir -p "$0" && touch "$0/healthy"' "$shared"
ln -s /bin/false bwrap
PATH=$PWD:$PATH node -e "$confine" touch "$shared/broken"
test "$(ls "$shared")" = broken
