# systemd-analyze checks the units and calendars that `flow scheduling` writes. No service is started.
if ! command -v systemd-analyze >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends systemd tzdata
fi
