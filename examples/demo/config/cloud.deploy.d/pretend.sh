#!/bin/sh
# Stands in for the real script: it reports what arrived, and changes nothing.
set -eu
cd "$(dirname "$0")"
echo "received" *
echo "would install minion $(sed -n 's/^id: //p' minion), $(cat grains)"
