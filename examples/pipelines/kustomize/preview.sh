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
kustomize build "$work/$prefix" >"$work/base.yaml"

# Built first: in a pipe, a failed build would look like a wish to delete everything.
kustomize build "$folder" >"$work/head.yaml"
poolform plan -f "$work/head.yaml" --base "$work/base.yaml" "$@"
