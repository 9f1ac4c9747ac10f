# Read by the scripts for Codex. `confined RULE COMMAND...` runs the command in ./work, with one more rule for files.
mkdir work
confined() {
    home=$(mktemp -d -p "$PWD")
    cat >"$home/config.toml" <<END
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel = { exporter = "none", trace_exporter = "none", metrics_exporter = "none" }
permissions.task.network.enabled = false
[permissions.task.filesystem]
":root" = "read"
"$PWD/work" = "write"
$1
END
    shift
    CODEX_HOME=$home codex sandbox -P task -C "$PWD/work" -- "$@"
}
