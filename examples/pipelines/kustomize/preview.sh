#!/bin/sh
# Previews a kustomization against the same folder on the target branch, so that
# a manifest that a change removes counts as a deletion.
#
#   preview.sh FOLDER TARGET_BRANCH [FLAGS OF poolform plan]
set -eu
folder=$1 target=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

prefix=$(git -C "$folder" rev-parse --show-prefix)
git -C "$(git rev-parse --show-toplevel)" archive "$target" | tar -x -C "$work"
poolform plan -k "$folder" --base "$work/$prefix" "$@"
